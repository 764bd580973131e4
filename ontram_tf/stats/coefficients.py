"""The coefficient table, in the predictors' original units."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ontram_tf.stats.design import Design
from ontram_tf.stats.exact import LinearFit

_SEPARATED = "no finite estimate: separation"
_NOBODY = "no finite estimate: nobody beyond it"
_ALIASED = "not estimable"


def quantile_95(n_groups: int | None = None) -> float:
    """How many standard errors a 95% interval reaches: 1.96, or Student's t for groups."""
    return float(stdtrit(_freedom(n_groups), 0.975))


def _freedom(n_groups: int | None) -> float:
    return n_groups - 1 if n_groups else np.inf


def cutpoint_names(levels: Sequence[object]) -> list[str]:
    names = (f"{level:.15g}" if isinstance(level, float) else level for level in levels)
    return [f"{low}|{high}" for low, high in pairwise(names)]


def linear_table(
    fit: LinearFit, design: Design, levels: Sequence[object], method: str
) -> pd.DataFrame:
    """Cutpoints and log odds ratios, with Wald intervals."""
    q, scales = len(fit.cutpoints), design.scales[design.estimable]
    to_original = np.diag(np.concatenate([np.ones(q), 1 / scales]))
    to_original[:q, q:] = design.means[design.estimable] / scales
    estimate = to_original @ np.concatenate([fit.cutpoints, fit.beta])
    # Few groups can agree by chance, so allowing for them never makes an error smaller.
    covariances = (c for c in (fit.covariance, fit.group_covariance) if c is not None)
    error = np.sqrt(np.abs([np.diag(to_original @ c @ to_original.T) for c in covariances]).max(0))

    # Centring moves the cutpoints with a separated term, and moving back may undo that. What
    # is truly unbounded in the original units keeps a huge error.
    unbounded = fit.separated.copy()
    unbounded[:q] = fit.separated.any() & (error[:q] > 100)
    estimate[unbounded], error[unbounded] = np.copysign(np.inf, estimate[unbounded]), np.nan

    # Each row of the table is one of the fitted parameters, or one of three that follow them.
    nobody_below, nobody_above, aliased = len(estimate) + np.arange(3)
    estimate, error = np.append(estimate, [-np.inf, np.inf, np.nan]), np.append(error, [np.nan] * 3)
    methods = np.append(np.where(unbounded, _SEPARATED, method), [_NOBODY, _NOBODY, _ALIASED])
    # A level that nobody has takes no room: the cutpoints on either side of it coincide.
    cutpoints = np.array([nobody_below, *range(q), nobody_above])[np.cumsum(fit.counts > 0)[:-1]]
    effects = np.where(design.estimable, q + np.cumsum(design.estimable) - 1, aliased)
    rows, terms = np.append(cutpoints, effects), cutpoint_names(levels) + design.terms
    return _table(terms, estimate[rows], error[rows], methods[rows], len(cutpoints), fit.n_groups)


def effect_rows(estimates: pd.Series, method: str) -> pd.DataFrame:
    """Log odds ratios by term, with no interval."""
    values = estimates.to_numpy(float)
    methods = np.select([np.isnan(values), np.isinf(values)], [_ALIASED, _SEPARATED], method)
    return _table(list(estimates.index), values, values * np.nan, methods, n_cutpoints=0)


def _table(
    terms: list[str],
    estimate: np.ndarray,
    error: np.ndarray,
    methods: np.ndarray,
    n_cutpoints: int,
    n_groups: int | None = None,
) -> pd.DataFrame:
    low, high = (estimate + sign * quantile_95(n_groups) * error for sign in (-1, 1))
    effects_only = np.where(np.arange(len(terms)) < n_cutpoints, np.nan, 1)
    with np.errstate(over="ignore"):
        columns = {
            "term": pd.array(terms, "str"),
            "estimate": estimate,
            "std_error": error,
            "ci_low": low,
            "ci_high": high,
            "odds_ratio": np.exp(estimate) * effects_only,
            "odds_ratio_low": np.exp(low) * effects_only,
            "odds_ratio_high": np.exp(high) * effects_only,
            "p_value": 2 * stdtr(_freedom(n_groups), -np.abs(estimate / error)) * effects_only,
            "method": methods,
        }
    return pd.DataFrame(columns)
