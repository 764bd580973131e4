"""`read_scan`: the one gate from a DICOM folder or a NIfTI file to a checked 3D image."""

import zlib
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from ontram_tf.data import dicom
from ontram_tf.errors import InputError, listing, suggestion

Modality = Literal["dwi", "mask"]

_LOWEST_DWI_B = 100
_TRACE = {"TRACE", "TRACEW", "ISOTROPIC", "ISO", "ISODWI"}
_DIFFUSION = {"DIFFUSION", "DIFF", "DWI", "DTI"}
_NOT_DWI = {"ADC", "EADC", "DADC", "APPARENT", "EXP", "FA", "COLFA", "TENSOR", "B0", "LOCALIZER"}


def read_scan(
    path: str | PathLike[str],
    modality: Modality = "dwi",
    *,
    series: str | int | None = None,
    volume: int | None = None,
) -> nib.Nifti1Image:
    """Read a DICOM folder or a NIfTI file as a 3D float32 image in RAS order.

    DWI is the scanner's trace image where there is one, else the geometric mean of the volumes of
    highest b. A mask comes out between 0 and 1.

    Args:
        series: The DICOM series to take, by its number or by part of its description.
        volume: The volume to take from a 4D image, counting from 0.
    """
    path = Path(path)
    if modality not in get_args(Modality):
        hint = suggestion(modality, get_args(Modality))
        raise InputError(f"There is no modality {modality!r}. {hint}")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    try:
        if not path.is_dir():
            return _read_nifti(path, modality, volume)
        with TemporaryDirectory() as scratch:
            chosen = _choose(dicom.convert(path, Path(scratch)), modality, series)
            return _read_nifti(chosen.file, modality, volume)
    except _Unusable as error:
        raise InputError(f"{path} {error}") from None


def b_value_file(nifti: Path) -> Path:
    return nifti.with_name(nifti.name.removesuffix(".gz")).with_suffix(".bval")


class _Unusable(Exception):
    """The rest of a sentence that starts with the scan's path."""


def _choose(found: list[dicom.Series], modality: str, wanted: str | int | None) -> dicom.Series:
    if isinstance(wanted, int):
        candidates = [each for each in found if each.number == wanted]
    elif wanted is not None:
        candidates = [each for each in found if wanted.casefold() in each.description.casefold()]
    elif modality == "dwi":
        ranks = [_dwi_rank(each, alone=len(found) == 1) for each in found]
        candidates = [each for each, r in zip(found, ranks, strict=True) if r == max(ranks) > 0]
    else:
        candidates = found
    if len(candidates) != 1:
        raise _Unusable(
            f"has {len(candidates) or 'no'} series that could be the {modality}, among "
            f"{listing(candidates or found)}. Choose one with `series`, by number or description."
        )
    if candidates[0].has_gaps:
        raise _Unusable(f"lacks a slice in series {candidates[0]}. Export it again.")
    return candidates[0]


def _dwi_rank(series: dicom.Series, alone: bool) -> int:
    """How surely a series is the DWI; 0 where it is not."""
    b_values = _b_values(series.file)
    weighted = b_values is not None and b_values.max() >= _LOWEST_DWI_B
    # A raw series may be called "DWI TENSOR" or "DWI with ADC"; its b-values outrank its name.
    if series.words & _NOT_DWI and not (weighted and "DERIVED" not in series.words):
        return 0
    if series.words & _TRACE and (weighted or series.words & _DIFFUSION):
        return 3
    if weighted:
        return 2
    is_echo_planar = "EP" in series.sequence
    return int(bool(series.words & _DIFFUSION) or (alone and is_echo_planar))


def _b_values(nifti: Path) -> np.ndarray | None:
    if not (file := b_value_file(nifti)).exists():
        return None
    try:
        return np.loadtxt(file, ndmin=1).ravel()
    except ValueError:
        raise _Unusable("has a .bval file that does not hold numbers.") from None


def _read_nifti(file: Path, modality: str, volume: int | None) -> nib.Nifti1Image:
    try:
        image = nib.load(file, mmap=False)
        if not isinstance(image, nib.Nifti1Pair):
            raise ImageFileError
        _check_orientation(image)
        data = np.asarray(image.dataobj)
    except (ImageFileError, HeaderDataError, EOFError, OSError, zlib.error):
        raise _Unusable("is neither a DICOM folder nor a whole NIfTI file.") from None
    if data.ndim not in (3, 4) or min(data.shape[:3]) < 2 or data.dtype.kind not in "biuf":
        raise _Unusable(f"is not a volume: it has shape {data.shape} and type {data.dtype}.")

    b_values = _b_values(file) if modality == "dwi" else None
    data = _one_volume(data.reshape(*data.shape[:3], -1), b_values, volume)
    lowest, highest = data.min(), data.max()
    if not np.isfinite([lowest, highest]).all():
        raise _Unusable("holds NaN or infinite voxels.")
    if modality == "mask":
        if lowest < 0:
            raise _Unusable("has negative voxels, so it is not a mask. Check `modality`.")
        data = data > 0 if highest > 1 else data
    elif lowest == highest:
        raise _Unusable("has the same value in every voxel.")
    return nib.as_closest_canonical(nib.Nifti1Image(data.astype("float32"), image.affine))


def _check_orientation(image: nib.Nifti1Pair) -> None:
    forms = [form for form, code in (image.get_qform(True), image.get_sform(True)) if code]
    handedness = {np.sign(np.linalg.det(form[:3, :3])) for form in forms}
    if not handedness or 0 in handedness:
        raise _Unusable("states no orientation, so left and right are unknown. Convert it again.")
    if len(handedness) > 1:
        raise _Unusable("has a qform and an sform that mirror each other. Correct its header.")


def _one_volume(data: np.ndarray, b_values: np.ndarray | None, volume: int | None) -> np.ndarray:
    count = data.shape[3]
    if volume is not None:
        if not 0 <= volume < count:
            raise _Unusable(f"has no volume {volume}: it has {count}, counting from 0.")
        return data[..., volume]
    if count == 1 and b_values is None:
        return data[..., 0]
    if b_values is None or len(b_values) != count or b_values.max() < _LOWEST_DWI_B:
        raise _Unusable(
            f"has {count} volumes, and no b-values that show which is diffusion-weighted. "
            "Choose one with `volume`, counting from 0."
        )
    # Scanners report one shell's b-values a few percent apart.
    shell = data[..., b_values >= 0.95 * b_values.max()]
    if shell.shape[3] == 1:
        return shell[..., 0]
    with np.errstate(divide="ignore"):
        return np.exp(np.log(np.maximum(shell, 0), dtype=float).mean(axis=3))
