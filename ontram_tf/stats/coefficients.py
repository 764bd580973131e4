"""The coefficient table, in the predictors' original units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ontram_tf.stats.design import Design
from ontram_tf.stats.linear_fit import LinearFit
from ontram_tf.stats.links import LINKS

_SEPARATED = "no finite estimate: separation"
_NOBODY = "no finite estimate: nobody beyond it"
_ONE_GROUP = "rests on one group; no interval"
_ALIASED = "not estimable"


def quantile_95(n_groups: int | None = None) -> float:
    """How many standard errors a 95% interval reaches: 1.96, or Student's t for groups."""
    return float(stdtrit(n_groups - 1 if n_groups else np.inf, 0.975))


def cutpoint_names(levels: Sequence[object]) -> list[str]:
    names = (f"{level:.15g}" if isinstance(level, float) else level for level in levels)
    return [f"{low}|{high}" for low, high in pairwise(names)]


@dataclass(frozen=True)
class Estimates:
    """A model's fit, or its fits to several imputations.

    Columns of the fits beyond the design's own are adjusted for, and not reported.
    """

    fits: Sequence[LinearFit]
    design: Design
    levels: Sequence[object]
    method: str  # how the estimates arose

    def table(self) -> pd.DataFrame:
        """A row for each cutpoint and term."""
        fit, design = self.fits[0], self.design
        q, identity = len(fit.slots), np.eye(len(fit.theta))
        # A level that nobody has takes no room: the cutpoints on either side of it coincide.
        places = np.cumsum(fit.counts > 0)[:-1] - 1
        at_zero = (identity[k] + self._at_cut(design.means, k) for k in places.clip(0, q - 1))
        names, weights = cutpoint_names(self.levels), list(at_zero)
        for term, unit in zip(design.terms, np.eye(len(design.terms)), strict=True):
            for suffix, row in self.contrasts(unit).items():
                names.append(term + suffix)
                weights.append(row)
        columns = self._columns(np.array(weights), n_cutpoints=len(places))
        for beyond, limit in ((places < 0, -np.inf), (places >= q, np.inf)):
            for name, values in columns.items():
                unset = {"estimate": limit, "method": _NOBODY}.get(name, np.nan)
                values[np.flatnonzero(beyond)] = unset
        return _frame(names, columns, fit.link, n_cutpoints=len(places))

    def contrasts(self, change: np.ndarray) -> dict[str, np.ndarray]:
        """The effect of a `change` of the terms, as weights on the parameters.

        There is one for each cut, under its name, if the effect differs by cut.
        """
        fit = self.fits[0]
        if change[self.design.unanchored].any():
            return {"": np.zeros(len(fit.theta))}
        rows = [self._at_cut(change, k) for k in range(len(fit.slots))]
        if not np.ptp(rows, axis=0).any():
            return {"": rows[0]}
        cuts = cutpoint_names([v for v, n in zip(self.levels, fit.counts, strict=True) if n])
        return {f" at {cut}": row for cut, row in zip(cuts, rows, strict=True)}

    def rows(self, names: list[str], weights: np.ndarray) -> pd.DataFrame:
        """Like `table`, for any `contrasts`."""
        return _frame(names, self._columns(weights), self.fits[0].link)

    def _at_cut(self, change: np.ndarray, cut: int) -> np.ndarray:
        fit, kept = self.fits[0], self.design.estimable
        weights = np.zeros(len(fit.theta))
        weights[fit.slots[cut, : kept.sum()].astype(int)] = (change / self.design.scales)[kept]
        return weights

    def _columns(self, weights: np.ndarray, n_cutpoints: int = 0) -> dict[str, np.ndarray]:
        fit = self.fits[0]
        estimate, error, freedom = pool(self.fits, weights)
        separated = np.any([each.separated for each in self.fits], axis=0)
        unbounded = (weights != 0) @ separated
        # Centring moves the cutpoints with a separated term, and moving back may undo that. What
        # is truly unbounded in the original units keeps a huge error.
        unbounded[:n_cutpoints] = separated.any() & (error[:n_cutpoints] > 100)
        estimate[unbounded] = np.copysign(np.inf, estimate[unbounded])
        estimate[~weights.any(axis=1)] = np.nan
        error[~np.isfinite(estimate)] = np.nan
        low, high = estimate + np.outer([-1, 1], stdtrit(freedom, 0.975) * error)
        interval = f"jackknife of {fit.n_groups} groups" if fit.n_groups else "Wald interval"
        pooled = [f"{len(self.fits)} imputations"] if len(self.fits) > 1 else []
        interval = interval if np.isfinite(fit.covariance).all() else "no interval"
        methods = _methods(estimate, "; ".join([self.method, *pooled, interval]))
        if fit.n_groups:
            methods[np.isfinite(estimate) & np.isnan(error)] = f"{self.method}; {_ONE_GROUP}"
        if fit.profile is not None:
            slots = np.abs(weights).argmax(axis=1)
            limits = np.sort(fit.profile[slots] * weights.sum(axis=1, keepdims=True))
            own = (np.count_nonzero(weights, axis=1) == 1) & np.isfinite(limits[:, 0])
            low[own], high[own] = limits[own].T
            methods[own] = f"{self.method}; profile-likelihood interval"
        return {
            "estimate": estimate,
            "std_error": error,
            "ci_low": low,
            "ci_high": high,
            "p_value": 2 * stdtr(freedom, -np.abs(estimate / error)),
            "method": methods,
        }


