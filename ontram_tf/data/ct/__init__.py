"""A head CT or CT angiogram to its stripped brain in the template's space."""

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from ontram_tf.data import resize
from ontram_tf.data.ct import extraction, template
from ontram_tf.data.ct.registration import Registration, register
from ontram_tf.data.scans.wanted import CT_WINDOWS, Unusable
from ontram_tf.errors import InputError, suggestion, warn

_FINEST, _WORKING = 1, 2  # millimetres: of what is kept, and of where the brain is sought
_AIR = -1000


def preprocess_ct(
    image: nib.Nifti1Image,
    modality: str = "ncct",
    *,
    shape: tuple[int, int, int] | None = None,
    projection: bool = True,
) -> nib.Nifti1Image:
    """Strip a head in Hounsfield units, as `read_scan` gives it, and register it to the template.

    The result is in RAS order, and runs from 0 to 1: up to 100 units, or 200 for a "cta". Its
    `extra["registration"]` holds the transform and the Dice. A doubtful one raises a warning.

    Args:
        shape: The grid over the template's box. By default its voxels are 2 mm, or 1 for a "cta".
        projection: Of a "cta", give the axial maximum intensity projection, one voxel deep.
    """
    if modality not in CT_WINDOWS:
        raise InputError(f"`modality` cannot be {modality!r}. {suggestion(modality, CT_WINDOWS)}")
    projection = projection and modality == "cta"
    shape = shape or template.default_grid(modality, projection)
    if projection and shape[2] != 1:
        raise InputError(f"A projection's `shape` ends in 1. Received: {shape}")
    try:
        brain, registration = align(nib.as_closest_canonical(image), modality, projection)
    except Unusable as error:
        raise InputError(f"The scan {error}") from None
    for doubt in registration.doubts:
        warn(f"Look at the registered scan ({doubt}).")
    box, place = (template.SLAB, resize.project) if projection else (template.BOX, resize.resample)
    volume = place(np.asarray(brain.dataobj) / CT_WINDOWS[modality], brain.affine, box, shape)
    extra = {"registration": registration}
    return nib.Nifti1Image(volume.clip(0, 1), resize.grid_affine(box, shape), extra=extra)


def align(
    image: nib.Nifti1Image, modality: str, projection: bool
) -> tuple[nib.Nifti1Image, Registration]:
    """A RAS scan's brain with 0 around it. Its affine leads to the template's millimetres."""
    template.load()
    if (units := np.asarray(image.dataobj)).min() >= 0:  # Stripped already.
        image = nib.Nifti1Image(np.where(units > 0, units, _AIR).astype("float32"), image.affine)
    head = extraction.head_of(extraction.coarsened(image, _FINEST))
    working = extraction.coarsened(head, _WORKING)
    brain = extraction.find_brain(working, has_contrast=modality == "cta")
    registration = register(working, brain, template.SLAB if projection else template.BOX)
    stripped = extraction.strip(head, brain, working.affine)
    return nib.Nifti1Image(stripped, registration.to_template @ head.affine), registration


def is_in_template_space(image: nib.Nifti1Image) -> bool:
    """Whether a scan has no skull, and its brain lies where the template's does."""
    units = np.asarray(image.dataobj)
    if (units > 500).sum() >= 0.05 * (units > 0).sum():
        return False
    centre = apply_affine(image.affine, ndimage.center_of_mass(units > 0))
    return bool(np.linalg.norm(centre - template.CENTRE) < 15)
