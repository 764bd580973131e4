"""What a DICOM folder's headers say of its patient, visits and size. No identifier leaves."""

import os
import struct
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from pydicom.datadict import tag_for_keyword
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import CTImageStorage, MRImageStorage, UncompressedTransferSyntaxes

from ontram_tf.data.scans.wanted import Unusable
from ontram_tf.limits import LIMITS

CUT_SHORT = "holds a DICOM file that is cut short. Export it again."
_TAGS = {
    keyword: Tag(tag_for_keyword(keyword) or 0)
    for keyword in (
        *("StudyDate", "StudyTime", "PatientName", "PatientID", "PatientBirthDate"),
        *("StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber", "ImagePositionPatient"),
        *("NumberOfFrames", "Rows", "Columns", "ContrastBolusAgent", "DiffusionBValue"),
    )
}


@dataclass(frozen=True)
class Header:
    file: Path
    voxels: int
    b_value: float | None
    tags: dict[str, str]


def files_below(folder: Path) -> list[Path]:
    """Sorted, and through links as dcm2niix goes. The search stops just past the limit."""
    walk = os.walk(folder, followlinks=True)
    files = (Path(parent, name) for parent, _, names in walk for name in names)
    return sorted(islice(filter(Path.is_file, files), LIMITS["files"] + 1))


def read_visits(folder: Path) -> list[list[Header]]:
    """The folder's images by visit, earliest first. Without dates, all are one visit."""
    if len(files := files_below(folder)) > LIMITS["files"]:
        raise Unusable(f"has more files than the limit of {LIMITS['files']:,} for one patient.")
    headers = [header for header in map(_read, files) if header]
    if not headers:
        raise Unusable("could not be read as DICOM: the folder holds no image.")
    _check_one_patient(headers)
    voxels = Counter[str]()
    for header in headers:
        voxels[header.tags["SeriesInstanceUID"]] += header.voxels
    if max(voxels.values()) > LIMITS["voxels"]:
        raise Unusable(f"has a series with more voxels than the limit of {LIMITS['voxels']:,}.")

    known = [key for key in ("StudyDate", "StudyTime") if all(h.tags[key] for h in headers)]
    starts: dict[tuple[str, str], list[str]] = {}
    visits: dict[str, list[Header]] = {}
    for header in headers:
        # Some scanners give each series of one visit its own study time.
        study = header.tags["StudyInstanceUID"], header.tags["StudyDate"]
        start = starts.setdefault(study, [header.tags[key][:8].split(".")[0] for key in known])
        visits.setdefault("".join(start) if "StudyDate" in known else "", []).append(header)
    return [visits[start] for start in sorted(visits)]


def lacks_a_slice(series: list[Header]) -> bool:
    """Whether a gap is twice those around it. A CT's spacing may change, but it stays changed."""
    texts = {header.tags["ImagePositionPatient"] for header in series} - {""}
    if len(texts) < 3:
        return False
    positions = np.array([text.split("\\") for text in texts], float)
    gaps = np.diff(np.sort(positions[:, np.ptp(positions, axis=0).argmax()]))
    sides = ((gaps[max(i - 5, 0) : i], gaps[i + 1 : i + 6]) for i in range(len(gaps)))
    usual = [max(np.median(side) for side in pair if len(side)) for pair in sides]
    return bool(np.any(gaps > 1.75 * np.array(usual)))


def _read(file: Path) -> Header | None:
    """None for a file that is no DICOM image."""
    try:
        with file.open("rb") as stream:
            found = read_partial(
                stream, lambda tag, *_: tag > _TAGS["Columns"], specific_tags=[*_TAGS.values()]
            )
        rows, columns = found.get("Rows") or 0, found.get("Columns") or 0
        b_value = found.get("DiffusionBValue")
    except InvalidDicomError:
        if file.suffix.lower() == ".dcm" and not file.stat().st_size:
            raise Unusable(CUT_SHORT) from None
        return None
    except BytesLengthException, EOFError, OSError, ValueError, struct.error:
        raise Unusable(CUT_SHORT) from None

    # Values stay raw, since pydicom's warnings about a malformed one would quote it.
    raw = {name: getattr(found.get_item(tag), "value", None) for name, tag in _TAGS.items()}
    tags = {
        k: v.decode("latin-1").strip(" \0") if isinstance(v, bytes) else "" for k, v in raw.items()
    }
    frames = tags["NumberOfFrames"]
    voxels = rows * columns * (int(frames) if frames.isdigit() else 1)
    is_plain = found.file_meta.get("TransferSyntaxUID") in UncompressedTransferSyntaxes[:2]
    is_image = found.file_meta.get("MediaStorageSOPClassUID") in (MRImageStorage, CTImageStorage)
    if is_image and (not voxels or (is_plain and file.stat().st_size < voxels)):
        raise Unusable(CUT_SHORT)
    return Header(file, voxels, b_value, tags) if voxels else None


def _check_one_patient(headers: list[Header]) -> None:
    def count(keyword: str) -> int:
        return len({header.tags[keyword].casefold() for header in headers} - {""})

    patients = max(count("PatientID") or count("PatientName"), count("PatientBirthDate"))
    if patients > 1:
        raise Unusable(f"holds scans of {patients} patients, by its headers. Separate them.")
