"""From the records of finished fits to the result tables."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ontram_tf.errors import warn
from ontram_tf.stats.coefficients import effect_rows
from ontram_tf.study.definition import Study
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.plan import Fit, Plan

_FIT_COLUMNS = ["model", "fold", "member"]


def result_tables(study: Study, plan: Plan, fitter: Fitter) -> dict[str, pd.DataFrame]:
    cohort = fitter.cohort
    by_member = _stacked(plan, fitter, "coefficients")[[*_FIT_COLUMNS, "term", "estimate"]]
    coefficients = [_coefficients(model, plan, fitter, by_member) for model in study.models]
    as_fitted = [
        pd.Series(cohort.ids, name="id"),
        pd.Series(cohort.outcome, name=study.outcome.column),
        *([pd.Series(cohort.weights, name=study.weights)] if study.weights else []),
        fitter.filled(plan.imputer),
    ]
    tables = {
        "predictions": pd.concat(out_of_fold(m, fits, fitter) for m, fits in plan.by_fold.items()),
        "coefficients": pd.concat(coefficients),
        "coefficients_by_member": by_member,
        "history": _stacked(plan, fitter, "history"),
        "members": _stacked(plan, fitter, "training"),
        "analysis_table": pd.concat(as_fitted, axis=1),
        "folds": pd.DataFrame({"id": cohort.ids, "fold": cohort.folds}),
        "exclusions": cohort.exclusions,
    }
    if plan.peers:
        tables["polr_comparison"] = pd.concat(_comparison(m, plan, fitter) for m in plan.peers)
    return tables


def repeat_warnings(plan: Plan, fitter: Fitter) -> None:
    """Raise each warning of the fits once, with where it arose."""
    places: dict[str, list[Fit]] = defaultdict(list)
    for fit in plan.fits():
        for message in fitter.record(fit)["warnings"]:
            places[message].append(fit)
    for message, fits in places.items():
        names = fitter.cohort.folds.categories
        folds = ("all patients" if f.fold is None else f"fold {names[f.fold]}" for f in fits)
        kinds = ", ".join(dict.fromkeys(fit.kind for fit in fits))
        warn(f"{message} ({kinds}; {', '.join(dict.fromkeys(folds))})")


def out_of_fold(model: str, fits: list[Fit], fitter: Fitter) -> pd.DataFrame:
    cohort = fitter.cohort
    probabilities = np.empty((len(cohort.ids), len(cohort.levels)))
    for fold in range(len(cohort.folds.categories)):
        members = [fitter.record(fit)["probabilities"] for fit in fits if fit.fold == fold]
        probabilities[cohort.folds.codes == fold] = np.mean(members, axis=0)
    return cohort.predictions(model, probabilities)


def _stacked(plan: Plan, fitter: Fitter, part: str) -> pd.DataFrame:
    """One part of every cross-validated fit's record, under the fit's model, fold and member."""
    tables = [
        pd.DataFrame(fitter.record(fit)[part]).assign(
            model=model, fold=fitter.cohort.folds.categories[fit.fold], member=fit.member
        )
        for model, fits in plan.by_fold.items()
        for fit in fits
    ]
    table = pd.concat([each for each in tables if len(each)] or tables)
    return table[[*_FIT_COLUMNS, *table.columns.drop(_FIT_COLUMNS)]]


def _coefficients(model: str, plan: Plan, fitter: Fitter, by_member: pd.DataFrame) -> pd.DataFrame:
    if fit := plan.on_everybody.get(model):
        table = pd.DataFrame(fitter.record(fit)["coefficients"])
        if fitter.cohort.predictors[list(fit.predictors)].isna().any(axis=None):
            table["method"] += "; gaps imputed once"
    else:
        own = by_member[by_member["model"] == model]
        means = own.groupby("term", sort=False)["estimate"].mean()
        table = effect_rows(means, "mean of folds and members; no interval")
    table.insert(0, "model", model)
    return table


def _comparison(model: str, plan: Plan, fitter: Fitter) -> pd.DataFrame:
    ours = fitter.record(plan.on_everybody[model])["coefficients"]
    table = pd.DataFrame({"model": model, "term": ours["term"], "ontram": ours["estimate"]})
    table["statsmodels"] = table["term"].map(fitter.record(plan.peers[model])["estimates"])
    return table.assign(difference=table["ontram"] - table["statsmodels"])
