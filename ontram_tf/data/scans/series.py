"""Choosing one series of a DICOM folder, with the reason."""

import re
from collections.abc import Callable

from ontram_tf.data.scans.dicom import Export, Series
from ontram_tf.data.scans.nifti import LOWEST_DWI_B, read_b_values
from ontram_tf.data.scans.wanted import CT_WINDOWS, SeriesChoice, Unusable, Wanted
from ontram_tf.errors import listing

Rank = tuple[int, str]  # how surely a series is the one, 0 where it is not, and why

_NOT: Rank = (0, "")
_TRACE = {"TRACE", "TRACEW", "ISOTROPIC", "ISO", "ISODWI"}
_DIFFUSION = {"DIFFUSION", "DIFF", "DWI", "DTI"}
_ADC, _EXPONENTIAL = {"ADC", "DADC", "APPARENT"}, {"EADC", "EXP", "EXPONENTIAL"}
_SCOUT = {"LOCALIZER", "LOCALISER", "SCOUT", "SURVEY", "TOPOGRAM"}
_NOT_DWI = {"FA", "COLFA", "TENSOR"} | _ADC | _EXPONENTIAL | _SCOUT
_CONTRAST = {"CONTRAST", "CE", "KM", "POSTCONTRAST"}
_PLAIN = {"NON", "NO", "WITHOUT", "WO", "PRE", "OHNE", "NATIV", "NATIVE", "NCCT"}
_MASK = {"MASK", "SEG", "SEGMENTATION", "LESION", "ROI", "LABEL"}
_ANGIOGRAM = {"CTA", "ANGIO", "ANGIOGRAM", "ANGIOGRAPHY"}
_NOT_HEAD_CT = {"PERFUSION", "CTP", "MIP", "BONE", "MONITORING", "PREMONITORING"} | _SCOUT
# Kernels for bone, whose noise drowns the brain: by name, and Siemens's from 60 up.
_SHARP_KERNEL = re.compile(r"BONE|EDGE|LUNG|\b[BHJU]R?[6-9]\d")


def choose(export: Export, wanted: Wanted) -> tuple[Series, int, str]:
    """The series, from the first or last visit that has one; that visit; and why it was chosen."""
    visits, seen = range(len(export.visits)), []
    for visit in visits if wanted.visit == "first" else reversed(visits):
        seen += (found := export.series(visit))
        candidates, why = _candidates(found, wanted, export.is_mixed(visit))
        if candidates:
            break
    if len(candidates) != 1:
        kind = f"axial {wanted.modality}" if wanted.modality in CT_WINDOWS else wanted.modality
        raise Unusable(
            f"has {len(candidates) or 'no'} series that could be the {kind}, among "
            f"{listing(candidates or seen, 20)}. Choose one with `series`, by number or name."
        )
    if candidates[0].has_gaps:
        raise Unusable(f"lacks a slice in series {candidates[0]}. Export it again.")
    return candidates[0], visit, why


def _candidates(found: list[Series], wanted: Wanted, is_mixed: bool) -> tuple[list[Series], str]:
    named = found if wanted.series is None else _named(found, wanted.series, wanted.modality)
    if wanted.series is not None and len(named) < 2:
        return named, "named in `series`"
    ranks = [_RANKS[wanted.modality](series, len(found) == 1) for series in named]
    if (best := max(ranks)) == _NOT:
        return [] if wanted.series is None else named, ""
    # A follow-up's better series must not beat the baseline's.
    least = 1 if is_mixed else best[0]
    return [series for series, rank in zip(named, ranks, strict=True) if rank[0] >= least], best[1]


def _named(found: list[Series], choice: SeriesChoice, modality: str) -> list[Series]:
    """A number or a whole description is obeyed. Part of one never picks an ADC as the DWI."""
    possible = [series for series in found if not (modality == "dwi" and _is_no_dwi(series))]
    for name in choice if isinstance(choice, tuple) else (choice,):
        text = str(name).casefold()
        if isinstance(name, int):
            named = [series for series in found if series.number == name]
        else:
            named = [series for series in found if text == series.description.casefold()]
            named = named or [each for each in possible if text in each.description.casefold()]
        if named:
            return named
    return []


def _is_no_dwi(series: Series) -> bool:
    is_b0 = "B0" in series.words or (
        series.highest_b is not None and series.highest_b < LOWEST_DWI_B
    )
    is_map = bool(series.words & _NOT_DWI)
    return (is_map and not _is_raw_dwi(series)) or (is_b0 and not _is_weighted(series))


def _is_raw_dwi(series: Series) -> bool:
    """A raw series may be called "DWI TENSOR" or "DWI with ADC"; its b-values outrank its name."""
    return _is_weighted(series) and "DERIVED" not in series.words


def _is_weighted(series: Series) -> bool:
    b_values = read_b_values(series.file)
    return b_values is not None and b_values.max() >= LOWEST_DWI_B


def _as_dwi(series: Series, is_alone: bool) -> Rank:
    if _is_no_dwi(series):
        return _NOT
    if series.words & _TRACE and (_is_weighted(series) or series.words & _DIFFUSION):
        return 3, "the scanner's trace image"
    if _is_weighted(series):
        return 2, "diffusion-weighted by its b-values"
    if series.words & _DIFFUSION:
        return 1, "diffusion by its name or type"
    return (1, "the only series, and echo-planar") if is_alone and "EP" in series.sequence else _NOT


def _as_adc(series: Series, _is_alone: bool) -> Rank:
    is_adc = series.words & _ADC and not (series.words & _EXPONENTIAL or _is_raw_dwi(series))
    return (1, "ADC by its name or type") if is_adc else _NOT


def _as_ncct(series: Series, _is_alone: bool) -> Rank:
    is_enhanced = series.has_contrast_agent or (
        series.words & _CONTRAST and not series.words & _PLAIN
    )
    return _NOT if is_enhanced or series.words & _ANGIOGRAM else _as_ct(series, "CT")


def _as_cta(series: Series, _is_alone: bool) -> Rank:
    if series.words & _PLAIN:  # A plain scan may inherit its examination's name and agent.
        return _NOT
    if series.words & _ANGIOGRAM:
        return _as_ct(series, "angiogram by its name", is_named=True)
    return _as_ct(series, "CT with contrast agent") if series.has_contrast_agent else _NOT


def _as_ct(series: Series, kind: str, is_named: bool = False) -> Rank:
    """Each merit outweighs all that follow it. None is required."""
    if not (series.is_ct and series.is_axial) or series.words & _NOT_HEAD_CT:
        return _NOT
    merits = [
        series.slices > 10,
        is_named,
        not _SHARP_KERNEL.search(series.kernel),
        series.words >= {"ORIGINAL", "AXIAL"},
        series.thickness <= 2,
        series.rows == 512,
    ]
    rank = 1 + sum(merit << place for place, merit in enumerate(reversed(merits)))
    return rank, f"the best axial {kind}"


def _as_mask(series: Series, _is_alone: bool) -> Rank:
    return (1, "a mask by its name") if series.words & _MASK else _NOT


def _as_any(series: Series, _is_alone: bool) -> Rank:
    return _NOT if series.words & _SCOUT or series.is_ct else (1, "the only series")


_RANKS: dict[str, Callable[[Series, bool], Rank]] = {
    "dwi": _as_dwi,
    "adc": _as_adc,
    "ncct": _as_ncct,
    "cta": _as_cta,
    "mri": _as_any,
    "mask": _as_mask,
}
