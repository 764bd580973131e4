"""The distributions F in P(Y <= k) = F(h_k).

Each is given as the map from h to the log odds of F(h). The logistic likelihood, which is exact
far into the tails, then serves them all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import erfcx, log_expit, log_ndtr, ndtri_exp

LinkName = Literal["logit", "probit", "cloglog", "loglog"]
Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    effect: str  # what is reported for a coefficient b
    exponent: int  # the effect is exp(exponent * b), or b itself for 0
    log_odds: Map
    inverse: Map
    slope: Map  # of `log_odds`
    score: Map  # the slope of the log density

    def effect_of(self, b: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(self.exponent * b) if self.exponent else b

    def derivatives(self, h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivative of `log_odds`, at finite h."""
        slope = self.slope(h)
        return slope, slope * (self.score(h) + slope * np.tanh(self.log_odds(h) / 2))


def _hazard(h: np.ndarray) -> np.ndarray:
    return np.where(np.isposinf(h), np.inf, np.exp(np.clip(h, -300, 300)))


def _cloglog(h: np.ndarray) -> np.ndarray:
    return np.where(h < -40, h, _hazard(h) + np.log(-np.expm1(-_hazard(h))))


def _mirrored(link: Link, effect: str) -> Link:
    return Link(
        effect,
        -link.exponent,
        log_odds=lambda h: -link.log_odds(-h),
        inverse=lambda g: -link.inverse(-g),
        slope=lambda h: link.slope(-h),
        score=lambda h: -link.score(-h),
    )


LOGIT = Link("odds ratio", 1, np.asarray, np.asarray, np.ones_like, lambda h: -np.tanh(h / 2))
_PROBIT = Link(
    "latent shift",
    0,
    log_odds=lambda h: log_ndtr(h) - log_ndtr(-h),
    inverse=lambda g: -np.sign(g) * ndtri_exp(log_expit(-np.abs(g))),
    slope=lambda h: np.sqrt(2 / np.pi) * (1 / erfcx(h / 2**0.5) + 1 / erfcx(-h / 2**0.5)),
    score=np.negative,
)
_CLOGLOG = Link(
    "hazard ratio",
    -1,
    log_odds=_cloglog,
    inverse=lambda g: np.log(np.logaddexp(0, g)),
    slope=lambda h: _hazard(h) / -np.expm1(-_hazard(h)),
    score=lambda h: 1 - _hazard(h),
)
LINKS: dict[str, Link] = {
    "logit": LOGIT,
    "probit": _PROBIT,
    "cloglog": _CLOGLOG,
    "loglog": _mirrored(_CLOGLOG, "reverse hazard ratio"),
}
