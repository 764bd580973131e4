"""Batch normalisation whose running statistics are right from the first step."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable(package="ontram_tf")
class BatchNorm(keras.layers.Layer):
    """Batch norm over all axes but the last.

    Keras's own layer starts its running statistics at 0 and 1 and needs hundreds of steps to
    forget them, while an epoch here has about ten. This one starts from the first batch, and
    averages over about the last quarter of the steps so far, until that is slower than `momentum`.
    """

    def __init__(self, momentum: float = 0.9, epsilon: float = 1e-3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= momentum < 1:
            raise ValueError(f"`momentum` must be in [0, 1). Received: momentum={momentum}")
        self.momentum = momentum
        self.epsilon = epsilon

    def build(self, input_shape: tuple[int, ...]) -> None:
        def weight(name: str, initializer: str, trainable: bool) -> keras.Variable:
            return self.add_weight(
                name=name,
                shape=input_shape[-1:],
                initializer=initializer,
                trainable=trainable,
                autocast=False,
            )

        self.gamma = weight("gamma", "ones", trainable=True)
        self.beta = weight("beta", "zeros", trainable=True)
        self.mean = weight("mean", "zeros", trainable=False)
        self.variance = weight("variance", "ones", trainable=False)
        self.batches_seen = self.add_weight(
            name="batches_seen", shape=(), initializer="zeros", trainable=False, autocast=False
        )

    def call(self, inputs: Tensor, counted: Tensor = None, training: bool = False) -> Tensor:
        """`counted` is 1 for each sample that enters the batch's statistics, and 0 for the rest."""
        x = ops.cast(inputs, self.variable_dtype)
        mean, variance = self.mean, self.variance
        if training and self.trainable:
            mean = _batch_mean(x, counted)
            variance = _batch_mean(ops.square(x - mean), counted)
            self.remember(mean, variance)
        scale, offset = self.affine(mean, variance)
        return ops.cast(x * scale + offset, self.compute_dtype)

    def affine(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The scale and offset that normalise each channel under these statistics."""
        scale = self.gamma * ops.rsqrt(variance + self.epsilon)
        return scale, self.beta - mean * scale

    def remember(self, mean: Tensor, variance: Tensor) -> None:
        """Move the running statistics toward one batch's."""
        self.batches_seen.assign_add(1)
        share = ops.maximum(4 / (self.batches_seen + 3), 1 - self.momentum)
        # Not as a step from the old value: 1 + (v - 1) loses the tiny variance of a mask.
        self.mean.assign((1 - share) * self.mean + share * mean)
        self.variance.assign((1 - share) * self.variance + share * variance)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"momentum": self.momentum, "epsilon": self.epsilon}


def spatial_mean(x: Tensor) -> Tensor:
    """(batch, ..., channels) -> (batch, channels)."""
    # One float32 sum over a million near-equal voxels, as in a mask, drifts by a percent.
    for axis in range(len(x.shape) - 2, 0, -1):
        x = ops.mean(x, axis=axis)
    return x


def _batch_mean(x: Tensor, counted: Tensor) -> Tensor:
    if counted is None:
        return ops.mean(spatial_mean(x), axis=0)
    return ops.sum(spatial_mean(x) * counted[:, None], axis=0) / ops.sum(counted)
