"""From a table in the form of predictions.csv to metrics.csv and comparisons.csv."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.errors import warn
from ontram_tf.stats.intervals import score_tables
from ontram_tf.stats.scores import AT_CUT, Predictions


def predictions_of(
    rows: pd.DataFrame, levels: Sequence[str], cut: int
) -> tuple[Predictions, np.ndarray]:
    """One model's rows as arrays, and their weights."""
    labels = pd.Index(levels).get_indexer(rows["observed"].astype(str))
    probabilities = rows[[f"p_{level}" for level in levels]].to_numpy(float)
    weights = rows["frequency"].to_numpy(float) if "frequency" in rows else np.ones(len(rows))
    return Predictions(labels, probabilities, cut), weights


def score_predictions(
    table: pd.DataFrame, levels: Sequence[str], cut: int
) -> dict[str, pd.DataFrame]:
    """Models are compared only where they predict the same patients."""
    cohorts: dict[tuple[Any, ...], dict[str, Predictions]] = defaultdict(dict)
    shared = {}
    for model, rows in table.groupby("model", sort=False):
        predictions, weights = predictions_of(rows, levels, cut)
        patients = tuple(rows["id"]), predictions.labels.tobytes(), weights.tobytes()
        cohorts[patients][str(model)] = predictions
        shared[patients] = weights, rows["cluster"].factorize()[0] if "cluster" in rows else None
    if len(cohorts) > 1:
        warn("Some models are not compared, as they lack the same IDs and outcomes.")
    scored = [score_tables(models, *shared[patients]) for patients, models in cohorts.items()]
    metrics, comparisons = (pd.concat(parts) for parts in zip(*scored, strict=True))
    if len(impossible := metrics["model"][np.isinf(metrics["value"])]):
        warn(f"{', '.join(impossible)} gave an observed outcome a probability of 0.")
    return {
        name: rows.assign(cut=np.where(rows["metric"].isin(AT_CUT), levels[cut], ""))
        for name, rows in {"metrics": metrics, "comparisons": comparisons}.items()
    }
