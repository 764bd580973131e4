"""Everything else: imputation, the bootstrap, the report, and new patients."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measuring import Peers, Row, once, ontram, probe
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from ontram_tf import MissForest, workflow
from ontram_tf.data.registry import MRS_LEVELS, PREDICTORS
from ontram_tf.data.synthetic.patients import draw_patients, with_gaps
from ontram_tf.report.page import write_report
from ontram_tf.stats.intervals import RESAMPLES, score_tables
from ontram_tf.stats.scores import Predictions


def measure(peers: Peers) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        yield from _prediction(Path(scratch))
        yield from _imputation(peers, Path(scratch))
        for n in (500, 20_000):
            yield from _scoring(n, Path(scratch))


def _prediction(scratch: Path) -> Iterator[Row]:
    table = with_gaps(draw_patients(20_000, rng := np.random.default_rng(0)), rng)
    table[:500].to_csv(scratch / "table.csv")
    outcome = {"column": "mrs", "levels": MRS_LEVELS}
    settings = {"table": "table.csv", "predictors": PREDICTORS, "models": ["POLR"]}
    folder = workflow.run(
        workflow.declare_study(scratch, settings | {"outcome": outcome})
    ).report.parent
    for n in (1, len(table)):
        table[:n].to_csv(new := scratch / "new.csv")
        command = partial(ontram, "predict", folder, "--table", new, "--out", scratch / "p.csv")
        yield f"ontram predict, POLR with gaps, {n} patients", once(command), "s"


def _imputation(peers: Peers, scratch: Path) -> Iterator[Row]:
    ist = pd.read_csv(peers.data / "tables/ist.csv").drop(columns=["HOSPNUM", "COUNTRY", "OCCODE"])
    for n in (500, 2000, len(ist)):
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
