"""What must hold of a cohort before any model is trained on it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ontram_tf.data.matching import plain_id
from ontram_tf.data.store import Stored
from ontram_tf.errors import InputError, Problems, listing, warn
from ontram_tf.limits import check_limit
from ontram_tf.settings import Formula
from ontram_tf.stats.design import CONSTANT, Design
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study
from ontram_tf.study.derived import Derived
from ontram_tf.study.roster import Roster

_FEWEST_PER_PARAMETER = 10


def check_cohort(study: Study, cohort: Cohort) -> None:
    for fold, name in enumerate(cohort.folds.categories):
        test, validation = cohort.roles(fold)
        if (training := cohort.outcomes[~test & ~validation]).counts.astype(bool).sum() < 2:
            raise InputError(
                f"The outcome {study.outcome.column!r} takes a single value in the training rows "
                f"of fold {name}. It needs more patients at other levels."
            )
        training.among_seen()
    if constant := [name for name, column in cohort.predictors.items() if column.nunique() < 2]:
        raise InputError(
            f"Predictor {listing(constant)} is constant, so it has no effect. Remove it."
        )
    terms = sum(len(levels) - 1 if levels else 1 for levels in cohort.coding.values())
    check_limit("The study", terms=terms, cells=terms * len(cohort.ids))
    if study.treatment and (gaps := cohort.predictors[study.treatment].isna().sum()):
        raise InputError(f"The treatment {study.treatment!r} is unknown for {gaps} patients.")
    if factors := [name for name in study.units if cohort.coding.get(name)]:
        raise InputError(f"{listing(factors)} is a factor, so it takes no entry under [units].")
    if cohort.targets and len(cohort.folds.categories) < 4:
        raise InputError("A biomarker is nested inside the folds, which takes at least four.")
    for name, labels in cohort.targets.items():
        if np.count_nonzero(np.bincount(labels[labels >= 0]) >= 4) < 2:
            raise InputError(f"The biomarker {name!r} needs more patients at two of its levels.")
    scored = Derived(study.clinical).beside(cohort.predictors, study.derived)
    sizes = [_parameters(study, model, scored, cohort) for model in study.models]
    if (size := cohort.outcomes.effective_size) < _FEWEST_PER_PARAMETER * max(sizes):
        what = "events" if len(cohort.levels) == 2 else "patients' worth of information"
        warn(
            f"There are {size:.0f} {what} for {max(sizes)} parameters, fewer than "
            f"{_FEWEST_PER_PARAMETER} each. Expect overfitting, and effects that are too large."
        )


def _parameters(study: Study, model: str, frame: pd.DataFrame, cohort: Cohort) -> int:
    """The number of a model's slopes, once they are known to be estimable."""
    names, formula = study.predictors_of(model), study.formula_of(model)
    if len(cohort.levels) > 2 and study.terms(model) == "LR":
        raise InputError(f"The model {model!r} needs two levels. Set `cut` under [outcome].")
    if not (known := [name for name in names if name in frame]):
        return len(names)
    design = _estimable(frame[known], formula.among(known), cohort.weights)
    by_cut = design.of(formula.nonproportional).sum() * (len(cohort.levels) - 2)
    return len(design.terms) + by_cut + len(names) - len(known)


def _estimable(frame: pd.DataFrame, formula: Formula, weights: np.ndarray) -> Design:
    """Imputed values must not hide that a column repeats others, so the complete rows judge."""
    complete = frame.notna().all(axis=1).to_numpy()
    filled = frame.ffill().bfill()
    design = Design.learn(filled, weights, formula.splines, formula.interactions)
    if not design.aliased and complete.mean() > 0.5:
        design = Design.learn(filled, weights * complete, design.knots, design.interactions)
        by_chance = np.array(design.terms)[design.unanchored]
        repeats = {
            t: why for t, why in design.aliased.items() if why != CONSTANT and t not in by_chance
        }
        design = replace(design, aliased=repeats)
    if design.aliased:
        raise InputError(
            f"No effect can be estimated where {design.why_aliased}. Remove the predictor."
        )
    return design


def check_scans(stored: Stored, modality: str) -> None:
    """One scan under two IDs could be trained on and tested on."""
    shared = [same for same in stored.owners().values() if len(same) > 1]
    if shared and modality == "mask":  # Two tiny lesions can be alike by chance.
        warn(f"{sum(map(len, shared))} patients share a mask. The quality sheet shows which.")
    elif shared:
        groups = listing((" = ".join(same) for same in shared), 30)
        raise InputError(f"These patients have the same scan: {groups}. Check the export.")
    if count := sum(bool(facts.doubts) for facts in stored.facts.values()):
        warn(f"{count} scans are doubtfully registered or cut off. The quality sheet shows which.")
    if count := sum(facts.visits > 1 for facts in stored.facts.values()):
        warn(f"{count} of the folders hold several visits. `visit` says which is taken.")


def check_apart(
    own: Roster,
    external: Roster,
    own_scans: Mapping[str, Stored],
    external_scans: Mapping[str, Stored],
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
    for source in own_scans.keys() & external_scans.keys():
        ours, others = own_scans[source].owners(), external_scans[source].owners()
        pairs = [f"{others[scan][0]} = {ours[scan][0]}" for scan in others if scan in ours]
        # Two tiny lesions can be alike by chance, but a cohort with many such pairs overlaps.
        if study.sources[source].modality == "mask" and 0 < len(pairs) <= 0.02 * len(others):
            warn(f"{len(pairs)} external patients have the mask of a training patient.")
        elif pairs:
            problems.add(
                f"External patients have the scan of a training patient: {listing(pairs)}."
            )
    problems.raise_any()
