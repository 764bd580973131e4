"""Batch norm, shortcut and ReLU in training, with few passes over memory, for CPUs.

The maps and their gradients may be bfloat16; all arithmetic on them, and every sum, is float32.
"""

import math
from collections.abc import Callable

import tensorflow as tf
from tensorflow import Tensor

from ontram_tf.nn.backend.graph import xla
from ontram_tf.nn.backend.sums import partial_pair, totals


def train(
    z: Tensor,
    weights: list[Tensor],
    shortcut: Tensor | None,
    counted: Tensor | None,
    relu: bool,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """The output under the statistics of the `counted` samples, and that mean and variance.

    `weights` are gamma and beta.
    """
    samples = tf.shape(z)[0] if counted is None else tf.reduce_sum(counted)
    count = tf.cast(samples, tf.float32) * math.prod(z.shape[1:-1])

    @tf.custom_gradient
    def norm(
        z: Tensor, gamma: Tensor, beta: Tensor, *shortcuts: Tensor
    ) -> tuple[tuple[Tensor, Tensor, Tensor], Callable[..., tuple[Tensor, ...]]]:
        mean, mean_square = tf.unstack(totals(_partial_moments(z, counted)) / count)
        variance = tf.maximum(mean_square - mean**2, 0.0)
        precision = tf.math.rsqrt(variance + epsilon)
        scale = gamma * precision
        y = _normalise(z, scale, beta - mean * scale, shortcuts, relu)

        def gradient(dy: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            dy = _through_relu(dy, y) if relu else dy
            dbeta, covariance = tf.unstack(totals(_partial_gradients(dy, z, mean)))
            dgamma = covariance * precision
            slope, level = -scale * precision * dgamma / count, -scale * dbeta / count
            dz = _spread(dy, z, counted, mean, scale, slope, level)
            return dz, dgamma, dbeta, *[dy] * len(shortcuts)

        return (y, mean, variance), gradient

    shortcuts = [] if shortcut is None else [tf.cast(shortcut, z.dtype)]
    y, mean, variance = norm(z, *map(tf.convert_to_tensor, weights), *shortcuts)
    return y, tf.stop_gradient(mean), tf.stop_gradient(variance)


def _exact(x: Tensor) -> Tensor:
    return tf.cast(x, tf.float32)


def _only(x: Tensor, counted: Tensor | None) -> Tensor:
    if counted is None:
        return x
    return x * tf.reshape(tf.cast(counted, x.dtype), (-1, *[1] * (x.shape.rank - 1)))


@xla
def _partial_moments(z: Tensor, counted: Tensor | None) -> Tensor:
    return partial_pair(lambda z: (z, z**2), _only(_exact(z), counted))


@xla
def _normalise(
    z: Tensor, scale: Tensor, offset: Tensor, shortcuts: tuple[Tensor, ...], relu: bool
) -> Tensor:
    y = sum(map(_exact, shortcuts), _exact(z) * scale + offset)
    return tf.cast(tf.nn.relu(y) if relu else y, z.dtype)


@xla
def _through_relu(dy: Tensor, y: Tensor) -> Tensor:
    return tf.where(y > 0, dy, tf.zeros_like(dy))


@xla
def _partial_gradients(dy: Tensor, z: Tensor, mean: Tensor) -> Tensor:
    return partial_pair(lambda dy, z: (_exact(dy), _exact(dy) * (_exact(z) - mean)), dy, z)


@xla
def _spread(
    dy: Tensor,
    z: Tensor,
    counted: Tensor | None,
    mean: Tensor,
    scale: Tensor,
    slope: Tensor,
    level: Tensor,
) -> Tensor:
    """The gradient of `z`: its own `dy`, plus its share in the statistics."""
    share = _only(slope * (_exact(z) - mean) + level, counted)
    return tf.cast(_exact(dy) * scale + share, z.dtype)
