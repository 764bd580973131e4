"""The coefficient table, in the predictors' original units."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from ontram_tf.stats.design import Design
from ontram_tf.stats.exact import LinearFit

Z_95 = float(ndtri(0.975))
_SEPARATED = "no finite estimate: separation"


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
    error = np.sqrt(np.abs(np.diag(to_original @ fit.covariance @ to_original.T)))

    # Centring moves the cutpoints with a separated term, and moving back may undo that. What
    # is truly unbounded in the original units keeps a huge error.
    unbounded = fit.separated.copy()
    unbounded[:q] = fit.separated.any() & (error[:q] > 100)
    rows = pd.DataFrame({"estimate": estimate, "std_error": error, "method": method})
    rows.loc[unbounded, "estimate"] = np.copysign(np.inf, estimate[unbounded])
    rows.loc[unbounded, ["std_error", "method"]] = np.nan, _SEPARATED

    # A level that nobody has takes no room: the cutpoints on either side of it coincide.
    beyond = {"estimate": [-np.inf, np.inf], "method": "no finite estimate: nobody beyond it"}
    ladder = pd.concat([rows[:q], pd.DataFrame(beyond)], ignore_index=True)
    seen_up_to = np.cumsum(fit.counts > 0)[:-1]
    cutpoints = ladder.iloc[np.array([q, *range(q), q + 1])[seen_up_to]]
    cutpoints = cutpoints.assign(term=cutpoint_names(levels))
    return _complete(pd.concat([cutpoints, _by_term(rows[q:], design)]), len(levels) - 1)


def effect_rows(estimates: pd.Series, method: str) -> pd.DataFrame:
    """Log odds ratios by term, with no interval."""
    rows = estimates.rename_axis("term").reset_index(name="estimate")
    rows["method"] = np.select(
        [np.isnan(rows["estimate"]), np.isinf(rows["estimate"])],
        ["not estimable", _SEPARATED],
        method,
    )
    return _complete(rows.assign(std_error=np.nan), n_cutpoints=0)


def _by_term(rows: pd.DataFrame, design: Design) -> pd.DataFrame:
    terms = pd.Index(design.terms, name="term", dtype=str)
    rows = rows.set_axis(terms[design.estimable]).reindex(terms).reset_index()
    return rows.fillna({"method": "not estimable"})


def _complete(rows: pd.DataFrame, n_cutpoints: int) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    estimate, error = rows["estimate"], rows["std_error"]
    low, high = estimate - Z_95 * error, estimate + Z_95 * error
    is_effect = rows.index >= n_cutpoints
    with np.errstate(over="ignore"):
        return rows[["term", "estimate", "std_error"]].assign(
            ci_low=low,
            ci_high=high,
            odds_ratio=np.exp(estimate.where(is_effect)),
            odds_ratio_low=np.exp(low.where(is_effect)),
            odds_ratio_high=np.exp(high.where(is_effect)),
            p_value=2 * ndtr(-np.abs(estimate / error).where(is_effect)),
            method=rows["method"],
        )
