"""What must hold of a cohort before any model is trained on it."""

from collections import defaultdict

import numpy as np

from ontram_tf.data.store import Volumes
from ontram_tf.errors import InputError, listing, warn
from ontram_tf.stats.design import Design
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
    for names in dict.fromkeys(map(study.predictors_of, study.models)):
        # Gaps must not hide that two columns are the same, so each gets one of its own values.
        frame = cohort.predictors[list(names)].ffill().bfill()
        if names and (aliased := Design.learn(frame, cohort.weights).why_aliased):
            raise InputError(f"No effect can be estimated where {aliased}. Remove the predictor.")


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
