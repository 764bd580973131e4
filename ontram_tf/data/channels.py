"""One patient's scans as the network sees them: on one grid, with intensities scaled."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import voxel_sizes

from ontram_tf.data import ct, resize
from ontram_tf.data.ct.registration import Registration
from ontram_tf.data.ct.template import BOX, SLAB
from ontram_tf.data.scans import Scan, ScanReader
from ontram_tf.data.scans.wanted import CT_WINDOWS, Unusable, Wanted
from ontram_tf.errors import InputError

Millimetres = tuple[float, ...]
_LEAST_SHARE_ON_GRID = 0.5


@dataclass(frozen=True)
class Source:
    """Where one channel of one patient comes from."""

    name: str
    path: Path
    wanted: Wanted


@dataclass(frozen=True)
class Facts:
    """What the quality sheet says of a patient. The geometry is the first channel's."""

    origins: list[str]
    visit: int
    visits: int
    shape: Sequence[int]
    voxel_size: Sequence[float]
    field_of_view: Sequence[float]
    share_on_grid: float  # of the signal, in the channel that loses most
    digest: str | None  # of the first channel, unless it is empty
    overlap: float | None  # Dice with the template's brain, if registered
    doubts: list[str]  # about the registration


def assemble(
    sources: Sequence[Source], grid: tuple[int, ...], field: Millimetres | None
) -> tuple[np.ndarray, Facts]:
    """A volume that covers `field` about the first channel's centre; by default, all of that one.

    Several channels are placed by their affines, and stacked on a last axis. A registered CT
    covers the template's box instead, and takes the other channels with it.
    """
    scans, wanted = _read(sources), sources[0].wanted
    first, registrations = scans[0].image, _register(sources, scans)
    if wanted.projected and not (wanted.registered or ct.is_in_template_space(first)):
        raise InputError(
            f"the {sources[0].name} is not a stripped brain in the template's space, so it cannot "
            "be projected. Remove `registration = false`, or set `projection = false`."
        )
    box = (
        BOX
        if wanted.in_template
        else resize.box_around(first, field or resize.field_of_view(first))
    )
    channels: list[np.ndarray] = []
    shares = []
    for source, (image, _) in zip(sources, registrations, strict=True):
        modality, affine = source.wanted.modality, image.affine
        signal = _signal(np.asarray(image.dataobj), modality, wanted.in_template)
        channel = resize.resample(signal, affine, box, (8, 8, 8) if wanted.projected else grid)
        whole = signal.sum(dtype=float) * abs(np.linalg.det(affine))
        shares.append(channel.mean(dtype=float) * abs(np.linalg.det(box)) / whole if whole else 1)
        # An MRI beside the first may well cover more of the head. A lesion must not be cut.
        if shares[-1] < (_LEAST_SHARE_ON_GRID if modality == "mask" else 1e-3):
            cause = (
                "the first channel's scan. Register it" if channels else "`field_of_view`. Widen it"
            )
            raise InputError(f"the {source.name} lies mostly outside {cause}.")
        if wanted.projected:
            channel = resize.project(signal, affine, SLAB, grid)
        is_mri = modality not in ("mask", *CT_WINDOWS)
        channels.append(resize.standardise(channel) if is_mri else channel.clip(0, 1))
    fits = [fit for _, fit in registrations if fit]
    facts = Facts(
        origins=[scan.origin for scan in scans],
        visit=scans[0].visit,
        visits=scans[0].visits,
        shape=first.shape,
        voxel_size=voxel_sizes(first.affine).tolist(),
        field_of_view=resize.field_of_view(first),
        share_on_grid=float(min(shares)),
        digest=hashlib.sha256(channels[0].tobytes()).hexdigest() if channels[0].any() else None,
        overlap=min((fit.overlap for fit in fits), default=None),
        doubts=[doubt for fit in fits for doubt in fit.doubts],
    )
    return np.stack(channels, axis=-1) if len(channels) > 1 else channels[0], facts


def _read(sources: Sequence[Source]) -> list[Scan]:
    scans, problems = [], []
    with ScanReader() as reader:
        for source in sources:
            try:
                scans.append(reader.read(source.path, source.wanted))
            except Unusable as error:
                problems.append(f"the {source.name} {error}")
    if problems:
        raise InputError(*problems)
    taken = set()
    for source, scan in zip(sources, scans, strict=True):
        if (scan.file, source.wanted.volume) in taken:
            raise InputError(f"the {source.name} repeats another. Give it a `path` or `series`.")
        taken.add((scan.file, source.wanted.volume))
        if source.path == sources[0].path and scan.visit != scans[0].visit:
            raise InputError(f"the {source.name} is from another visit than the first channel.")
    return scans


def _register(
    sources: Sequence[Source], scans: Sequence[Scan]
) -> list[tuple[nib.Nifti1Image, Registration | None]]:
    """Each CT is registered by itself, as heads move between scans. The rest follow the first."""
    wanted = sources[0].wanted
    if not wanted.registered:
        return [(scan.image, None) for scan in scans]
    problems, aligned = [], {}
    for source, scan in zip(sources, scans, strict=True):
        if (modality := source.wanted.modality) in CT_WINDOWS:
            try:
                aligned[source.name] = ct.align(scan.image, modality, wanted.projected)
            except Unusable as error:
                problems.append(f"the {source.name} {error}")
    if problems:
        raise InputError(*problems)
    move = aligned[sources[0].name][1].to_template
    return [
        aligned.get(source.name)
        or (nib.Nifti1Image(scan.image.dataobj, move @ scan.image.affine), None)
        for source, scan in zip(sources, scans, strict=True)
    ]


def _signal(volume: np.ndarray, modality: str, is_stripped: bool) -> np.ndarray:
    """Intensities whose background is 0, which is what surrounds a scan smaller than the grid."""
    if modality in CT_WINDOWS:  # A skull is clipped before resampling, or it would spread.
        return (volume / CT_WINDOWS[modality]).clip(0, None if is_stripped else 1)
    if modality != "mask" and volume.min() < 0:  # Standardised already, for instance.
        return volume - np.float32(np.percentile(volume, 1))
    return volume
