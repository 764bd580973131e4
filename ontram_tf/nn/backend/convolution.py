"""A 3D convolution and its two gradients, each in the form that is fast on a CPU.

Kernels are cubes of odd size k, and maps are padded by k // 2 on every side.
"""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view
from tensorflow import Tensor

from ontram_tf.nn.backend.graph import xla
from ontram_tf.nn.backend.padding import padded

_THIN, _WIDE = 3, 128  # channels
_SMALL = 64  # voxels of output


def differentiable(x: Tensor, kernel: Tensor, stride: int = 1) -> Tensor:
    """The convolution with a float32 `kernel`, in the dtype of `x` unless the map is small.

    A graph prunes any gradient that nothing reads, such as that of a network's input.
    """
    space = [-(-size // stride) for size in x.shape[1:4]]
    if math.prod(space) <= _SMALL:
        return _by_patches(tf.cast(x, tf.float32), kernel, stride, space)
    kernel = tf.cast(kernel, x.dtype)
    if x.dtype == tf.bfloat16 and stride == 2 and x.shape[-1] <= _THIN:
        return _by_cells(x, kernel, space)

    @tf.custom_gradient
    def convolution(x: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[..., list[Tensor]]]:
        def gradients(upstream: Tensor) -> list[Tensor]:
            return [of(x, kernel, upstream, stride) for of in (input_gradient, kernel_gradient)]

        return convolve(x, kernel, stride), gradients

    return convolution(x, kernel)


def convolve(x: Tensor, kernel: Tensor, stride: int = 1) -> Tensor:
    x, options = _padded(x, kernel, stride)
    return tf.raw_ops.Conv3D(input=x, filter=kernel, **options)


def input_gradient(x: Tensor, kernel: Tensor, upstream: Tensor, stride: int = 1) -> Tensor:
    framed, options = _padded(x, kernel, stride)
    gradient = tf.raw_ops.Conv3DBackpropInputV2(
        input_sizes=tf.shape(framed), filter=kernel, out_backprop=upstream, **options
    )
    inner = slice(kernel.shape[0] // 2, -(kernel.shape[0] // 2))
    return gradient if framed is x else gradient[:, inner, inner, inner]


def kernel_gradient(x: Tensor, kernel: Tensor, upstream: Tensor, stride: int = 1) -> Tensor:
    if x.dtype == tf.bfloat16:
        x, options = _padded(x, kernel, stride)
        return tf.raw_ops.Conv3DBackpropFilterV2(
            input=x, filter_sizes=kernel.shape, out_backprop=upstream, **options
        )
    # Without AVX-512 the call above is a hundred times slower than any of these.
    if kernel.shape[0] == 1:
        return tf.reshape(_product(x[:, ::stride, ::stride, ::stride], upstream), kernel.shape)
    if stride == 1 and x.shape[-1] <= _THIN:
        return _in_two_dimensions(x, kernel.shape, upstream)
    return _by_matrix_products(x, kernel.shape, upstream, stride)


def _by_patches(x: Tensor, kernel: Tensor, stride: int, space: list[int]) -> Tensor:
    """One matrix product. On a small map, oneDNN spends its time rearranging the kernel."""
    size, _, _, channels, filters = kernel.shape
    patches = tf.reshape(_patches(x, (size,) * 3, stride), (-1, size**3 * channels))
    return tf.reshape(patches @ tf.reshape(kernel, (-1, filters)), (-1, *space, filters))


def _by_cells(x: Tensor, kernel: Tensor, space: list[int]) -> Tensor:
    """Stride 2 as stride 1 over cells of 2x2x2 voxels, as bfloat16 is slow with few channels."""
    margin = kernel.shape[0] // 2

    def cells(maps: Tensor, before: int, counts: list[int]) -> Tensor:
        after = 2 * np.array(counts) - maps.shape[1:4] - before
        maps = tf.pad(maps, [(0, 0), *((before, int(n)) for n in after), (0, 0)])
        maps = tf.reshape(maps, (-1, counts[0], 2, counts[1], 2, counts[2], 2 * x.shape[-1]))
        return tf.reshape(tf.transpose(maps, (0, 1, 3, 5, 2, 4, 6)), (-1, *counts, 8 * x.shape[-1]))

    kernel = cells(tf.transpose(kernel, (4, 0, 1, 2, 3)), 0, [margin + 1] * 3)
    x = cells(x, margin, [size + margin for size in space])
    return tf.nn.conv3d(x, tf.transpose(kernel, (1, 2, 3, 4, 0)), [1] * 5, "VALID")


def _in_two_dimensions(x: Tensor, shape: tf.TensorShape, upstream: Tensor) -> Tensor:
    """The first axis folds into the batch, and its taps into the channels."""
    size, _, _, channels, filters = shape
    framed = tf.pad(x, [(0, 0), (size // 2, size // 2), (0, 0), (0, 0), (0, 0)])
    planes = tf.concat([framed[:, tap : tap + x.shape[1]] for tap in range(size)], axis=-1)
    gradient = tf.raw_ops.Conv2DBackpropFilter(
        input=tf.reshape(planes, (-1, *planes.shape[2:])),
        filter_sizes=(size, size, size * channels, filters),
        out_backprop=tf.reshape(upstream, (-1, *upstream.shape[2:])),
        strides=(1, 1, 1, 1),
        padding="SAME",
    )
    return tf.transpose(
        tf.reshape(gradient, (size, size, size, channels, filters)), (2, 0, 1, 3, 4)
    )


def _by_matrix_products(x: Tensor, shape: tf.TensorShape, upstream: Tensor, stride: int) -> Tensor:
    """One product for each tap along the first axis."""
    size, _, _, channels, filters = shape
    # If `upstream` takes the taps along y, less is copied, but the result must be transposed.
    is_shared = stride == 1 and channels < _WIDE
    phases = _planes(x, 1 if is_shared else size, size, stride)
    (outputs,) = _planes(upstream, size if is_shared else 1, 1, 1)
    products = []
    for reach in range(-(size // 2), size // 2 + 1):
        ahead, phase = divmod(reach, stride)
        pair = phases[phase][max(ahead, 0) :], outputs[max(-ahead, 0) :]
        count = min(each.shape[0] for each in pair)
        products.append(_product(*(each[:count] for each in pair)))
    if not is_shared:
        return tf.reshape(tf.stack(products), shape)
    gradient = tf.reshape(tf.stack(products), (size, size, channels, size, filters))
    return tf.transpose(gradient, (0, 3, 1, 2, 4))[:, ::-1]


def _product(x: Tensor, upstream: Tensor) -> Tensor:
    """(channels, filters), summed over all other axes."""
    return tf.matmul(*(tf.reshape(each, (-1, each.shape[-1])) for each in (x, upstream)), True)


def _padded(x: Tensor, kernel: Tensor, stride: int) -> tuple[Tensor, dict[str, object]]:
    x, mode = padded(x, kernel.shape[0], stride)
    return x, {"strides": (1, stride, stride, stride, 1), "padding": mode.upper()}


@xla
def _planes(x: Tensor, along_y: int, along_z: int, stride: int) -> list[Tensor]:
    """(batch, x, y, z, c) -> (x, voxels, taps * c), once for each phase of the stride along x.

    With x in front, a tap along it is a slice, which copies nothing.
    """
    x = tf.transpose(x, (1, 0, 2, 3, 4))
    phases = (x[phase::stride] for phase in range(stride))
    planes = (_patches(each, (along_y, along_z), stride) for each in phases)
    return [tf.reshape(each, (each.shape[0], -1, each.shape[-1])) for each in planes]


def _patches(x: Tensor, window: tuple[int, ...], stride: int) -> Tensor:
    """(..., *space, c) -> (..., voxels, taps * c): the `window` about every `stride`-th voxel."""
    *space, channels = x.shape[-1 - len(window) :]
    outer, voxels = [size or -1 for size in x.shape[: -1 - len(window)]], math.prod(space)
    rows = tf.reshape(x, (*outer, voxels, channels))
    if stride == max(window) == 1:
        return rows
    # Each voxel's number, framed with that of one extra voxel of zeros.
    margins = [(size // 2, size // 2) for size in window]
    numbers = np.pad(np.arange(voxels).reshape(space), margins, constant_values=voxels)
    windows = sliding_window_view(numbers, window)[*[slice(None, None, stride)] * len(window)]
    framed = tf.pad(rows, [*[(0, 0)] * len(outer), (0, 1), (0, 0)])
    taps = tf.gather(framed, windows.ravel().astype("int32"), axis=len(outer))
    return tf.reshape(
        taps, (*outer, windows.size // math.prod(window), math.prod(window) * channels)
    )
