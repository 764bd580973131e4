"""Volumes onto the network's grid."""

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy.ndimage import affine_transform

Span = tuple[float, float]  # along an axis, where voxel i covers i to i + 1


def resize(
    volume: np.ndarray, shape: tuple[int, ...], spans: list[Span] | None = None
) -> np.ndarray:
    """Resample `spans` of the volume, by default all of it, to `shape`. Beyond it lies 0.

    An axis is interpolated linearly, as in the thesis. One that shrinks to half or less is
    averaged instead, since sampling at points would miss small lesions.
    """
    result = np.asarray(volume, dtype="float32")
    spans = spans or [(0, size) for size in volume.shape]
    for size, wanted, (start, end) in zip(volume.shape, shape, spans, strict=True):
        edges = np.linspace(start, end, wanted + 1)
        weights = _averaging(size, edges) if end - start >= 2 * wanted else _linear(size, edges)
        # Each pass moves the finished axis to the back, so three restore the order.
        result = np.tensordot(result, weights.astype("float32"), axes=(0, 1))
    return result


def standardise(volume: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1."""
    mean, deviation = volume.mean(dtype=float), volume.std(dtype=float)
    return ((volume - mean) / deviation).astype("float32")


def field_of_view(image: nib.Nifti1Image) -> tuple[float, ...]:
    """Millimetres along each axis, rounded so that scans of one protocol agree."""
    return tuple(float(f"{size:.3g}") for size in voxel_sizes(image.affine) * image.shape)


def box_around(image: nib.Nifti1Image, millimetres: tuple[float, ...]) -> np.ndarray:
    """The affine from the unit cube to a box of this size, with the image's centre and axes."""
    edges = image.affine[:3, :3] * image.shape * np.divide(millimetres, field_of_view(image))
    centre = apply_affine(image.affine, (np.array(image.shape) - 1) / 2)
    return from_matvec(edges, centre - edges.sum(axis=1) / 2)


def grid_affine(box: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The affine of a grid of `shape` that fills `box`."""
    steps = 1 / np.array(shape)
    return box @ from_matvec(np.diag(steps), steps / 2)


def resample(
    volume: np.ndarray, affine: np.ndarray, box: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """What lies in `box` of a volume with this `affine`, on a grid of `shape`."""
    to_voxels = np.linalg.inv(affine) @ box
    edges, corner = to_voxels[:3, :3], to_voxels[:3, 3]
    if np.abs(edges - np.diag(np.abs(np.diag(edges)))).max() < 0.01:
        ends = np.round([corner + 0.5, corner + 0.5 + np.diag(edges)], 4)
        return resize(volume, shape, list(zip(*ends, strict=True)))
    # A tilted volume is first turned at its own resolution, so that nothing small is lost.
    fine = np.clip(np.ceil(np.linalg.norm(edges, axis=0)), shape, 512).astype(int)
    steps = edges / fine
    first = corner + steps.sum(axis=1) / 2
    return resize(
        affine_transform(volume, steps, first, fine, order=1, mode="grid-constant"), shape
    )


def project(
    volume: np.ndarray, affine: np.ndarray, box: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """The maximum along the box's third axis, on a grid of `shape`, which ends in 1."""
    # The maximum is taken before any shrinking, which would dim what is thin.
    millimetres, voxel = np.linalg.norm(box[:3, :3], axis=0), max(voxel_sizes(affine).min(), 1)
    fine = np.maximum(shape, np.rint(millimetres / (voxel, voxel, 1))).astype(int)
    return resize(resample(volume, affine, box, tuple(fine)).max(axis=2, keepdims=True), shape)


def _linear(size: int, edges: np.ndarray) -> np.ndarray:
    centres = (edges[:-1] + edges[1:])[:, None] / 2
    weights = np.maximum(0, 1 - np.abs(np.clip(centres - 0.5, 0, size - 1) - np.arange(size)))
    return weights * np.diff(edges.clip(0, size))[:, None] / np.diff(edges)[:, None]


def _averaging(size: int, edges: np.ndarray) -> np.ndarray:
    covered = np.clip(edges[:, None] - np.arange(size), 0, 1)
    return np.diff(covered, axis=0) * (len(edges) - 1) / (edges[-1] - edges[0])
