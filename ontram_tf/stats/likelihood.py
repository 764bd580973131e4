"""Class probabilities under P(Y <= k) = F(h_k) with logistic F, in float64 and log space."""

import numpy as np
from scipy.special import log_expit


def with_open_ends(h: np.ndarray) -> np.ndarray:
    """(..., K - 1) -> (..., K + 1), so that class k lies between entries k and k + 1."""
    padding = [(0, 0)] * (h.ndim - 1) + [(1, 1)]
    return np.pad(h.astype(float), padding, constant_values=(-np.inf, np.inf))


def log_probability(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """log(F(upper) - F(lower)), without the cancellation of that difference in the tails."""
    with np.errstate(divide="ignore"):
        return log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))


def probabilities(h: np.ndarray) -> np.ndarray:
    """(n, K - 1) -> (n, K)."""
    bounds = with_open_ends(h)
    return np.exp(log_probability(bounds[:, :-1], bounds[:, 1:]))


def cutpoints_of(shares: np.ndarray) -> np.ndarray:
    """The K - 1 cutpoints that give K classes these shares, which need not sum to one."""
    return np.log(np.cumsum(shares)[:-1]) - np.log(np.cumsum(shares[::-1])[-2::-1])
