"""A NIfTI file to one checked volume in RAS order."""

import math
import zlib
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from ontram_tf.data.scans.wanted import CT_WINDOWS, Unusable, Wanted
from ontram_tf.limits import LIMITS

LOWEST_DWI_B = 100
_AIR = -1024  # Hounsfield units; scanners pad with less
_BRAIN = (15, 70)  # Hounsfield units


def read_nifti(file: Path, wanted: Wanted) -> tuple[nib.Nifti1Image, str]:
    """The image, and which of the file's volumes it was made from, if there are several."""
    data, affine = read_volumes(file)
    b_values = read_b_values(file) if wanted.modality == "dwi" else None
    data, which = _one_volume(data, b_values, wanted.volume)
    lowest, highest = data.min(), data.max()
    if not np.isfinite([lowest, highest]).all():
        raise Unusable("holds NaN or infinite voxels.")
    if wanted.modality == "mask":
        if lowest < 0:
            raise Unusable("has negative voxels, so it is not a mask. Check `modality`.")
        data = data > 0 if highest > 1 else data
    elif lowest == highest:
        raise Unusable("has the same value in every voxel.")
    elif wanted.modality in CT_WINDOWS:
        if lowest >= 0 and not _is_stripped_ct(data):
            raise Unusable("has no negative voxels, so it is not in Hounsfield units.")
        data = np.maximum(data, _AIR)
    return nib.as_closest_canonical(nib.Nifti1Image(data.astype("float32"), affine)), which


def read_volumes(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """The voxels as stored, (x, y, z, volumes), and their affine in millimetres."""
    try:
        image = nib.load(file, mmap=False)
        if not isinstance(image, nib.Nifti1Pair):
            raise ImageFileError
        _check_header(image)
        data = np.asarray(image.dataobj)
    except ImageFileError, HeaderDataError, EOFError, OSError, zlib.error:
        raise Unusable("is neither a DICOM folder nor a whole NIfTI file.") from None
    millimetres = {1: 1000, 3: 0.001}.get(int(image.header["xyzt_units"]) % 8, 1)
    return data.reshape(*data.shape[:3], -1), np.diag([millimetres] * 3 + [1]) @ image.affine


def b_value_file(nifti: Path) -> Path:
    return nifti.with_name(nifti.name.removesuffix(".gz")).with_suffix(".bval")


def read_b_values(nifti: Path) -> np.ndarray | None:
    if not (file := b_value_file(nifti)).exists():
        return None
    try:
        return np.array(file.read_text(encoding="utf-8-sig").split() or ["0"], float)
    except ValueError:
        raise Unusable("has a .bval file that does not hold numbers.") from None


def _is_stripped_ct(data: np.ndarray) -> bool:
    """Zeros around a brain. Units shifted by 1024, or a picture's grey levels, lie higher."""
    return data.min() == 0 and _BRAIN[0] < np.median(data[data > 0]) < _BRAIN[1]


def _check_header(image: nib.Nifti1Pair) -> None:
    shape, dtype = image.shape, image.get_data_dtype()
    if len(shape) not in (3, 4) or min(shape[:3]) < 2 or dtype.kind not in "biuf":
        raise Unusable(f"is not a volume: it has shape {shape} and type {dtype}.")
    if math.prod(shape) > LIMITS["voxels"]:
        raise Unusable(f"has more voxels than the limit of {LIMITS['voxels']:,}.")
    forms = [form for form, code in (image.get_qform(True), image.get_sform(True)) if code]
    handedness = {np.sign(np.linalg.det(form[:3, :3])) for form in forms}
    if not handedness or 0 in handedness:
        raise Unusable("states no orientation, so left and right are unknown. Convert it again.")
    if len(handedness) > 1:
        raise Unusable("has a qform and an sform that mirror each other. Correct its header.")


def _one_volume(
    data: np.ndarray, b_values: np.ndarray | None, volume: int | None
) -> tuple[np.ndarray, str]:
    count = data.shape[3]
    if volume is not None:
        if volume >= count:
            raise Unusable(f"has no volume {volume}: it has {count}, counting from 0.")
        return data[..., volume], f"volume {volume}"
    if count == 1 and b_values is None:
        return data[..., 0], ""
    if b_values is None or len(b_values) != count or b_values.max() < LOWEST_DWI_B:
        raise Unusable(
            f"has {count} volumes, and no b-values that show which is diffusion-weighted. "
            "Choose one with `volume`, counting from 0."
        )
    # Scanners report one shell's b-values a few percent apart.
    shell, b = data[..., b_values >= 0.95 * b_values.max()], f"b = {b_values.max():g}"
    if shell.shape[3] == 1:
        return shell[..., 0], b
    with np.errstate(divide="ignore"):
        mean = np.exp(np.log(np.maximum(shell, 0), dtype=float).mean(axis=3))
    return mean, f"geometric mean of {shell.shape[3]} volumes at {b}"
