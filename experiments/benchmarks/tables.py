"""Table models: the exact fit on IST, a whole study, and the command's start."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
from measuring import Peers, Row, ontram, probe, seconds
from statsmodels.miscmodels.ordinal_model import OrderedModel

from ontram_tf import ONTRAM, workflow
from ontram_tf.data.registry import MRS_LEVELS, PREDICTORS
from ontram_tf.data.synthetic.patients import draw_patients, with_gaps


def measure(peers: Peers) -> Iterator[Row]:
    file = peers.data / "tables/ist.csv"
    ist = pd.read_csv(file).query("OCCODE in [1, 2, 3, 4]")
    x, y = ist[["AGE", "SEX", "RSBP", "RDELAY", "RCONSC", "RXASP"]], 4 - ist["OCCODE"]
    coded = pd.get_dummies(x, drop_first=True).to_numpy(float)
    coded = (coded - coded.mean(axis=0)) / coded.std(axis=0)

    def statsmodels() -> np.ndarray:
        return OrderedModel(y.to_numpy(), coded, distr="logit").fit(method="bfgs", disp=False).bse

    ours = seconds(lambda: ONTRAM().fit(x, y).summary(), repeats=15)
    yield "IST with standard errors: ours", 1000 * ours, "ms"
    clm = probe("probe.R", "clm", file, program=peers.rscript)
    for name, theirs in {"statsmodels": seconds(statsmodels), "R clm": clm}.items():
        yield f"IST with standard errors: {name}", 1000 * theirs, f"ms ({theirs / ours:.1f} x)"

    with TemporaryDirectory() as scratch:
        rng = np.random.default_rng(0)
        table = with_gaps(draw_patients(500, rng), rng)
        table.fillna({"mrs": 0}).to_csv(Path(scratch, "table.csv"))
        outcome = {"column": "mrs", "levels": MRS_LEVELS}
        settings = {"table": "table.csv", "predictors": PREDICTORS, "outcome": outcome}
        study = workflow.declare_study(scratch, settings)
        whole = seconds(lambda: ontram("run", study, "--out", mkdtemp(dir=scratch)), 3, warm_up=0)
    yield "ontram run: POLR and SI-LSx, 5x5, 500 patients, 10 columns with gaps", whole, "s"
    yield "ontram --help", seconds(lambda: ontram("--help")), "s"
