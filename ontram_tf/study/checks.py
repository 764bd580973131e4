"""What must hold of a cohort before any model is trained on it."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ontram_tf.data.store import Volumes
from ontram_tf.errors import InputError, listing, warn
from ontram_tf.stats.design import CONSTANT, Design
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study


def check_cohort(study: Study, cohort: Cohort) -> None:
    for fold, name in enumerate(cohort.folds.categories):
        test, validation = cohort.roles(fold)
        if len(np.unique(cohort.labels[~test & ~validation])) < 2:
            raise InputError(
                f"The outcome {study.outcome.column!r} takes a single value in the training rows "
                f"of fold {name}. It needs more patients at other levels."
            )
    for name, column in cohort.predictors.items():
        if column.nunique() < 2:
            raise InputError(f"Predictor {name!r} is constant, so it has no effect. Remove it.")
    for names in filter(None, dict.fromkeys(map(study.predictors_of, study.models))):
        _check_estimable(cohort.predictors[list(names)], cohort.weights)
    if len(with_gaps := cohort.predictors.columns[cohort.predictors.isna().any()]):
        warn(
            f"Gaps in {listing(with_gaps)} are imputed once. The odds ratios' intervals leave out "
            "that uncertainty."
        )


def _check_estimable(frame: pd.DataFrame, weights: np.ndarray) -> None:
    """Imputed values must not hide that a column repeats others, so the complete rows judge."""
    complete = frame.notna().all(axis=1).to_numpy()
    filled = frame.ffill().bfill()
    design = Design.learn(filled, weights)
    if not design.aliased and complete.mean() > 0.5:
        design = Design.learn(filled, weights * complete)
        repeats = {term: why for term, why in design.aliased.items() if why != CONSTANT}
        design = replace(design, aliased=repeats)
    if design.aliased:
        raise InputError(
            f"No effect can be estimated where {design.why_aliased}. Remove the predictor."
        )


def check_distinct(cohort: Cohort, volumes: Volumes, modality: str) -> None:
    """One scan under two IDs could be trained on and tested on."""
    owners = defaultdict(list)
    for position, digest in enumerate(volumes.digests):
        owners[digest].append(position)
    shared = [same for same in owners.values() if len(same) > 1 and volumes[same[0]].any()]
    if shared and modality == "mask":  # Two tiny lesions can be alike by chance.
        warn(f"{sum(map(len, shared))} patients share a mask. `ontram prepare` shows which.")
    elif shared:
        groups = listing(" = ".join(cohort.ids[i] for i in same) for same in shared)
        raise InputError(f"These patients have the same scan: {groups}. Check the export.")
