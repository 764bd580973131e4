"""The one gate from a DICOM folder or a NIfTI file to a checked 3D image."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import nibabel as nib

from ontram_tf.data.scans.dicom import Export
from ontram_tf.data.scans.nifti import read_nifti
from ontram_tf.data.scans.series import choose
from ontram_tf.data.scans.wanted import Modality, Unusable, Visit, Wanted
from ontram_tf.errors import InputError


def read_scan(
    path: str | PathLike[str],
    modality: Modality = "dwi",
    *,
    series: str | int | list[str | int] | None = None,
    volume: int | None = None,
    visit: Visit = "first",
) -> nib.Nifti1Image:
    """Read a DICOM folder or a NIfTI file as a 3D float32 image in RAS order.

    DWI is the scanner's trace image where there is one, else the geometric mean of the volumes of
    highest b. A mask comes out between 0 and 1, and a CT in Hounsfield units on an even grid.

    Args:
        series: The DICOM series to take, by its number or by part of its description. Of a list,
            the first entry that matches counts.
        volume: The volume to take from a 4D image, counting from 0.
        visit: Whether to take the first or the last visit that has such a series.
    """
    given = {"modality": modality, "series": series, "volume": volume, "visit": visit}
    try:
        with ScanReader() as reader:
            return reader.read(Path(path), Wanted.parse(given, "read_scan")).image
    except Unusable as error:
        raise InputError(f"{path} {error}") from None


@dataclass(frozen=True)
class Scan:
    image: nib.Nifti1Image
    file: Path  # the NIfTI file, as given or as converted
    origin: str  # which series and volumes it is, and why
    visit: int = 1
    visits: int = 1


class ScanReader:
    """Reads scans, converting each DICOM folder once. It raises `Unusable`, which names no path."""

    def __enter__(self) -> Self:
        self._scratch = TemporaryDirectory()
        self._exports: dict[Path, Export] = {}
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def export(self, folder: Path) -> Export:
        if folder not in self._exports:
            self._exports[folder] = Export(folder, Path(self._scratch.name))
        return self._exports[folder]

    def read(self, path: Path, wanted: Wanted) -> Scan:
        if not path.exists():
            raise Unusable("does not exist.")
        if not path.is_dir():
            image, volumes = read_nifti(path, wanted)
            return Scan(image, path, "; ".join(filter(None, ["NIfTI file", volumes])))
        export = self.export(path)
        series, visit, why = choose(export, wanted)
        image, volumes = read_nifti(series.file, wanted)
        origin = "; ".join(filter(None, [f"series {series}", why, volumes]))
        return Scan(image, series.file, origin, visit + 1, len(export.visits))
