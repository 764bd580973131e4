"""The series in a DICOM folder, converted by dcm2niix."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import dcm2niix
import nibabel as nib
import numpy as np

from ontram_tf.data.scans.headers import CUT_SHORT, Header, lacks_a_slice, read_visits
from ontram_tf.data.scans.wanted import Unusable

_OPTIONS = ("-g", "i", "-d", "9", "-b", "y", "-ba", "y", "-z", "n", "-f", "series%s")
_UNEVEN = re.compile(r"Interslice distance varies|Missing images|Slice positions repeated", re.I)
_UNREADABLE = re.compile(r"not large enough|FileSize <|Unable to (load|decode|read)|corrupt", re.I)


@dataclass(frozen=True)
class Series:
    file: Path  # a NIfTI file, with its .bval beside it where there are b-values
    number: int
    description: str
    words: frozenset[str]  # of the description and the image type, in capitals
    is_ct: bool
    has_contrast_agent: bool
    highest_b: float | None  # in the standard tag
    sequence: str
    has_gaps: bool
    is_axial: bool
    kernel: str
    thickness: float  # millimetres
    slices: int
    rows: int

    def __str__(self) -> str:
        return f"{self.number}: {self.description}" if self.description else str(self.number)


class Export:
    """One patient's DICOM folder. A visit is converted into `scratch` when it is first needed."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.visits = read_visits(folder)
        self._folder, self._scratch = folder.resolve(), scratch
        self._converted: dict[int, list[Series]] = {}

    def series(self, visit: int) -> list[Series]:
        if visit not in self._converted:
            self._converted[visit] = self._convert(self.visits[visit])
        return self._converted[visit]

    def is_mixed(self, visit: int) -> bool:
        """Whether it holds several studies that their dates could not tell apart."""
        return len({header.tags["StudyInstanceUID"] for header in self.visits[visit]}) > 1

    def _convert(self, headers: list[Header]) -> list[Series]:
        out = Path(mkdtemp(dir=self._scratch))
        source: list[str | Path] = [self._folder]
        if len(self.visits) > 1:
            source = ["-s", "y", files := out / "files.txt"]
            files.write_bytes(b"".join(os.fsencode(h.file.resolve()) + b"\n" for h in headers))
        command = [dcm2niix.bin, *_OPTIONS, "-o", out, *source]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        log = done.stdout + done.stderr
        if _UNREADABLE.search(log):
            raise Unusable(CUT_SHORT)
        if done.returncode or not (sidecars := sorted(out.glob("*.json"))):
            cause = "a slice is missing" if _UNEVEN.search(log) else f"status {done.returncode}"
            raise Unusable(f"could not be read as DICOM images ({cause}). Export it again.")
        # dcm2niix prints a series' warnings just before the line that names its file.
        remarks = re.findall(r"(.*?)Convert \d+ DICOM as [^\n]*?(series\w*) \(", log, re.S)
        uneven = {name for text, name in remarks if _UNEVEN.search(text)}
        return [_series(sidecar, sidecar.stem in uneven, headers) for sidecar in sidecars]


def _series(sidecar: Path, is_uneven: bool, headers: list[Header]) -> Series:
    about = json.loads(sidecar.read_text(encoding="utf-8", errors="replace"), strict=False)
    number, description = about.get("SeriesNumber", 0), about.get("SeriesDescription", "")
    labels = " ".join([description, *about.get("ImageType", [])]).upper()
    own = [h for h in headers if h.tags["SeriesNumber"].lstrip("0") == str(number).lstrip("0")]
    agents = {header.tags["ContrastBolusAgent"].upper() for header in own}
    is_ct = about.get("Modality") == "CT"
    # For a CT, dcm2niix also writes the volume with its tilt removed and its spacing made even.
    endings = ("_Tilt_Eq_1", "_Eq_1", "_Tilt_1") if is_ct else ()
    corrected = (sidecar.with_name(f"{sidecar.stem}{ending}.nii") for ending in endings)
    directions = about.get("ImageOrientationPatientDICOM", [1, 0, 0, 0, 1, 0])
    _, rows, slices, *_ = (*nib.Nifti1Image.from_filename(sidecar.with_suffix(".nii")).shape, 1)
    return Series(
        file=next(filter(Path.exists, corrected), sidecar.with_suffix(".nii")),
        number=number,
        description=description,
        words=frozenset(re.findall(r"[A-Z0-9]+", re.sub(r"\bB ?= ?", "B", labels))),
        is_ct=is_ct,
        has_contrast_agent=bool(agents - {"", "NO", "NONE"}),
        highest_b=max((h.b_value for h in own if h.b_value is not None), default=None),
        sequence=about.get("ScanningSequence", ""),
        has_gaps=is_uneven and (not is_ct or lacks_a_slice(own)),
        is_axial=np.abs(np.cross(directions[:3], directions[3:])).argmax() == 2,
        kernel=str(about.get("ConvolutionKernel", "")).upper(),
        thickness=about.get("SliceThickness", np.inf),
        slices=slices,
        rows=rows,
    )
