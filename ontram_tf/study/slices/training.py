"""The slice network on both forms of the same slices, with the same folds and seeds."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.data.resize import resize, standardise
from ontram_tf.data.store import Volumes
from ontram_tf.errors import InputError
from ontram_tf.files import atomic
from ontram_tf.stats.folds import drawn_folds
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.scoring import fold_scores
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.plan import Plan, plan_study
from ontram_tf.study.sections import MAIN
from ontram_tf.study.slices.transfer import Stack

FORMS = ("JPG", "DICOM")
METRICS = ("nll", "accuracy", "sensitivity", "specificity", "auc")
_IN_PLANE = {"zoom": (0.95, 1.05), "rotation": (0, 0, 5), "shift": (0.04, 0.04, 0), "blur": 0}


def store_slices(stack: Stack, size: int, store: Path) -> list[dict[str, Any]]:
    """Save the paired, labelled slices in both forms, and return a row for each.

    A stack is standardised as a whole, so that the pictures keep their jumps in brightness.
    """
    kept = stack.pairing.is_paired & ~np.isnan(stack.labels)
    if not kept.any():
        return []
    stacks = stack.pictures[kept], stack.slices[stack.pairing.nearest[kept]]
    forms = (standardise(resize(each, (len(each), size, size))) for each in stacks)
    return [
        {"patient": stack.patient, "id": f"{stack.patient}/{picture + 1}", "label": int(label)}
        | {form: _save(plane, store) for form, plane in zip(FORMS, planes, strict=True)}
        for picture, label, *planes in zip(
            np.flatnonzero(kept), stack.labels[kept], *forms, strict=True
        )
    ]


def plan_forms(
    slices: pd.DataFrame, size: int, training: Mapping[str, Any], folder: Path
) -> dict[str, tuple[Plan, Fitter]]:
    """`slices` has the rows of `store_slices`."""
    if slices.empty or slices["label"].nunique() < 2:
        raise InputError("The paired slices need both labels, 0 and 1.")
    settings = {
        "table": "",
        "id": "id",
        "members": 1,
        "outcome": {"column": "label", "levels": [0, 1]},
        "images": {"path": "{id}"},
        "training": {"network": "slice", "augmentation": _IN_PLANE, **training},
    }
    study, labels = Study.parse(settings, "The validation"), slices["label"].to_numpy()
    cohort = Cohort(
        ids=slices["id"].tolist(),
        predictors=pd.DataFrame(index=slices.index),
        levels=[0, 1],
        outcomes=Outcomes.exactly(labels, np.ones(len(slices)), 2),
        cut=0,
        folds=drawn_folds(labels, slices["patient"].factorize()[0], 5, study.seed),
        exclusions=pd.DataFrame(),
    )
    plans = {}
    for form in FORMS:
        files = tuple(slices[form])
        volumes = {MAIN: Volumes(files, tuple(file.stem for file in files), (size, size, 1))}
        plans[form] = plan_study(study, cohort, volumes), Fitter(cohort, volumes, folder)
    return plans


def scores_by_fold(plans: Mapping[str, tuple[Plan, Fitter]]) -> pd.DataFrame:
    """No intervals: a patient's slices are not independent."""
    predictions = pd.concat(
        fitter.cohort.predictions(form, fitter.out_of_fold(plan.by_fold["CIb"], "probabilities")[0])
        for form, (plan, fitter) in plans.items()
    )
    scores = fold_scores(predictions, ["0", "1"], cut=0)
    return scores[scores["metric"].isin(METRICS)]


def _save(plane: np.ndarray, store: Path) -> Path:
    volume = plane.T[:, :, None]  # The flip mirrors the first axis.
    file = store / f"{hashlib.sha256(volume.tobytes()).hexdigest()[:32]}.npy"
    if not file.exists():
        with atomic(file) as partial:
            np.save(partial, volume)
    return file
