"""The series in a DICOM folder, converted by dcm2niix. No header that identifies anybody leaves."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import dcm2niix
import pydicom
from pydicom.errors import InvalidDicomError

from ontram_tf.errors import InputError, listing

_UNEVEN = re.compile(r"Interslice distance varies|Missing images|Slice positions repeated", re.I)
_UNREADABLE = re.compile(r"not large enough|FileSize <|Unable to (load|decode|read)|corrupt", re.I)


@dataclass(frozen=True)
class Series:
    file: Path  # a NIfTI file, with its .bval beside it where there are b-values
    number: int
    description: str
    words: frozenset[str]  # of the description and the image type, in capitals
    sequence: str
    has_gaps: bool

    def __str__(self) -> str:
        return f"{self.number}: {self.description}"


def convert(folder: Path, scratch: Path) -> list[Series]:
    """Convert every series below `folder` into the empty folder `scratch`."""
    _check_one_patient(folder)
    options = ["-g", "i", "-d", "9", "-b", "y", "-ba", "y", "-z", "n", "-f", "series%s"]
    done = subprocess.run(
        [dcm2niix.bin, *options, "-o", scratch, folder.resolve()],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    log = done.stdout + done.stderr
    if _UNREADABLE.search(log):
        raise InputError(f"{folder} holds a DICOM file that is cut short. Export it again.")
    if done.returncode or not (sidecars := sorted(scratch.glob("*.json"))):
        cause = (
            "a slice is missing" if _UNEVEN.search(log) else f"dcm2niix status {done.returncode}"
        )
        raise InputError(f"{folder} could not be read as DICOM images ({cause}). Export it again.")
    # dcm2niix prints a series' warnings just before the line that names its file.
    remarks = re.findall(r"(.*?)Convert \d+ DICOM as [^\n]*?(series\w*) \(", log, re.S)
    uneven = {name for text, name in remarks if _UNEVEN.search(text)}
    return [_series(sidecar, sidecar.stem in uneven) for sidecar in sidecars]


def _series(sidecar: Path, has_gaps: bool) -> Series:
    header = json.loads(sidecar.read_text(encoding="utf-8", errors="replace"), strict=False)
    description = header.get("SeriesDescription", "")
    labels = " ".join([description, *header.get("ImageType", [])])
    return Series(
        file=sidecar.with_suffix(".nii"),
        number=header.get("SeriesNumber", 0),
        description=description,
        words=frozenset(re.findall(r"[A-Z0-9]+", labels.upper())),
        sequence=header.get("ScanningSequence", ""),
        has_gaps=has_gaps,
    )


def _check_one_patient(folder: Path) -> None:
    files_of: dict[str, Path] = {}
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=["PatientID"])
        except (InvalidDicomError, OSError, EOFError):
            continue  # A stray file; a damaged image is dcm2niix's to report.
        if patient := header.get("PatientID"):
            files_of.setdefault(patient, file)
    if len(files_of) > 1:
        examples = listing(file.relative_to(folder) for file in files_of.values())
        raise InputError(
            f"{folder} holds scans of {len(files_of)} patients. Separate them; the files "
            f"{examples} each belong to a different one."
        )
