"""The brain in a head CT, by thresholds and morphology."""

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec, voxel_sizes
from scipy import ndimage

from ontram_tf.data.scans.wanted import Unusable

_SOFT = (-15, 100)  # Hounsfield units between fat and bone
_SMALL_VESSELS = 200  # Hounsfield units. They must not break the brain into pieces.
_HEAD_HEIGHT = 220  # millimetres below the vertex that hold the brain in any pose
_WIDEST_LEAK, _WIDEST_VESSEL = 12, 10  # millimetres
_LEAST_CORE = 20_000  # cubic millimetres
_NO_BRAIN = "shows no brain. Check that it is a head CT in Hounsfield units."


def coarsened(image: nib.Nifti1Image, millimetres: float) -> nib.Nifti1Image:
    """Blocks of voxels averaged to about this size, where they are smaller."""
    steps = np.rint(millimetres / voxel_sizes(image.affine)).clip(1, image.shape).astype(int)
    counts = image.shape // steps
    whole = np.asarray(image.dataobj)[tuple(map(slice, counts * steps))]
    blocks = whole.reshape(np.column_stack([counts, steps]).ravel())
    affine = image.affine @ from_matvec(np.diag(steps), (steps - 1) / 2)
    return nib.Nifti1Image(blocks.mean(axis=(1, 3, 5), dtype="float32"), affine)


def head_of(image: nib.Nifti1Image) -> nib.Nifti1Image:
    """A RAS scan without its chest, and without empty slices, which would count as scanned."""
    units = np.asarray(image.dataobj)
    tissue = (units > _SOFT[0]) & (units < _SOFT[1])
    areas = tissue.sum(axis=(0, 1))
    if not areas.any():
        raise Unusable(_NO_BRAIN)
    # A headrest may reach far above the vertex, but little of it is as dense as tissue.
    vertex = np.flatnonzero(areas > 0.1 * areas.max())[-1]
    lowest = max(vertex - int(_HEAD_HEIGHT / voxel_sizes(image.affine)[2]), 0)
    tissue[:, :, :lowest] = False
    return image.slicer[ndimage.find_objects(tissue.view("uint8"))[0]]


def find_brain(head: nib.Nifti1Image, has_contrast: bool) -> np.ndarray:
    """What the skull encloses, vessels included."""
    units, voxel = np.asarray(head.dataobj), voxel_sizes(head.affine)
    is_dense, leak = units > _SOFT[0], _ball(_WIDEST_LEAK, voxel)
    brightest = _SMALL_VESSELS if has_contrast else _SOFT[1]
    # Erosion cuts the ways through the skull's openings. A brain may go on past the scan's edge.
    cores, _ = ndimage.label(_eroded(is_dense & (units < brightest), leak))
    sizes = np.bincount(cores.ravel(), minlength=2)[1:]
    if sizes.max() * voxel.prod() < _LEAST_CORE:
        raise Unusable(_NO_BRAIN)
    is_soft = is_dense & (units < _SOFT[1])
    brain = ndimage.binary_dilation(cores == sizes.argmax() + 1, leak) & is_soft
    brain = ndimage.binary_dilation(brain, iterations=2, mask=is_soft)
    vessel = _ball(_WIDEST_VESSEL, voxel)
    margins = [(size, size) for size in vessel.shape]
    closed = ndimage.binary_closing(np.pad(brain, margins), vessel)
    closed = closed[tuple(slice(a, -b) for a, b in margins)]
    # No threshold parts a filled artery from bone, and a lost artery would look occluded.
    return ndimage.binary_fill_holes(closed if has_contrast else closed & (units < _SOFT[1]))


def strip(head: nib.Nifti1Image, brain: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """The head's values within a `brain` that was found on a coarser grid, which has `affine`."""
    units, to_coarse = np.asarray(head.dataobj), np.linalg.inv(affine) @ head.affine
    layers = brain.astype("float32") + _eroded(brain)
    depth = ndimage.affine_transform(
        layers, np.diag(to_coarse)[:3], to_coarse[:3, 3], units.shape, order=1, mode="nearest"
    )
    # What is bright at the surface is bone, and would outshine the vessels. Deeper, it is vessel.
    return units.clip(0) * (depth > np.where(units < _SOFT[1], 0.5, 1.5))


def _eroded(mask: np.ndarray, structure: np.ndarray | None = None) -> np.ndarray:
    return ndimage.binary_erosion(mask, structure, border_value=1)


def _ball(diameter: float, voxel: np.ndarray) -> np.ndarray:
    """It reaches the next slice, however thick they are."""
    radii = np.maximum(diameter / 2 / voxel, 1)
    offsets = np.meshgrid(*(np.arange(-int(r), int(r) + 1) / r for r in radii), indexing="ij")
    return np.linalg.norm(offsets, axis=0) <= 1
