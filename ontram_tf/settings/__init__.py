"""Settings that the estimator and the study file share."""

from ontram_tf.settings.augmentation import AUGMENTATIONS, Augmentation
from ontram_tf.settings.base import Settings, overlaid
from ontram_tf.settings.formula import Formula
from ontram_tf.settings.training import Training

__all__ = ["AUGMENTATIONS", "Augmentation", "Formula", "Settings", "Training", "overlaid"]
