"""Everything else: DICOM import, imputation, the bootstrap, and the report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import dcm2niix
import numpy as np
import pandas as pd
from measuring import Peers, Row, ontram, output, probe, seconds
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from ontram_tf import MissForest, read_scan, workflow
from ontram_tf.report.page import write_report
from ontram_tf.stats.intervals import RESAMPLES, score_tables
from ontram_tf.stats.scores import Predictions

once = partial(seconds, repeats=1, warm_up=0)


def measure(peers: Peers) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from _dicom(peers.data, Path(scratch))
        yield from _imputation(peers, Path(scratch))
        for n in (500, 20_000):
            yield from _scoring(n, Path(scratch))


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


def _imputation(peers: Peers, scratch: Path) -> Iterator[Row]:
    ist = pd.read_csv(peers.data / "tables/ist.csv").drop(columns=["HOSPNUM", "COUNTRY", "OCCODE"])
    for n in (500, 4000, len(ist)):
        rows = ist.sample(n, random_state=0)
        imputer = MissForest(cover=(), random_state=0)
        yield f"MissForest, {n} rows of IST", once(partial(imputer.fit_transform, rows)), "s"
        if n < len(ist):
            rows.to_csv(file := scratch / "rows.csv", index=False)
            theirs = probe("probe.R", "missForest", file, program=peers.rscript)
            yield f"R missForest, {n} rows of IST", theirs, "s"


def _scoring(n: int, scratch: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    y, p = rng.integers(7, size=n), rng.dirichlet(np.ones(7), n)
    ours = once(lambda: score_tables({"model": Predictions(y, p, 2)}, np.ones(n)))
    yield f"8 scores with intervals, {n} patients", ours, "s"
    options = {"paired": True, "n_resamples": RESAMPLES, "method": "percentile", "batch": 100}
    theirs = once(lambda: bootstrap((y > 2, p[:, 3:].sum(axis=1)), roc_auc_score, **options))
    yield f"AUC alone by SciPy and scikit-learn, {n} patients", theirs, "s"

    file, out = scratch / f"{n}.csv", scratch / str(n)
    pd.DataFrame(p).add_prefix("p_").assign(observed=y).to_csv(file)
    yield (
        f"ontram evaluate, {n} patients",
        once(lambda: ontram("evaluate", file, "--out", out)),
        "s",
    )
    yield f"its figures and page, {n} patients", once(lambda: write_report(out)), "s"
