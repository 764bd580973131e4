"""95% intervals of scores and of their paired differences. They hold the fitted models fixed."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from ontram_tf.stats.coefficients import quantile_95
from ontram_tf.stats.scores import METRICS, Predictions

RESAMPLES = 2000
Z_95 = quantile_95()
_REVERSED = ("nll", "rps")
_COUNTS_AT_ONCE = 2**19
_COMPARISON = ["model", "against", "metric", "difference", "ci_low", "ci_high", "method"]


def wilson(hits: float, trials: float) -> tuple[float, float]:
    """Wilson's interval for a proportion, without continuity correction."""
    if not trials:
        return np.nan, np.nan
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * np.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return max(centre - half, 0), min(centre + half, 1)


def score_tables(
    models: Mapping[str, Predictions], weights: np.ndarray, groups: np.ndarray | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of metrics.csv and comparisons.csv, for models that predict the same patients.

    `groups` numbers the patients' groups from 0. Whole groups are then resampled.
    """
    n_groups = None if groups is None else int(groups.max()) + 1
    chunks = [
        {name: model.scores(counts) for name, model in models.items()}
        for counts in _samples(weights, groups)
    ]
    # In each array, the patients as they are come first and the resamples follow.
    scores = {
        (name, metric): np.concatenate([chunk[name][metric] for chunk in chunks])
        for name in models
        for metric in METRICS
    }
    metrics = []
    for name, model in models.items():
        proportions = model.proportions(weights[:, None])
        for metric in METRICS:
            if metric in proportions and groups is None:
                interval = *wilson(*np.ravel(proportions[metric])), "Wilson"
            else:
                interval = _bootstrap(scores[name, metric], metric, n_groups)
            metrics.append((name, metric, scores[name, metric][0], *interval))
    comparisons = []
    for against, name in combinations(models, 2):
        for metric in METRICS:
            with np.errstate(invalid="ignore"):
                gap = scores[name, metric] - scores[against, metric]
            comparisons.append((name, against, metric, gap[0], *_bootstrap(gap, metric, n_groups)))
    return (
        pd.DataFrame(metrics, columns=["model", "metric", "value", "ci_low", "ci_high", "method"]),
        pd.DataFrame(comparisons, columns=_COMPARISON),
    )


def _samples(weights: np.ndarray, groups: np.ndarray | None) -> Iterator[np.ndarray]:
    """Counts (n, some samples): the weights themselves, then the same resamples on every call."""
    yield weights[:, None]
    rng, n = np.random.default_rng(0), len(weights)
    step = max(1, _COUNTS_AT_ONCE // n)
    for done in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - done)
        if groups is not None:
            count = groups.max() + 1
            counts = rng.multinomial(count, [1 / count] * count, size).T[groups] * weights[:, None]
        elif np.all(weights == 1):  # The same distribution as below, drawn ten times as fast.
            drawn = rng.integers(n, size=(n, size)) * size + np.arange(size)
            counts = np.bincount(drawn.ravel(), minlength=n * size).reshape(n, size)
        else:
            counts = rng.multinomial(round(weights.sum()), weights / weights.sum(), size).T
        yield np.ascontiguousarray(counts, float)


def _bootstrap(scores: np.ndarray, metric: str, n_groups: int | None) -> tuple[float, float, str]:
    value, resampled = scores[0], scores[1:]
    resampled = resampled[np.isfinite(resampled)]
    if not (np.isfinite(value) and len(resampled)) or n_groups == 1:
        return np.nan, np.nan, "undefined"
    if n_groups:  # Percentiles run narrow with few groups, so take only a standard error.
        reach = quantile_95(n_groups) * resampled.std() * np.sqrt(n_groups / (n_groups - 1))
        return value - reach, value + reach, "bootstrap of groups, t interval"
    low, high = np.quantile(resampled, [0.025, 0.975])
    if metric in _REVERSED:
        return 2 * value - high, 2 * value - low, "reverse percentile bootstrap"
    return low, high, "percentile bootstrap"
