"""Which of three faults in the thesis's code harms CIb-LSx: every combination of them on SOOP.

The faults are no options of ontram-tf, so this script puts them back for its own fits.
"""

from contextlib import ExitStack
from itertools import compress, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from ontram_tf import ONTRAM, cli, load, scripts, workflow
from ontram_tf.csv_files import read_csv, write_csv
from ontram_tf.errors import collected_warnings
from ontram_tf.study.preparation import Patients

FAULTS = ("raw start", "oversampling", "no training mode")
STUDY = {"images": {"shape": [8, 10, 8]}}  # Coarse, as it takes sixty networks.
# The thesis's rates, with early stopping in place of its 250 and 200 epochs.
CIB = {"learning_rate": 1e-4, "epochs": 40}
CIB_LSX = {"learning_rate": 5e-5, "shift_learning_rate": 5e-5, "epochs": 40}


def raw_start(offset: float) -> Any:
    """CIb's cutpoints as they are, less the uncentred x'beta, whose mean is `offset`."""

    def start(engine: Any, parent: Any, _validation: Any) -> str:
        for name in ("thesis", "intercept"):
            engine.model.get_layer(name).set_weights(parent.get_layer(name).get_weights())
        head = engine.model.get_layer("intercept")
        head.bias.assign_sub(np.eye(len(head.bias.numpy()))[0] * offset / head.scale)
        return "raw"

    return patch("ontram_tf.nn.members._mix_in", start)


def no_training_mode() -> Any:
    from ontram_tf.nn.backend import graph

    def gradients(self: Any, variables: Any, x: Any, y: Any, w: Any) -> Any:
        return graph.value_and_gradients(lambda: self._loss(y, self.model(x), w), variables)

    return patch("ontram_tf.nn.engine.Engine._gradients", gradients)


def tested(patients: Patients, fold: int, faults: list[str], out: Path) -> np.ndarray:
    """The probabilities of one fold's patients. CIb is shared by the two kinds of start."""
    cohort, volumes = patients.cohort, patients.volumes[""]
    (test, validation), x, y = cohort.roles(fold), cohort.predictors, cohort.labels
    training = ~test & ~validation
    polr = ONTRAM(levels=cohort.levels).fit(x[training], y[training])
    if faults == ["POLR"]:
        return polr.predict_proba(x[test])
    # Weights give each class the same expected share of a step as oversampling does.
    rare = training.sum() / len(cohort.levels) / np.bincount(y[training])[y]
    weights = np.where(training & ("oversampling" in faults), rare, 1.0) * ~test
    data: Any = {"images": volumes, "sample_weight": weights, "validation": validation}
    shared: Any = {"levels": cohort.levels, "random_state": fold}
    file = out / f"CIb {fold} {[fault for fault in faults if fault != 'raw start']}.ontram"
    if not file.exists():
        ONTRAM("CIb", **shared | CIB).fit(None, y, **data).save(file)
    slopes = polr.summary().set_index("term")["estimate"][polr.design_.terms]
    with ExitStack() as stack:
        if "raw start" in faults:
            stack.enter_context(raw_start(slopes @ polr.design_.means))
        model = ONTRAM("CIb-LSx", **shared | CIB_LSX).fit(x, y, warm_start=load(file), **data)
    return model.predict_proba(x[test], images=volumes.take(test))


def main(cohort: scripts.Cohort) -> None:
    """Write COHORT/ablation. Run again, it resumes."""
    from ontram_tf.nn.engine import _engine

    study = scripts.study_file(cohort)
    patients, out = workflow.prepare(study, changes=[STUDY]).patients, study.with_name("ablation")
    own, files = patients.cohort, []
    for faults in (["POLR"], *(list(compress(FAULTS, on)) for on in product((0, 1), repeat=3))):
        files.append(file := out / "fits" / f"{' + '.join(faults) or 'no fault'}.csv")
        if file.exists():
            continue
        probabilities = np.empty((len(own.ids), len(own.levels)))
        with ExitStack() as stack, collected_warnings():
            _engine.cache_clear()  # A compiled step keeps the mode that it was traced in.
            if "no training mode" in faults:
                stack.enter_context(no_training_mode())
            for fold in range(len(own.folds.categories)):
                probabilities[own.folds.codes == fold] = tested(patients, fold, faults, file.parent)
        write_csv(file, own.predictions(file.stem, probabilities))
        print(f"Done: {file.stem}", flush=True)
    write_csv(out / "all.csv", pd.concat(map(read_csv, files)))
    cli.show(workflow.evaluate(out / "all.csv", out / "scores"))


if __name__ == "__main__":
    cli.run_script(main)
