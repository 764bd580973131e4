"""Class probabilities under P(Y <= k) = F(h_k) with logistic F, in float64 and log space."""

import numpy as np


def with_open_ends(h: np.ndarray) -> np.ndarray:
    """(..., K - 1) -> (..., K + 1), so that class k lies between entries k and k + 1."""
    padding = [(0, 0)] * (h.ndim - 1) + [(1, 1)]
    return np.pad(h.astype(float), padding, constant_values=(-np.inf, np.inf))


def log_probability(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """log(F(upper) - F(lower)), without the cancellation of that difference in the tails."""
    with np.errstate(divide="ignore"):
        return _log_cdf(upper) + _log_cdf(-lower) + np.log(-np.expm1(lower - upper))


def _log_cdf(h: np.ndarray) -> np.ndarray:
    # NumPy's vectorised functions make this several times as fast as SciPy's log_expit.
    return np.minimum(h, 0) - np.log1p(np.exp(-np.abs(h)))


def probabilities(h: np.ndarray) -> np.ndarray:
    """(n, K - 1) -> (n, K)."""
    bounds = with_open_ends(h)
    return np.exp(log_probability(bounds[:, :-1], bounds[:, 1:]))


def cutpoints_of(shares: np.ndarray) -> np.ndarray:
    """The K - 1 cutpoints that give K classes these shares, which need not sum to one."""
    return np.log(np.cumsum(shares)[:-1]) - np.log(np.cumsum(shares[::-1])[-2::-1])
