"""The thesis's five augmentations. Drawing their parameters is apart from applying them.

Zoom, rotation, shift and flip compose into one affine map about the centre of the grid, so each
volume is resampled once. Axes are left-right, back-front and bottom-top, as in RAS.
"""

import math
from typing import NamedTuple

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops
from scipy.spatial.transform import Rotation

from ontram_tf.nn.backend import graph
from ontram_tf.settings import Augmentation

_FRAME = (1, 2)  # voxels before and after, so that both neighbours of any point exist


class Draws(NamedTuple):
    """Voxel v of a new volume is read at `centre + matrix @ (v - centre - shift)` of the old."""

    matrix: np.ndarray  # (n, 3, 3)
    shift: np.ndarray  # (n, 3), in voxels
    blur: np.ndarray  # (n, taps), a Gaussian kernel


def draw(ranges: Augmentation, n: int, grid: tuple[int, ...], rng: np.random.Generator) -> Draws:
    angles = rng.uniform(-1, 1, (n, 3)) * ranges.rotation
    matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    matrix /= rng.uniform(min(ranges.zoom), max(ranges.zoom), n)[:, None, None]
    matrix[ranges.flip & (rng.random(n) < 0.5), 0] *= -1
    shift = rng.uniform(-1, 1, (n, 3)) * ranges.shift * grid
    sigma = np.maximum(rng.uniform(0, ranges.blur, (n, 1)), 1e-3)
    radius = int(4 * ranges.blur + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    kernel[kernel < 1e-8] = 0  # Products of smaller weights are denormal, which is slow.
    return Draws(*(part.astype("float32") for part in (matrix, shift, kernel)))


def apply(volumes: np.ndarray, draws: Draws) -> Tensor:
    """Change `volumes` (n, x, y, z, channels) as drawn."""
    return _resample(*_blur(volumes, draws), draws)


@graph.xla
def _blur(volumes: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
    """The first step: blur `volumes` (n, x, y, z, channels) and frame them with background.

    Returns what lies above the background, which is each volume's darkest value, and that value.
    The steps are compiled apart, or XLA would blur anew for every voxel that the second reads.
    """
    background = ops.min(volumes, axis=(1, 2, 3), keepdims=True)
    blurred = _convolve(volumes - background, draws.blur)
    return ops.pad(blurred, [(0, 0), _FRAME, _FRAME, _FRAME, (0, 0)]), background


@graph.xla
def _resample(framed: Tensor, background: Tensor, draws: Draws) -> Tensor:
    """The second step: trilinear resampling. What comes from outside the grid is background."""
    *outer, channels = framed.shape[1:]
    grid = [size - sum(_FRAME) for size in outer]
    offsets = [
        (steps - (size - 1) / 2).astype("float32")[None] - _per_volume(draws.shift[:, axis])
        for axis, (steps, size) in enumerate(zip(np.indices(grid, sparse=True), grid, strict=True))
    ]
    corner, fractions = _per_volume(ops.arange(ops.shape(framed)[0], dtype="int32")), []
    for axis, size in enumerate(grid):
        from_centre = sum(_per_volume(draws.matrix[:, axis, i]) * offsets[i] for i in range(3))
        at = ops.clip(from_centre + (size + 1) / 2, 0, size + 1)
        below = ops.cast(at, "int32")
        corner = corner * outer[axis] + below
        fractions.append((at - ops.cast(below, "float32"))[..., None])
    voxels = ops.reshape(framed, (-1, channels))

    def interpolate(index: Tensor, axis: int) -> Tensor:
        if axis == 3:
            return ops.take(voxels, index, axis=0)
        low = interpolate(index, axis + 1)
        high = interpolate(index + math.prod(outer[axis + 1 :]), axis + 1)
        return low + fractions[axis] * (high - low)

    return interpolate(corner, 0) + background


def _per_volume(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _convolve(volumes: Tensor, kernel: Tensor) -> Tensor:
    radius = kernel.shape[1] // 2
    for axis in (1, 2, 3):
        padding = [(radius, radius) if other == axis else (0, 0) for other in range(5)]
        padded, size = ops.pad(volumes, padding), volumes.shape[axis]
        volumes = sum(
            padded[(slice(None),) * axis + (slice(tap, tap + size),)]
            * _per_volume(kernel[:, tap, None])
            for tap in range(kernel.shape[1])
        )
    return volumes
