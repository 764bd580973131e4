"""Convolution, ReLU, batch norm and max pooling with few passes over memory, for CPUs.

Only the convolution's output `z` is ever stored at full size. Each channel's norm is monotonic,
so pooling can go first: it keeps the largest activation where gamma is positive and the smallest
where it is negative. The norm then touches only the pooled map. `z` and its gradient may be
bfloat16; all arithmetic on them, and every sum, is float32.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import Tensor

from ontram_tf.nn.backend.convolution import (
    convolve,
    differentiable,
    input_gradient,
    kernel_gradient,
)
from ontram_tf.nn.backend.graph import xla
from ontram_tf.nn.backend.sums import partial_pair, totals

Pool = tuple[int, ...]

# The last bits of an activation are replaced by its place in the pooling window. One integer
# maximum then gives both the pooled value and the place that its gradient returns to, ties and all.
_PLACE_BITS = 0b111

# A batch of large maps goes through in pieces, so that the gradient of `z` and the copies that
# oneDNN makes never exist at full size. The norm's statistics are still the whole batch's.
_LARGE_MAP = 2**21
_PIECES = 8
_SMALLEST_PIECE = 4  # Fewer volumes at a time are slower.


def train(
    x: Tensor, weights: list[Tensor], pool: Pool, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The block's output under the batch's own statistics, and that mean and variance.

    `weights` are kernel, bias, gamma and beta. The convolution runs in the dtype of `x`.
    """

    @tf.custom_gradient
    def block(
        x: Tensor, kernel: Tensor, bias: Tensor, gamma: Tensor, beta: Tensor
    ) -> tuple[tuple[Tensor, Tensor, Tensor], Callable[..., tuple[Tensor, ...]]]:
        kernel = tf.cast(kernel, x.dtype)
        voxels = math.prod(x.shape[1:-1])
        count = tf.cast(tf.shape(x)[0], tf.float32) * voxels
        n_pieces = _PIECES if voxels * kernel.shape[-1] > _LARGE_MAP else 1

        def forward(x: Tensor) -> tuple[Tensor, ...]:
            z = convolve(x, kernel)
            return totals(_partial_moments(z, bias)), z, _winners(z, bias, gamma, pool)

        xs = _split(x, n_pieces)
        moments, zs, winners = _in_turn(forward, xs)
        mean, mean_square = tf.unstack(sum(moments) / count)
        variance = tf.maximum(mean_square - mean**2, 0.0)
        precision = tf.math.rsqrt(variance + epsilon)
        scale = gamma * precision
        y = tf.concat([_normalise(w, scale, beta - mean * scale, x.dtype) for w in winners], 0)

        def gradient(dy: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            def sums(dy: Tensor, winners: Tensor, z: Tensor) -> tuple[Tensor, ...]:
                return (
                    totals(_partial_norm_gradients(dy, winners, mean, scale)),
                    totals(_partial_blocked(dy, winners, scale))[0],
                    totals(_partial_inactive(z, bias))[0],
                )

            dys = _split(dy, n_pieces)
            of_norm, blocked_dy, blocked_voxels = map(sum, _in_turn(sums, dys, winners, zs))
            dbeta, covariance = tf.unstack(of_norm)
            dgamma = covariance * precision
            slope = -scale * precision * dgamma / count
            level = -scale * dbeta / count - slope * mean
            # Summing a bfloat16 dz for the bias is 57% wrong on masks, whose background rounds
            # alike everywhere. Before the ReLU the sum is zero, so count what the ReLU blocks.
            dbias = -(scale * blocked_dy + level * blocked_voxels)

            def backward(x: Tensor, dy: Tensor, winners: Tensor, z: Tensor) -> tuple[Tensor, ...]:
                dz = _spread(dy, winners, z, bias, scale, slope, level, pool)
                dkernel = tf.cast(kernel_gradient(x, kernel, dz), tf.float32)
                return dkernel, input_gradient(x, kernel, dz)

            dkernels, dxs = _in_turn(backward, xs, dys, winners, zs)
            # In a graph, the first block's input gradient is pruned, as nothing reads it.
            return tf.concat(dxs, 0), sum(dkernels), dbias, dgamma, dbeta

        return (y, mean, variance), gradient

    y, mean, variance = block(x, *map(tf.convert_to_tensor, weights))
    return y, tf.stop_gradient(mean), tf.stop_gradient(variance)


def infer(
    x: Tensor, kernel: Tensor, bias: Tensor, scale: Tensor, offset: Tensor, pool: Pool
) -> Tensor:
    """The block's output under fixed statistics: `scale * relu(...) + offset`, pooled."""
    # With the norm's sign folded into the kernel, the winner is always the largest.
    sign = tf.where(scale < 0, -1.0, 1.0)
    z = differentiable(x, kernel * sign)
    return _pool_and_normalise(z, sign, tf.convert_to_tensor(bias), scale, offset, pool)


def _split(batch: Tensor, count: int) -> list[Tensor]:
    """Views of consecutive parts of the batch, some empty if it is small."""
    size = tf.maximum((tf.shape(batch)[0] + count - 1) // count, _SMALLEST_PIECE)
    parts = [batch[size * i : size * (i + 1)] for i in range(count)]
    return parts if count > 1 else [batch]


def _in_turn(function: Callable[..., tuple[Tensor, ...]], *pieces: Any) -> list[Any]:
    """Map `function` and unzip. Each call waits for the first output of the one before."""
    results: list[tuple[Tensor, ...]] = []
    for arguments in zip(*pieces, strict=True):
        with tf.control_dependencies(results[-1][:1] if results else []):
            results.append(function(*arguments))
    return list(zip(*results, strict=True))


@xla
def _pool_and_normalise(
    z: Tensor, sign: Tensor, bias: Tensor, scale: Tensor, offset: Tensor, pool: Pool
) -> Tensor:
    first, *others = _places(z, pool)
    for other in others:
        first = tf.maximum(first, other)
    return _activation(first * sign, bias) * scale + offset


def _activation(z: Tensor, bias: Tensor) -> Tensor:
    return tf.nn.relu(tf.cast(z, tf.float32) + bias)


def _pooled_shape(z: Tensor, pool: Pool) -> list[int]:
    return [size // step for size, step in zip(z.shape[1:-1], pool, strict=True)]


def _windows(z: Tensor, pool: Pool) -> Tensor:
    """View `z` as (batch, x, i, y, j, z, k, channels), where i, j, k run within a window."""
    (nx, ny, nz), (px, py, pz) = _pooled_shape(z, pool), pool
    whole = z[:, : nx * px, : ny * py, : nz * pz]
    return tf.reshape(whole, (-1, nx, px, ny, py, nz, pz, z.shape[-1]))


def _places(z: Tensor, pool: Pool) -> Iterator[Tensor]:
    """One pooled-size map for each place in the window."""
    windows = _windows(z, pool)
    return (windows[:, :, i, :, j, :, k] for i, j, k in np.ndindex(pool))


def _order(scale: Tensor) -> Tensor:
    """The bit mask whose XOR reverses the order of integers in channels of negative scale."""
    return tf.where(scale < 0, -1, 0)


def _tagged(activation: Tensor, place: Tensor | int, scale: Tensor) -> Tensor:
    # Floats that are not negative sort as their bits do.
    return ((tf.bitcast(activation, tf.int32) & ~_PLACE_BITS) | place) ^ _order(scale)


def _value(winners: Tensor, scale: Tensor) -> Tensor:
    return tf.bitcast((winners ^ _order(scale)) & ~_PLACE_BITS, tf.float32)


@xla
def _winners(z: Tensor, bias: Tensor, scale: Tensor, pool: Pool) -> Tensor:
    best = tf.int32.min
    for place, values in enumerate(_places(z, pool)):
        best = tf.maximum(best, _tagged(_activation(values, bias), place, scale))
    return best


@xla
def _normalise(winners: Tensor, scale: Tensor, offset: Tensor, dtype: tf.DType) -> Tensor:
    return tf.cast(_value(winners, scale) * scale + offset, dtype)


@xla
def _spread(
    dy: Tensor,
    winners: Tensor,
    z: Tensor,
    bias: Tensor,
    scale: Tensor,
    slope: Tensor,
    level: Tensor,
    pool: Pool,
) -> Tensor:
    """The gradient of `z`: `dy` at each winner, plus every voxel's share in the statistics."""
    within = (slice(None), slice(None), None, slice(None), None, slice(None), None)
    places = np.arange(math.prod(pool), dtype="int32").reshape(pool[0], 1, pool[1], 1, pool[2], 1)
    won = ((winners ^ _order(scale)) & _PLACE_BITS)[within] == places
    direct = tf.where(won, tf.cast(dy, tf.float32)[within] * scale, 0.0)

    def through_relu(z: Tensor, direct: Tensor) -> Tensor:
        activation = _activation(z, bias)
        return tf.cast(tf.where(activation > 0, direct + slope * activation + level, 0.0), z.dtype)

    covered = np.multiply(_pooled_shape(z, pool), pool)
    left_over = np.subtract(z.shape[1:-1], covered)
    if not left_over.any():
        return tf.reshape(through_relu(_windows(z, pool), direct), tf.shape(z))
    direct = tf.reshape(direct, (-1, *covered, z.shape[-1]))
    return through_relu(z, tf.pad(direct, [(0, 0), *((0, n) for n in left_over), (0, 0)]))


@xla
def _partial_moments(z: Tensor, bias: Tensor) -> Tensor:
    return partial_pair(lambda z: (_activation(z, bias), _activation(z, bias) ** 2), z)


@xla
def _partial_norm_gradients(dy: Tensor, winners: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    def terms(dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
        dy = tf.cast(dy, tf.float32)
        return dy, dy * (_value(winners, scale) - mean)

    return partial_pair(terms, dy, winners)


@xla
def _partial_blocked(dy: Tensor, winners: Tensor, scale: Tensor) -> Tensor:
    def terms(dy: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
        return (tf.where(_value(winners, scale) > 0, 0.0, tf.cast(dy, tf.float32)),) * 2

    return partial_pair(terms, dy, winners)


@xla
def _partial_inactive(z: Tensor, bias: Tensor) -> Tensor:
    return partial_pair(lambda z: (tf.where(_activation(z, bias) > 0, 0.0, 1.0),) * 2, z)
