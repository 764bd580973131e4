"""Reading tables and scans, at the usual size and at ten times that."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import dcm2niix
import nibabel as nib
import numpy as np
import pandas as pd
import pyreadstat
from measuring import Peers, Row, once, ontram, output, seconds, time_and_memory

from ontram_tf import read_scan, workflow
from ontram_tf.data.tables import read_table


def measure(peers: Peers) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from _tables(pd.read_csv(peers.data / "tables/ist.csv"), Path(scratch))
        yield from _dicom(peers.data, Path(scratch))
        for n in (500, 5000):
            yield from _cohort(n, Path(mkdtemp(dir=scratch)))


def _tables(ist: pd.DataFrame, scratch: Path) -> Iterator[Row]:
    ist.to_csv(scratch / "ist.csv")
    ist.to_excel(scratch / "ist.xlsx")
    ist.to_parquet(scratch / "ist.parquet")
    pyreadstat.write_sav(ist, scratch / "ist.sav")
    pd.concat([ist] * 10).to_csv(scratch / "ist, ten times.csv")
    for file in sorted(scratch.iterdir()):
        yield f"read {file.name}", seconds(partial(read_table, file), 2, warm_up=0), "s"
    yield "pandas.read_excel ist.xlsx", once(lambda: pd.read_excel(scratch / "ist.xlsx")), "s"


def _dicom(data: Path, scratch: Path) -> Iterator[Row]:
    def convert(folder: Path) -> None:
        output(dcm2niix.bin, "-o", mkdtemp(dir=scratch), folder)

    for name in ("philips-dwi", "siemens-enhanced"):
        yield f"read_scan, {name}", seconds(partial(read_scan, data / "dicom" / name)), "s"
        yield f"dcm2niix alone, {name}", seconds(partial(convert, data / "dicom" / name)), "s"
    study = workflow.synthesise(scratch / "cohort", 40, (128, 128, 30))
    for attempt in ("first", "second"):
        yield (
            f"ontram prepare, 40 scans, {attempt} time",
            once(lambda: ontram("prepare", study)),
            "s",
        )


def _cohort(n: int, folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    table = {"id": range(n), "age": rng.normal(70, 10, n), "mrs": rng.integers(7, size=n)}
    pd.DataFrame(table).to_csv(folder / "table.csv")
    for patient in range(n):
        volume = rng.integers(1000, size=(32, 32, 16), dtype="int16")
        nib.save(nib.Nifti1Image(volume, np.eye(4)), folder / f"{patient}.nii")
    study = workflow.init(folder / "table.csv", images=folder / "{id}.nii").file
    study.write_text(study.read_text().replace("# shape = [128, 128, 30]", "shape = [32, 32, 16]"))
    duration, peak = time_and_memory("prepare", study)
    yield f"ontram prepare, {n} patients at 32x32x16", duration, f"s ({peak:.2f} GB)"
