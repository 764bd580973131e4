"""Calibration and net benefit of the predicted risk of a level above a cut."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit, stdtrit

from ontram_tf.errors import FitError
from ontram_tf.stats.coefficients import pool
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.outcomes import Outcomes

THRESHOLDS = np.arange(1, 100) / 100


def calibration(
    risk: np.ndarray, events: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> Iterator[tuple[str, float, float, float]]:
    """The intercept, with the slope held at 1, and the slope; each with its 95% interval."""
    outcomes = Outcomes.exactly(events, weights, 2)
    if not outcomes.counts.all():
        return
    problem = Problem(logit(risk.clip(1e-12, 1 - 1e-12))[:, None], outcomes)
    # The logistic regression's intercept is minus our cutpoint.
    for name, fixed, which in (("intercept", 1, [-1, 0]), ("slope", None, [0, 1])):
        try:
            start = np.array([0.0, 1.0]) if fixed else None
            fit = problem.allow_for(groups, problem.maximise(start, fixed))
        except FitError, np.linalg.LinAlgError:
            continue
        if not fit.separated.any():
            (value,), (error,), (freedom,) = pool([fit], np.array([which]))
            reach = stdtrit(freedom, 0.975) * error
            yield name, value, value - reach, value + reach


def binned(
    risk: np.ndarray, events: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mean risk and share of events, in up to ten groups of about 25 patients or more."""
    shares = np.linspace(0, 1, int(np.clip(weights.sum() // 25, 1, 10)) + 1)[1:-1]
    edges = np.quantile(risk, shares, weights=weights, method="inverted_cdf")
    _, bins = np.unique(np.searchsorted(edges, risk), return_inverse=True)
    sizes, risks, hits = (np.bincount(bins, weights * each) for each in (1, risk, events))
    return risks / sizes, hits / sizes


def net_benefit(risk: np.ndarray, events: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At each of THRESHOLDS: true positives, less false ones weighted by the threshold's odds."""
    flagged = (risk >= THRESHOLDS[:, None]) * weights / weights.sum()
    return flagged @ events - flagged @ ~events * THRESHOLDS / (1 - THRESHOLDS)
