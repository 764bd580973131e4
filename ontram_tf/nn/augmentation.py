"""The thesis's five augmentations. Drawing their parameters is apart from applying them.

Zoom, rotation, shift and flip compose into one affine map about the centre of the grid, so each
volume is resampled once. Axes are left-right, back-front and bottom-top, as in RAS.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops
from scipy.spatial.transform import Rotation

from ontram_tf.settings import Augmentation


class Draws(NamedTuple):
    """Voxel v of a new volume is read at `centre + matrix @ (v - centre - shift)` of the old."""

    matrix: np.ndarray  # (n, 3, 3)
    shift: np.ndarray  # (n, 3), in voxels
    blur: np.ndarray  # (n, taps), a Gaussian kernel


def blur_radius(ranges: Augmentation) -> int:
    return int(4 * ranges.blur + 0.5)


def draw(ranges: Augmentation, n: int, grid: tuple[int, ...], rng: np.random.Generator) -> Draws:
    angles = rng.uniform(-1, 1, (n, 3)) * ranges.rotation
    matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    matrix /= rng.uniform(*sorted(ranges.zoom), size=n)[:, None, None]
    matrix[ranges.flip & (rng.random(n) < 0.5), 0] *= -1
    shift = rng.uniform(-1, 1, (n, 3)) * ranges.shift * grid
    sigma = np.maximum(rng.uniform(0, ranges.blur, (n, 1)), 1e-3)
    radius = blur_radius(ranges)
    blur = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    blur /= blur.sum(axis=1, keepdims=True)
    blur[blur < 1e-8] = 0  # Products of smaller weights are denormal, which is slow.
    return Draws(*(part.astype("float32") for part in (matrix, shift, blur)))


def apply(volumes: Tensor, draws: Draws) -> Tensor:
    """Change `volumes` (n, x, y, z, channels). What comes from outside is each one's darkest."""
    background = ops.min(volumes, axis=(1, 2, 3), keepdims=True)
    return _resample(_blur(volumes - background, draws.blur), draws) + background


def _per_volume(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _blur(volumes: Tensor, kernel: Tensor) -> Tensor:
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


def _resample(volumes: Tensor, draws: Draws) -> Tensor:
    """Trilinear resampling with zeros outside the grid."""
    *grid, channels = volumes.shape[1:]
    offsets = [
        (steps - (size - 1) / 2).astype("float32")[None] - _per_volume(draws.shift[:, axis])
        for axis, (steps, size) in enumerate(zip(np.indices(grid, sparse=True), grid, strict=True))
    ]
    neighbours = []
    for axis, size in enumerate(grid):
        at = sum(_per_volume(draws.matrix[:, axis, i]) * offsets[i] for i in range(3))
        at = at + (size - 1) / 2
        below = ops.floor(at)
        indices = [ops.clip(index, 0, size - 1) for index in (below, below + 1)]
        weights = [
            ops.where(index == wanted, 1 - ops.abs(at - wanted), 0)
            for index, wanted in zip(indices, (below, below + 1), strict=True)
        ]
        neighbours.append(
            [(ops.cast(i, "int32"), w) for i, w in zip(indices, weights, strict=True)]
        )

    voxels = ops.reshape(volumes, (-1, channels))
    volume = _per_volume(ops.arange(ops.shape(volumes)[0], dtype="int32"))
    return sum(
        ops.take(voxels, ((volume * grid[0] + x) * grid[1] + y) * grid[2] + z, axis=0)
        * (wx * wy * wz)[..., None]
        for (x, wx), (y, wy), (z, wz) in product(*neighbours)
    )