def pool(fits: Sequence[LinearFit], weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The estimates, errors and degrees of freedom of `weights @ theta`, by Rubin's rules."""

    def variances(fit: LinearFit) -> np.ndarray:
        # Few groups can agree by chance, so allowing for them never makes an error smaller.
        covariances = (c for c in (fit.covariance, fit.group_covariance) if c is not None)
        return np.abs([np.sum(weights @ c * weights, axis=1) for c in covariances]).max(axis=0)

    estimates, m = np.array([weights @ fit.theta for fit in fits]), len(fits)
    variance = np.mean([variances(fit) for fit in fits], axis=0)
    complete = np.full(len(weights), np.inf)
    if counts := [fit.effective_groups for fit in fits if fit.effective_groups is not None]:
        complete = np.where(weights != 0, np.mean(counts, axis=0), np.inf).min(axis=1) - 1
        variance[complete < 0.5] = np.nan
    if m == 1:
        return estimates[0], np.sqrt(variance), complete
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        lost = between / (variance + between)
        # Barnard and Rubin (1999)
        observed = (1 - 2 / (complete + 3)) * complete * (1 - lost)
        freedom = 1 / (lost**2 / (m - 1) + 1 / observed)
    return estimates.mean(axis=0), np.sqrt(variance + between), freedom


def effect_rows(estimates: pd.Series, link: str, method: str) -> pd.DataFrame:
    """Coefficients by term, with no interval."""
    values = estimates.to_numpy(float)
    unknown = dict.fromkeys(["std_error", "ci_low", "ci_high", "p_value"], values * np.nan)
    columns = {"estimate": values, **unknown, "method": _methods(values, method)}
    return _frame(list(estimates.index), columns, link)


def _methods(estimates: np.ndarray, method: str) -> np.ndarray:
    conditions = [np.isnan(estimates), np.isinf(estimates)]
    return np.select(conditions, [_ALIASED, _SEPARATED], method).astype(object)


def _frame(
    terms: list[str], columns: dict[str, np.ndarray], link: str, n_cutpoints: int = 0
) -> pd.DataFrame:
    is_effect = np.arange(len(terms)) >= n_cutpoints
    scale = np.array([columns[name] for name in ("estimate", "ci_low", "ci_high")])
    effect, *limits = np.where(is_effect, LINKS[link].effect_of(scale), np.nan)
    effects = {"": effect, "_low": np.minimum(*limits), "_high": np.maximum(*limits)}
    return pd.DataFrame(
        {"term": pd.array(terms, "str")}
        | {name: columns[name] for name in ("estimate", "std_error", "ci_low", "ci_high")}
        | {f"odds_ratio{k}": v if link == "logit" else v * np.nan for k, v in effects.items()}
        | {"p_value": np.where(is_effect, columns["p_value"], np.nan)}
        | {"method": pd.array(columns["method"], "str")}
        | {"effect_name": pd.array(np.where(is_effect, LINKS[link].effect, ""), "str")}
        | {f"effect{suffix}": values for suffix, values in effects.items()}
    )
