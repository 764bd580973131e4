"""From the records of finished fits to the result tables."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ontram_tf.errors import warn
from ontram_tf.stats.coefficients import effect_rows
from ontram_tf.stats.intervals import score_tables
from ontram_tf.stats.likelihood import average
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.scores import Predictions
from ontram_tf.study.definition import Study
from ontram_tf.study.derived import biomarker_value
from ontram_tf.study.fit import Fit
from ontram_tf.study.fitting import Fitter
from ontram_tf.study.plan import Plan

_FIT_COLUMNS = ["model", "fold", "member"]
_EFFECT_COLUMNS = [
    *("model", "analysis", "predictor", "term", "contrast", "n", "effect_name"),
    *("effect", "effect_low", "effect_high", "p_value", "estimate", "std_error", "method"),
]


def result_tables(study: Study, plan: Plan, fitter: Fitter) -> dict[str, pd.DataFrame]:
    cohort, link = fitter.cohort, LINKS[study.link]
    by_member = _stacked(plan, fitter, "coefficients")[[*_FIT_COLUMNS, "term", "estimate", "share"]]
    members = {
        name: fitter.out_of_fold(fits, "probabilities") for name, fits in plan.by_fold.items()
    }
    tables = {
        "predictions": pd.concat(
            cohort.predictions(model, average(own, study.ensemble_of(model), link))
            for model, own in members.items()
        ),
        "coefficients": pd.concat(
            _coefficients(study, model, plan, fitter, by_member) for model in study.models
        ),
        "coefficients_by_member": by_member,
        "history": _stacked(plan, fitter, "history"),
        "members": _stacked(plan, fitter, "training"),
        "analysis_table": _as_fitted(study, plan, fitter),
        "folds": pd.DataFrame({"id": cohort.ids, "fold": cohort.folds}),
        "exclusions": cohort.exclusions,
    }
    if plan.peers:
        tables["polr_comparison"] = pd.concat(_comparison(m, plan, fitter) for m in plan.peers)
    if plan.effects:
        tables["effects"] = _of_refits(plan, fitter, "effects")[_EFFECT_COLUMNS]
        tables["diagnostics"] = _of_refits(plan, fitter, "diagnostics")
    if plan.biomarkers:
        tables["biomarkers"] = pd.concat(
            _biomarker(n, f, fitter) for n, f in plan.biomarkers.items()
        )
    return tables


def about_effects(plan: Plan, fitter: Fitter) -> dict[str, dict[str, object]]:
    """For study.json: each model's knots and number of imputations."""
    records = {model: fitter.record(fit) for model, fit in plan.effects.items()}
    return {k: {m: own[k] for m, own in records.items()} for k in ("knots", "imputations")}


def repeat_warnings(plan: Plan, fitter: Fitter) -> None:
    """Raise each warning of the fits once, with where it arose."""
    places: dict[str, list[Fit]] = defaultdict(list)
    for fit in plan.fits():
        for message in fitter.record(fit)["warnings"]:
            places[message].append(fit)
    for message, fits in places.items():
        names = fitter.cohort.folds.categories
        folds = (f"fold {names[f.tested[0]]}" if f.tested else "all patients" for f in fits)
        kinds = ", ".join(dict.fromkeys(fit.target or fit.kind for fit in fits))
        warn(f"{message} ({kinds}; {', '.join(dict.fromkeys(folds))})")


def _as_fitted(study: Study, plan: Plan, fitter: Fitter) -> pd.DataFrame:
    cohort, frame = fitter.cohort, fitter.filled(plan.imputer)
    for name, fits in plan.biomarkers.items():
        frame[name] = biomarker_value(fitter.out_of_fold(fits, "probabilities"))
    parts = [
        pd.Series(cohort.ids, name="id"),
        pd.Series(cohort.outcome, name=study.outcome.column),
        *([pd.Series(cohort.weights, name=study.weights)] if study.weights else []),
        fitter.derived.beside(frame, study.derived)[[*cohort.predictors, *study.derived]],
    ]
    return pd.concat(parts, axis=1)


def _stacked(plan: Plan, fitter: Fitter, part: str) -> pd.DataFrame:
    """One part of every cross-validated fit's record, under the fit's model, fold and member."""
    tables = [
        pd.DataFrame(fitter.record(fit)[part]).assign(
            model=model, fold=fitter.cohort.folds.categories[fit.tested[0]], member=fit.member
        )
        for model, fits in plan.by_fold.items()
        for fit in fits
    ]
    table = pd.concat([each for each in tables if len(each)] or tables)
    return table[[*_FIT_COLUMNS, *table.columns.drop(_FIT_COLUMNS)]]


def _of_refits(plan: Plan, fitter: Fitter, part: str) -> pd.DataFrame:
    records = {model: fitter.record(fit).get(part, {}) for model, fit in plan.effects.items()}
    table = pd.concat({model: pd.DataFrame(own) for model, own in records.items()}, names=["model"])
    return table.reset_index("model")


def _coefficients(
    study: Study, model: str, plan: Plan, fitter: Fitter, by_member: pd.DataFrame
) -> pd.DataFrame:
    refit = fitter.record(plan.effects[model]) if model in plan.effects else {}
    if refit.get("imputations", 1) > 1 and model in plan.on_everybody:
        table = pd.DataFrame(refit["coefficients"])
    elif fit := plan.on_everybody.get(model):
        table = pd.DataFrame(fitter.record(fit)["coefficients"]).drop(columns="share")
    else:
        own = by_member[by_member["model"] == model]
        # Each fold places its own knots, so its spline's terms are not another fold's.
        placed = [
            k for k, knots in study.formula_of(model).splines.items() if isinstance(knots, int)
        ]
        own = own[~own["term"].astype(str).str.rstrip("'").isin(placed)]
        means = own.groupby("term", sort=False)["estimate"].mean()
        table = effect_rows(means, study.link, "mean of folds and members; no interval")
        table = pd.concat([table, pd.DataFrame(refit["coefficients"])]) if refit else table
    table.insert(0, "model", model)
    return table


def _comparison(model: str, plan: Plan, fitter: Fitter) -> pd.DataFrame:
    ours = fitter.record(plan.on_everybody[model])["coefficients"]
    table = pd.DataFrame({"model": model, "term": ours["term"], "ontram": ours["estimate"]})
    table["statsmodels"] = table["term"].map(fitter.record(plan.peers[model])["estimates"])
    return table.assign(difference=table["ontram"] - table["statsmodels"])


def _biomarker(name: str, fits: list[Fit], fitter: Fitter) -> pd.DataFrame:
    """The out-of-fold scores of a biomarker's networks against its label."""
    cohort, probabilities = fitter.cohort, fitter.out_of_fold(fits, "probabilities").mean(axis=0)
    known, cut = cohort.targets[name] >= 0, probabilities.shape[1] // 2 - 1
    predictions = Predictions(cohort.targets[name][known], probabilities[known], cut)
    groups = (
        None if cohort.groups is None else np.unique(cohort.groups[known], return_inverse=True)[1]
    )
    return score_tables({name: predictions}, cohort.weights[known], groups)[0]
