"""Class probabilities under P(Y <= k) = F(h_k), in float64 and log space."""

from typing import Literal

import numpy as np

from ontram_tf.stats.links import LOGIT, Link

Ensemble = Literal["probabilities", "transformation"]


def with_open_ends(h: np.ndarray) -> np.ndarray:
    """(..., K - 1) -> (..., K + 1), so that class k lies between entries k and k + 1."""
    end = np.full((*h.shape[:-1], 1), np.inf)
    return np.concatenate([-end, h, end], axis=-1)


def log_probability(lower: np.ndarray, upper: np.ndarray, link: Link = LOGIT) -> np.ndarray:
    """log(F(upper) - F(lower)), without the cancellation of that difference in the tails."""
    lower, upper = link.log_odds(lower), link.log_odds(upper)
    with np.errstate(divide="ignore"):
        return _log_cdf(upper) + _log_cdf(-lower) + np.log(-np.expm1(lower - upper))


def _log_cdf(h: np.ndarray) -> np.ndarray:
    # NumPy's vectorised functions make this several times as fast as SciPy's log_expit.
    return np.minimum(h, 0) - np.log1p(np.exp(-np.abs(h)))


def probabilities(h: np.ndarray, link: Link = LOGIT) -> np.ndarray:
    """(..., K - 1) -> (..., K)."""
    bounds = with_open_ends(h)
    return np.exp(log_probability(bounds[..., :-1], bounds[..., 1:], link))


def cutpoints_of(shares: np.ndarray, link: Link = LOGIT) -> np.ndarray:
    """The K - 1 cutpoints that give K classes these shares, which need not sum to one."""
    shares = np.maximum(shares, 1e-150)
    below, above = np.cumsum(shares, -1)[..., :-1], np.cumsum(shares[..., ::-1], -1)[..., -2::-1]
    return link.inverse(np.log(below) - np.log(above))


def average(members: np.ndarray, how: Ensemble, link: Link) -> np.ndarray:
    """An ensemble's probabilities (n, K) from its members' (members, n, K).

    The mean of the members' h is again a transformation model, with the mean of their beta.
    """
    if how == "probabilities":
        return np.mean(members, axis=0)
    return probabilities(cutpoints_of(np.asarray(members), link).mean(axis=0), link)
