"""Carrying each picture's label over to the DICOM slice that it shows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ontram_tf.data.matching import in_natural_order, locate
from ontram_tf.data.scans import ScanReader
from ontram_tf.data.scans.wanted import Unusable, Wanted
from ontram_tf.data.slices.pairing import PAIRING_SIZE, Pairing, pair
from ontram_tf.data.slices.stacks import axial_slices, picture_files, read_pictures
from ontram_tf.data.tables import read_table
from ontram_tf.data.tables.cells import key
from ontram_tf.data.tables.columns import Column
from ontram_tf.errors import InputError, Problems, listing, warn
from ontram_tf.progress import track


@dataclass(frozen=True)
class Stack:
    """One patient. `labels` has an entry per picture, NaN where there is none."""

    patient: str
    pictures: np.ndarray
    slices: np.ndarray
    pairing: Pairing
    labels: np.ndarray

    @property
    def table(self) -> pd.DataFrame:
        """The rows of slice_labels.csv. Numbers count from 1, and slices from the bottom."""
        pairing = self.pairing
        columns = {
            "id": self.patient,
            "picture": np.arange(len(self.labels)) + 1,
            "dicom_slice": pd.Series(pairing.nearest + 1, dtype="Int64").where(pairing.is_paired),
            "likeness": pairing.likeness.round(3),
            "label": pd.Series(self.labels).astype("Int64"),
        }
        return pd.DataFrame(columns)


def read_stacks(
    labels_file: Path, pictures: str, dicom: str, size: int, wanted: Wanted, top_first: bool
) -> Iterator[Stack]:
    """Each labelled patient's pictures and slices, paired. All problems are raised at the end."""
    table = read_table(labels_file, ["id", "slice", "label"])
    labels = Column.read(table, "label", like=[0]).indices([0, 1], "1 means a visible lesion.")
    ids = in_natural_order(table["id"].drop_duplicates())
    folders = [locate(Path(), pattern, ids, ids.index)[0] for pattern in (pictures, dicom)]
    has_both = np.all([ids.index.isin(list(found)) for found in folders], axis=0)
    if not has_both.all():
        warn(f"Left out for want of pictures or DICOM: {listing(ids[~has_both], 30)}.")

    problems, size = Problems(), max(size, PAIRING_SIZE)
    for line, patient in track(ids[has_both].items(), "Matching slices", int(has_both.sum())):
        try:
            if any(len(found[line]) > 1 for found in folders):
                raise InputError("a pattern matches several folders. Narrow it.")
            files = picture_files(folders[0][line][0])
            stack = read_pictures(files, size)
            slices, others = _read_dicom(folders[1][line][0], size, wanted)
            own = _by_picture(table["slice"][table["id"] == patient], labels, files)
        except InputError as error:
            problems.add(f"Patient {patient!r}: {error}")
        else:
            yield Stack(patient, stack, slices, pair(stack, slices, others, top_first), own)
    problems.raise_any()


def _read_dicom(path: Path, size: int, wanted: Wanted) -> tuple[np.ndarray, list[np.ndarray]]:
    """The wanted slices, and the first volume of each series beside them, such as b = 0."""
    with ScanReader() as reader:
        try:
            scan, others = reader.read(path, wanted), []
        except Unusable as error:
            raise InputError(f"the scan {error}") from None
        for series in reader.export(path).series(scan.visit - 1) if path.is_dir() else ():
            with suppress(Unusable):
                other = Wanted(modality="mri", series=series.number, volume=0, visit=wanted.visit)
                others.append(axial_slices(reader.read(path, other).image, size))
    return axial_slices(scan.image, size), others


def _by_picture(names: pd.Series, labels: pd.Series, files: list[Path]) -> np.ndarray:
    """A label names its picture by the file's name, or else by its place, counting from 1."""
    by_name = {key(name): i for i, file in enumerate(files) for name in (file.name, file.stem)}
    # Files called 1, 2, 4 keep those numbers. Counting them would shift every label after a gap.
    are_numbered = any(isinstance(name, float) for name in by_name)
    by_place = {} if are_numbered else {key(i + 1): i for i in range(len(files))}
    places = names.map(key).map(by_place | by_name)
    if by_place and names.map(key).isin(list(by_place)).any() and len(names) != len(files):
        raise InputError(
            f"{len(names)} labels are numbered for {len(files)} pictures, so they cannot be told "
            "apart. Name each picture's file in the column `slice`."
        )
    if len(twice := places.index[places.notna() & places.duplicated()]):
        raise InputError(f"line {listing(twice)} of the labels names a picture a second time.")
    if places.isna().any() and places.count() < len(files):
        raise InputError(
            f"line {listing(places.index[places.isna()])} of the labels names no picture, while a "
            "picture has no label. Name each picture's file in the column `slice`."
        )
    return (
        labels[places.dropna().index]
        .set_axis(places.dropna())
        .reindex(range(len(files)))
        .to_numpy()
    )
