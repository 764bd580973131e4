"""Random changes to volumes. Drawing their parameters is apart from applying them.

Zoom, rotation, shift, flip and elastic deformation compose into one map of the grid, so each
volume is resampled once. Axes are left-right, back-front and bottom-top, as in RAS.
"""

import math
from typing import NamedTuple

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops
from scipy.interpolate import BSpline
from scipy.spatial.transform import Rotation

from ontram_tf.nn.backend import graph
from ontram_tf.settings import Augmentation

_FRAME = (1, 2)  # voxels before and after, so that both neighbours of any point exist
_CONTROL_POINTS, _FIXED_LAYERS = 7, 2


class Draws(NamedTuple):
    """Voxel v of a new volume is read at `centre + matrix @ (v - centre - shift)` of the old.

    `warp` moves that point further, along the cubic B-spline through its control points.
    """

    matrix: np.ndarray  # (n, 3, 3)
    shift: np.ndarray  # (n, 3), in voxels
    blur: np.ndarray  # (n, taps), a Gaussian kernel
    warp: np.ndarray | None = None  # (n, 3, 7, 7, 7), in voxels
    noise: np.ndarray | None = None  # (n, x, y, z), added wherever there is no background


def draw(ranges: Augmentation, n: int, grid: tuple[int, ...], rng: np.random.Generator) -> Draws:
    gets = _who_gets_what(ranges, n, rng)
    angles = rng.uniform(-1, 1, (n, 3)) * ranges.rotation * gets["rotation"][:, None]
    if grid[2] == 1:
        angles[:, :2] = 0  # Tilted out of its plane, a single slice would be lost.
    matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    zoom = rng.uniform(min(ranges.zoom), max(ranges.zoom), n)
    matrix /= np.where(gets["zoom"], zoom, 1)[:, None, None]
    matrix[gets["flip"] & (ranges.one_at_a_time | (rng.random(n) < 0.5)), 0] *= -1
    shift = rng.uniform(-1, 1, (n, 3)) * ranges.shift * grid * gets["shift"][:, None]
    sigma = np.maximum(rng.uniform(0, ranges.blur, (n, 1)) * gets["blur"][:, None], 1e-3)
    radius = int(4 * ranges.blur + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    kernel /= kernel.sum(axis=1, keepdims=True)
    kernel[kernel < 1e-8] = 0  # Products of smaller weights are denormal, which is slow.
    return Draws(
        matrix.astype("float32"),
        shift.astype("float32"),
        kernel.astype("float32"),
        _draw_warp(ranges, gets["elastic"], grid, rng) if any(ranges.elastic) else None,
        _draw_noise(ranges, gets["noise"], grid, rng) if gets["noise"].any() else None,
    )


def apply(volumes: np.ndarray, draws: Draws) -> Tensor:
    """Change `volumes` (n, x, y, z, channels) as drawn."""
    framed, background = _blur(volumes, draws.blur)
    moves = None if draws.warp is None else _spline(draws.warp, volumes.shape[1:4])
    changed = _resample(framed, background, draws.matrix, draws.shift, moves)
    return changed if draws.noise is None else _add_noise(changed, background, draws.noise)


def _who_gets_what(ranges: Augmentation, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """For each change, whether each of `n` volumes undergoes it."""
    is_on = {
        "zoom": ranges.zoom != (1, 1),
        "rotation": any(ranges.rotation),
        "shift": any(ranges.shift),
        "flip": ranges.flip,
        "blur": ranges.blur > 0,
        "elastic": any(ranges.elastic),
        "noise": ranges.noise_mean + ranges.noise_sd > 0,
    }
    if not ranges.one_at_a_time:
        return {change: np.full(n, on) for change, on in is_on.items()}
    chosen = rng.choice(["none", *(change for change, on in is_on.items() if on)], n)
    return {change: chosen == change for change in is_on}


def _draw_warp(
    ranges: Augmentation, gets: np.ndarray, grid: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    warp = np.zeros((len(gets), 3, *[_CONTROL_POINTS] * 3), "float32")
    free = warp[:, :, _FIXED_LAYERS:-_FIXED_LAYERS, _FIXED_LAYERS:-_FIXED_LAYERS]
    reach = gets[:, None] * np.multiply(ranges.elastic, grid) * np.greater(grid, 1)
    free[:] = rng.uniform(-1, 1, free.shape) * reach[..., None, None, None]
    return warp


def _draw_noise(
    ranges: Augmentation, gets: np.ndarray, grid: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    noise = np.zeros((len(gets), *grid), "float32")
    for volume in np.flatnonzero(gets):
        mean, sd = rng.uniform(-1, 1) * ranges.noise_mean, rng.uniform(0, ranges.noise_sd)
        noise[volume] = mean + sd * rng.standard_normal(grid, "float32")
    return noise


def _spline(warp: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """(n, 3, x, y, z): each voxel's move. The grid spans all but the outer control points."""
    knots = np.arange(-3.0, _CONTROL_POINTS + 1)
    for size in grid:
        at = (np.arange(size) + 0.5) / size * (_CONTROL_POINTS - 3)
        basis = BSpline.design_matrix(at, knots, 3).toarray().astype("float32")
        warp = np.tensordot(warp, basis, (2, 1))
    return warp


@graph.xla
def _add_noise(volumes: Tensor, background: Tensor, noise: Tensor) -> Tensor:
    # Noise outside the brain would put every slice into a multiple-instance network's bag.
    return ops.where(volumes > background, volumes + noise[..., None], volumes)


@graph.xla
def _blur(volumes: Tensor, kernel: Tensor) -> tuple[Tensor, Tensor]:
    """The first step: blur `volumes` (n, x, y, z, channels) and frame them with background.

    Returns what lies above the background, which is each volume's darkest value, and that value.
    The steps are compiled apart, or XLA would blur anew for every voxel that the second reads.
    """
    background = ops.min(volumes, axis=(1, 2, 3), keepdims=True)
    blurred = _convolve(volumes - background, kernel)
    return ops.pad(blurred, [(0, 0), _FRAME, _FRAME, _FRAME, (0, 0)]), background


@graph.xla
def _resample(
    framed: Tensor, background: Tensor, matrix: Tensor, shift: Tensor, moves: Tensor
) -> Tensor:
    """The second step: trilinear resampling. What comes from outside the grid is background."""
    *outer, channels = framed.shape[1:]
    grid = [size - sum(_FRAME) for size in outer]
    offsets = [
        (steps - (size - 1) / 2).astype("float32")[None] - _per_volume(shift[:, axis])
        for axis, (steps, size) in enumerate(zip(np.indices(grid, sparse=True), grid, strict=True))
    ]
    corner, fractions = _per_volume(ops.arange(ops.shape(framed)[0], dtype="int32")), []
    for axis, size in enumerate(grid):
        from_centre = sum(_per_volume(matrix[:, axis, i]) * offsets[i] for i in range(3))
        if moves is not None:
            from_centre += moves[:, axis]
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
