"""The models that a finished study offers for other patients."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.csv_files import read_text_cells
from ontram_tf.data.imputation import MissForest
from ontram_tf.errors import listing, warn
from ontram_tf.estimator import load
from ontram_tf.results import read_description
from ontram_tf.study.fitting import fit_imputer
from ontram_tf.study.preparation import Patients


def predict_patients(folder: Path, patients: Patients) -> pd.DataFrame:
    """A table like predictions.csv, from the models in the result `folder`."""
    description, cohort = read_description(folder), patients.cohort
    final, frame = description["final"], cohort.predictors
    training, weights = _training_table(folder, description)
    _warn_outside(frame, training)
    if with_gaps := frame.columns[frame.isna().any()].tolist():
        if final["imputer"]:
            imputer = MissForest.load(_inside(folder, final["imputer"]))
        else:  # The study's own table was complete, so it never needed one.
            imputer = fit_imputer(training, weights, with_gaps, description["settings"]["seed"])
        frame = imputer.transform(frame)

    def ensemble(files: Iterable[str]) -> np.ndarray:
        members = (load(_inside(folder, name)) for name in files)
        return np.mean([m.predict_proba(frame, images=patients.volumes) for m in members], axis=0)

    models = patients.roster.study.models
    return pd.concat(cohort.predictions(name, ensemble(final["models"][name])) for name in models)


def _inside(folder: Path, name: str) -> Path:
    return folder / "models" / Path(name).name


def _training_table(folder: Path, description: dict[str, Any]) -> tuple[pd.DataFrame, np.ndarray]:
    """The predictors and frequencies of analysis_table.csv, which follow its ID and outcome."""
    cells = read_text_cells(folder / "analysis_table.csv")
    coding, has_weights = (
        description["final"]["fitted"]["coding"],
        description["settings"]["weights"],
    )
    frame = cells.iloc[:, 3 if has_weights else 2 :].set_axis(list(coding), axis=1)
    dtypes = {
        name: pd.CategoricalDtype(levels) if levels else float for name, levels in coding.items()
    }
    weights = cells.iloc[:, 2].to_numpy(float) if has_weights else np.ones(len(cells))
    return frame.astype(dtypes), weights


def _warn_outside(frame: pd.DataFrame, training: pd.DataFrame) -> None:
    for name, column in frame.select_dtypes("number").items():
        if count := (~column.dropna().between(training[name].min(), training[name].max())).sum():
            warn(
                f"Predictor {listing([name])} lies outside the study's range in {count} of "
                f"{len(frame)} patients. Check its unit and its codes."
            )
