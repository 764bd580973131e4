"""From a table in the form of predictions.csv to the tables that score it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.errors import warn
from ontram_tf.stats.calibration import THRESHOLDS, calibration, net_benefit
from ontram_tf.stats.intervals import score_tables
from ontram_tf.stats.paired import fold_test
from ontram_tf.stats.scores import AT_CUT, METRICS, Predictions

_CALIBRATION = ["model", "cut", "measure", "value", "ci_low", "ci_high"]
_MOST_CUTS = 12  # On a longer scale, only the stated cut's calibration is given.


def range_name(lowest: object, highest: object) -> str:
    """How an outcome that is known only as a range stands in the column `observed`."""
    return str(lowest) if lowest == highest else f"{lowest} to {highest}"


def ranges_of(levels: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Every value that `observed` may have, with the indices of its ends."""
    pairs = sorted(combinations_with_replacement(range(len(levels)), 2), key=lambda p: p[0] - p[1])
    return {range_name(levels[low], levels[high]): (low, high) for low, high in pairs}


def predictions_of(
    rows: pd.DataFrame, levels: Sequence[str], cut: int
) -> tuple[Predictions, np.ndarray]:
    """One model's rows as arrays, and their weights."""
    codes, names = rows["observed"].astype(str).factorize()
    lowest, highest = np.array(list(map(ranges_of(levels).get, names)))[codes].T
    probabilities = rows[[f"p_{level}" for level in levels]].to_numpy(float)
    weights = rows["frequency"].to_numpy(float) if "frequency" in rows else np.ones(len(rows))
    return Predictions(lowest, probabilities, cut, highest), weights


def score_predictions(
    table: pd.DataFrame, levels: Sequence[str], cut: int
) -> dict[str, pd.DataFrame]:
    """Models are compared only where they predict the same patients."""
    cohorts: dict[tuple[Any, ...], dict[str, Predictions]] = defaultdict(dict)
    shared, calibrations, benefits = {}, [], []
    for model, rows in table.groupby("model", sort=False):
        predictions, weights = predictions_of(rows, levels, cut)
        patients = tuple(rows["id"]), tuple(rows["observed"]), weights.tobytes()
        cohorts[patients][str(model)] = predictions
        groups = rows["cluster"].factorize()[0] if "cluster" in rows else None
        shared[patients] = weights, groups
        calibrations += [
            (model, *row) for row in _calibration(predictions, levels, weights, groups)
        ]
        benefits.append(_decision_curve(predictions, weights).assign(model=model, cut=levels[cut]))
        if not predictions.side_is_known.all():
            warn(
                f"Some ranges span the cut at {levels[cut]}. The scores at it leave them out, "
                "which can bias them, and there is no decision curve. Score at another cut."
            )
        if count := weights @ ~predictions.is_exact:
            warn(
                f"{count:.0f} outcomes are ranges. They count in the NLL, and at each cut that "
                "they do not span, but in no other score."
            )
    if len(cohorts) > 1:
        warn("Some models are not compared, as they lack the same IDs and outcomes.")
    scored = [score_tables(models, *shared[patients]) for patients, models in cohorts.items()]
    metrics, comparisons = (pd.concat(parts) for parts in zip(*scored, strict=True))
    if len(impossible := metrics["model"][np.isinf(metrics["value"])]):
        warn(f"{', '.join(impossible)} gave an observed outcome a probability of 0.")
    return {
        name: rows.assign(cut=np.where(rows["metric"].isin(AT_CUT), levels[cut], ""))
        for name, rows in {"metrics": metrics, "comparisons": comparisons}.items()
    } | {
        "calibration": pd.DataFrame(calibrations, columns=_CALIBRATION),
        "decision_curves": pd.concat(benefits)[["model", "cut", "threshold", "net_benefit", "all"]],
        **(_by_fold(table, levels, cut) if "fold" in table else {}),
    }


def calibrated_cuts(predictions: Predictions) -> list[Predictions]:
    """The predictions at each cut that no range spans, as leaving those out would bias it."""
    count = predictions.probabilities.shape[1] - 1
    cuts = range(count) if count <= _MOST_CUTS else [predictions.cut]
    return [at for cut in cuts if (at := replace(predictions, cut=cut)).side_is_known.all()]


def _calibration(
    predictions: Predictions, levels: Sequence[str], weights: np.ndarray, groups: np.ndarray | None
) -> Iterator[tuple[Any, ...]]:
    for at in calibrated_cuts(predictions):
        yield from (
            (levels[at.cut], *row) for row in calibration(at.risk, at.events, weights, groups)
        )


def _decision_curve(predictions: Predictions, weights: np.ndarray) -> pd.DataFrame:
    risks = {"net_benefit": predictions.risk, "all": np.ones(len(weights))}
    curves = {name: net_benefit(risk, predictions.events, weights) for name, risk in risks.items()}
    table = pd.DataFrame({"threshold": THRESHOLDS, **curves})
    return table if predictions.side_is_known.all() else table[:0]


def fold_scores(table: pd.DataFrame, levels: Sequence[str], cut: int) -> pd.DataFrame:
    rows = []
    for (model, fold), own in table.groupby(["model", "fold"], observed=True):
        predictions, weights = predictions_of(own, levels, cut)
        scores = predictions.scores(weights[:, None])
        rows += [(model, fold, metric, scores[metric][0]) for metric in METRICS]
    scores = pd.DataFrame(rows, columns=["model", "fold", "metric", "value"]).set_index("model")
    return scores.loc[table["model"].unique()].reset_index()


def _by_fold(table: pd.DataFrame, levels: Sequence[str], cut: int) -> dict[str, pd.DataFrame]:
    scored = fold_scores(table, levels, cut)
    wide = scored.pivot(index="fold", columns=["model", "metric"], values="value")
    tests = [
        {"model": model, "against": against, "metric": metric}
        | fold_test((wide[model, metric] - wide[against, metric]).to_numpy())
        for against, model in combinations(table["model"].unique(), 2)
        for metric in METRICS
    ]
    return {"fold_metrics": scored} | ({"fold_tests": pd.DataFrame(tests)} if tests else {})
