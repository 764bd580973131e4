"""An ONTRAM as one functional Keras model, whose output is h."""

from dataclasses import dataclass

import keras
import numpy as np

from ontram_tf.nn.networks import trainable_stage
from ontram_tf.nn.terms import ComplexShift, CumulativeIntercept, LinearShift, SimpleIntercept
from ontram_tf.settings.networks import NETWORKS
from ontram_tf.settings.training import OF_THE_THESIS
from ontram_tf.stats.terms import Terms

_HIDDEN_OF_TABLE = (16, 16)


@dataclass(frozen=True)
class Architecture:
    """All that decides a model's graph and its loss."""

    terms: Terms
    n_classes: int
    n_columns: int
    link: str = "logit"
    network: str = "thesis"
    image_shape: tuple[int, ...] = ()  # behind a frozen stage, the shape of its features

    @property
    def dtype(self) -> str:
        # A convex model is meant to reach the exact maximum, which takes float64.
        return "float32" if self.terms.is_network else "float64"

    @property
    def is_light(self) -> bool:
        return not self.terms.reads_images or NETWORKS[self.network].is_frozen

    @property
    def epsilon(self) -> float:
        """Adam's: Keras's default in the thesis, and PyTorch's in the CT paper."""
        return 1e-7 if self.network in OF_THE_THESIS else 1e-8

    def build(self, rng: np.random.Generator) -> keras.Model:
        """A new model with the inputs "image" and "table", where it reads them."""
        seeds, dtype, inputs = rng.integers(2**31, size=4).tolist(), self.dtype, {}
        if self.terms.reads_images:
            inputs["image"] = keras.Input(self.image_shape, name="image")
            features = trainable_stage(self.network, self.image_shape, seeds[0])(inputs["image"])
        if self.n_columns or not inputs:
            inputs["table"] = keras.Input((self.n_columns,), name="table", dtype=dtype)

        if "CIb" in self.terms:
            # Other networks move all cutpoints together ten times as readily as they spread them.
            scale = [0.1 if self.network in OF_THE_THESIS else 1] + [0.1] * (self.n_classes - 2)
            h = CumulativeIntercept(self.n_classes, scale, seed=seeds[1], name="intercept")(
                features
            )
        else:
            cutpoints = SimpleIntercept(
                self.n_classes, seed=seeds[1], dtype=dtype, name="cutpoints"
            )
            h = cutpoints(next(iter(inputs.values())))
        if "CSb" in self.terms:
            h = h - ComplexShift(seed=seeds[3], name="image_shift")(features)
        if self.n_columns:
            options = {"seed": seeds[2], "dtype": dtype, "name": "shift"}
            is_linear = "LSx" in self.terms
            shift = (
                LinearShift(**options) if is_linear else ComplexShift(_HIDDEN_OF_TABLE, **options)
            )
            h = h - shift(inputs["table"])
        return keras.Model(inputs, h, name="ontram")


def network_of(model: keras.Model) -> keras.Model:
    return next(layer for layer in model.layers if isinstance(layer, keras.Model))


def beta_of(model: keras.Model) -> np.ndarray:
    """The linear shift's weights, which are none where the model has no such term."""
    shifts = [layer.beta.numpy() for layer in model.layers if isinstance(layer, LinearShift)]
    return np.array(shifts, float).ravel()
