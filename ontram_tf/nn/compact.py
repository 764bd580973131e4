"""The network `compact`: how much bright tissue lies in each region, weighted by a linear head.

A few hundred patients cannot teach a deep network where things are, so this one is told. Its first
stage is fixed, and its few assumptions hold for strokes at large: nearby regions act alike, the
hemispheres mirror each other, and each further millilitre matters less.
"""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.norm import BatchNorm

Shape = tuple[int, ...]
_REGIONS = (12, 14, 12)
# A mask or a CT lies between 0 and 1, and passes only the first. An MRI is in standard deviations.
_THRESHOLDS = (0.0, 1.0, 2.0, 3.0)
_SOFTENING = 1e-6  # keeps the root's gradient finite


@keras.saving.register_keras_serializable(package="ontram_tf")
class RegionalLoad(keras.layers.Layer):
    """(batch, x, y, z, channels) -> (batch, regions of one hemisphere, 8 * channels).

    What exceeds each threshold is averaged over overlapping Gaussian regions. The features are the
    square roots of the two hemispheres' sum, and of their absolute difference.
    """

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.input_spec = keras.InputSpec(ndim=5)

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.concatenate([ops.relu(inputs - threshold) for threshold in _THRESHOLDS], axis=-1)
        for size, regions in zip(inputs.shape[1:4], _REGIONS, strict=True):
            # Each pass moves the finished axis to the back, which leaves the channels in front.
            x = ops.tensordot(x, _gaussians(size, min(size, regions)), axes=[[1], [0]])
        half = (x.shape[2] + 1) // 2
        left, right = x[:, :, :half], ops.flip(x, 2)[:, :, :half]
        both = ops.concatenate([left + right, ops.abs(left - right)], axis=1)
        flat = ops.reshape(both, (-1, both.shape[1], int(np.prod(both.shape[2:]))))
        return ops.sqrt(ops.transpose(flat, (0, 2, 1)) + _SOFTENING)


@keras.saving.register_keras_serializable(package="ontram_tf")
class RegionNorm(BatchNorm):
    """(batch, regions, channels) -> (batch, regions * channels), centred.

    Each channel has one scale for all its regions, so a region that seldom holds a lesion is not
    blown up, and one learned gain, so that weight decay can switch a useless channel off.
    """

    def build(self, input_shape: Shape) -> None:
        self.gamma = self.add_weight(name="gamma", shape=input_shape[-1:], initializer="ones")
        fixed = {"initializer": "zeros", "trainable": False}
        self.mean = self.add_weight(name="mean", shape=input_shape[1:], **fixed)
        self.variance = self.add_weight(name="variance", shape=input_shape[-1:], **fixed)
        self.batches_seen = self.add_weight(name="batches_seen", shape=(), **fixed)
        self.variance.assign(ops.ones_like(self.variance))

    def call(self, inputs: Tensor, counted: None = None, training: bool = False) -> Tensor:
        mean, variance = self.mean, self.variance
        if training and self.trainable:
            mean = ops.mean(inputs, axis=0)
            variance = ops.sum(ops.mean(ops.square(inputs - mean), axis=0), axis=0)
            self.remember(mean, variance)
        # A channel that hardly varies, such as a threshold that few reach, stays small.
        scale = self.gamma * ops.rsqrt(variance + 0.01 * ops.max(variance) + _SOFTENING)
        return ops.reshape((inputs - mean) * scale, (-1, inputs.shape[1] * inputs.shape[2]))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[1] * input_shape[2])


def _gaussians(size: int, regions: int) -> np.ndarray:
    """(size, regions): each region's mean, with an SD of half the distance between regions."""
    voxels, centres = ((np.arange(n) + 0.5) / n for n in (size, regions))
    weights = np.exp(-2 * ((voxels[:, None] - centres) * regions) ** 2)
    weights[weights < 1e-6] = 0
    return (weights / weights.sum(axis=0)).astype("float32")
