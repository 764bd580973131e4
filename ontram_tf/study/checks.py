"""What must hold of a cohort before any model is trained on it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ontram_tf.data.matching import plain_id
from ontram_tf.data.store import Stored
from ontram_tf.errors import InputError, Problems, listing, warn
from ontram_tf.limits import check_limit
from ontram_tf.stats.design import CONSTANT, Design
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study
from ontram_tf.study.roster import Roster


def check_cohort(study: Study, cohort: Cohort) -> None:
    for fold, name in enumerate(cohort.folds.categories):
        test, validation = cohort.roles(fold)
        if len(np.unique(cohort.labels[~test & ~validation])) < 2:
            raise InputError(
                f"The outcome {study.outcome.column!r} takes a single value in the training rows "
                f"of fold {name}. It needs more patients at other levels."
            )
    if constant := [name for name, column in cohort.predictors.items() if column.nunique() < 2]:
        raise InputError(
            f"Predictor {listing(constant)} is constant, so it has no effect. Remove it."
        )
    terms = sum(len(levels) - 1 if levels else 1 for levels in cohort.coding.values())
    check_limit("The study", terms=terms, cells=terms * len(cohort.ids))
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


def check_scans(stored: Stored, modality: str) -> None:
    """One scan under two IDs could be trained on and tested on."""
    shared = [same for same in stored.owners().values() if len(same) > 1]
    if shared and modality == "mask":  # Two tiny lesions can be alike by chance.
        warn(f"{sum(map(len, shared))} patients share a mask. The quality sheet shows which.")
    elif shared:
        groups = listing((" = ".join(same) for same in shared), 30)
        raise InputError(f"These patients have the same scan: {groups}. Check the export.")
    if count := sum(facts.visits > 1 for facts in stored.facts.values()):
        warn(f"{count} of the folders hold several visits. `visit` says which is taken.")


def check_apart(
    own: Roster, external: Roster, own_scans: Stored | None, external_scans: Stored | None
) -> None:
    """No patient of an external cohort may have been trained on."""
    study, problems = own.study, Problems()
    if own.table.path.samefile(external.table.path) and study.sheet == external.study.sheet:
        both = external.ids[external.rows.intersection(own.rows)]
    else:
        theirs, trained = external.ids[external.rows], set(own.ids[own.rows].map(plain_id))
        share_ids = study.id and external.study.id and not study.external.get("own_ids")
        both = theirs[theirs.map(plain_id).isin(trained if share_ids else ())]
    if len(both):
        problems.add(
            f"The external patients {listing(both)} are in the study's own cohort too. Leave them "
            "out, or set `own_ids = true` under [external] if it numbers its patients itself."
        )
    if own_scans and external_scans:
        ours, others = own_scans.owners(), external_scans.owners()
        pairs = [f"{others[scan][0]} = {ours[scan][0]}" for scan in others if scan in ours]
        if pairs:
            problems.add(
                f"External patients have the scan of a training patient: {listing(pairs)}."
            )
    problems.raise_any()
