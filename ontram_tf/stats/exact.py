"""The cumulative link model, fitted by Newton's method."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from ontram_tf.errors import FitError
from ontram_tf.stats.likelihood import cutpoints_of, log_probability
from ontram_tf.stats.linear_fit import LinearFit
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.outcomes import Outcomes

Rows = np.ndarray | slice
_ALL = slice(None)
_MAX_STEPS = 200
_BLOCK = 4096  # rows


class Problem:
    """The likelihood of `outcomes` given `x` (n, p). Columns in `by_cut` have a slope per cut.

    Levels that nobody has carry no information, so they are left out of the parameters. These are
    the cutpoints, each column's slopes by cut, and the slopes that all cuts share.
    """

    def __init__(
        self, x: np.ndarray, outcomes: Outcomes, link: str = "logit", by_cut: Any = False
    ) -> None:
        self.counts, self.link = outcomes.counts, link
        self._present = outcomes.weights > 0
        self.outcomes = outcomes[self._present].among_seen()
        self.x = x if self._present.all() else x.T.compress(self._present, axis=1).T
        q, by_cut = self.outcomes.n_classes - 1, np.broadcast_to(by_cut, x.shape[1])
        self._shared = self.x.T[~by_cut].T
        # What each parameter of a single cut adds to a patient's upper and lower bound.
        own = np.vstack([np.ones(len(self.x)), -self.x.T[by_cut]])[:, None]
        cuts = np.arange(q)[:, None]
        self._upper = (own * (cuts == self.outcomes.highest)).reshape(-1, len(self.x))
        self._lower = (own * (cuts == self.outcomes.lowest - 1)).reshape(-1, len(self.x))
        self._ends = np.array(
            [
                np.where(self.outcomes.lowest == 0, -np.inf, 0),
                np.where(self.outcomes.highest == q, np.inf, 0),
            ]
        )
        shared_slots = len(self._upper) + np.cumsum(~by_cut) - 1
        self.slots = np.where(by_cut, q * np.cumsum(by_cut) + cuts, shared_slots)
        self._size = len(self._upper) + self._shared.shape[1]

    def maximise(self, start: np.ndarray | None = None, fixed: int | None = None) -> LinearFit:
        """The maximum. The parameter at the index `fixed` stays at its start, and has no error."""
        free = np.arange(self._size) != fixed
        fit = self.assess(self._climb(self._start() if start is None else start, free), free)
        if len(self._upper) > len(self.slots) and self._overlap(fit) > 0.5:
            raise FitError(
                "With a slope per cut the cutpoints cross, as when a category has nobody at some "
                "level. Merge levels, or take the predictor out of `nonproportional`."
            )
        return fit

    def assess(self, theta: np.ndarray, free: Any = True) -> LinearFit:
        """The fit at `theta`, with errors from the observed information."""
        gradient, information = self.derivatives(theta)
        among_free = np.ix_(*[np.broadcast_to(free, len(theta))] * 2)
        covariance = np.zeros_like(information)
        covariance[among_free] = np.linalg.inv(information[among_free])
        # Under separation the likelihood flattens out while Newton's steps stay long.
        step, n = covariance @ gradient, self.outcomes.weights.sum()
        reach = np.ones(len(theta))
        reach[self.slots] = np.ptp(self.x, axis=0)
        # Further out still, even the step is lost to rounding, and no information is left.
        is_lost = np.diag(covariance) * n > 1e12
        separated = (abs(step @ gradient) < 1e-8 * n) & ((np.abs(step) * reach > 0.1) | is_lost)
        value = self.log_likelihood(theta)
        return LinearFit(self.counts, theta, self.slots, self.link, covariance, value, separated)

    def allow_for(self, groups: np.ndarray | None, fit: LinearFit) -> LinearFit:
        """`fit` with the covariance of a jackknife over `groups`, one Newton step for each.

        Unlike the usual sandwich, it does not run small when groups are few. A parameter may rest
        on fewer groups than there are, so each gets its effective number (Carter et al. 2017).
        """
        if groups is None:
            return fit
        own, free = groups[self._present], np.diag(fit.covariance) != 0
        order = np.argsort(own, kind="stable")
        steps, shares, needs_one = [], [], np.zeros(len(fit.theta), bool)
        for rows in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            gradient, information = self.derivatives(fit.theta, rows)
            leverage = fit.covariance @ information
            left, sizes, right = np.linalg.svd(np.eye(len(free)) - leverage)
            kept = sizes > 1e-6  # Without this group, nothing is known in the other directions.
            steps.append((fit.covariance @ gradient) @ left[:, kept] / sizes[kept] @ right[kept])
            needs_one |= np.any(np.abs(right[~kept]) > 1e-3, axis=0)
            shares.append(np.diag(leverage @ fit.covariance))
        with np.errstate(invalid="ignore"):
            effective = np.sum(shares, axis=0) ** 2 / np.sum(np.square(shares), axis=0)
        return replace(
            fit,
            group_covariance=np.transpose(steps) @ steps * (1 - 1 / len(steps)),
            n_groups=len(steps),
            effective_groups=np.where(needs_one | ~free, 1, effective),
        )

    def profiled(self, fit: LinearFit) -> LinearFit:
        """`fit` with 95% profile-likelihood limits for each finite slope that all cuts share."""
        limits = np.full((self._size, 2), np.nan)
        for index in range(len(self._upper), self._size):
            if not fit.separated[index]:
                limits[index] = [self._limit(fit, index, side) for side in (-1, 1)]
        return replace(fit, profile=limits)

    def log_likelihood(self, theta: np.ndarray) -> float:
        lower, upper = self._bounds(theta) + self._ends
        if np.any(lower >= upper):
            return -np.inf
        return float(self.outcomes.weights @ log_probability(lower, upper, LINKS[self.link]))

    def derivatives(self, theta: np.ndarray, rows: Rows = _ALL) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the observed information."""
        if rows is not _ALL:
            return self._derivatives(theta, rows)
        # In blocks that stay in the processor's cache.
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self.x), _BLOCK))
        gradients, informations = zip(*(self._derivatives(theta, b) for b in blocks), strict=True)
        return np.sum(gradients, axis=0), np.sum(informations, axis=0)

    def _derivatives(self, theta: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        w, x = self.outcomes.weights[rows], self._shared[rows]
        of_lower, of_upper = self._lower[:, rows], self._upper[:, rows]
        slopes, curvatures, mixed = self._per_patient(self._bounds(theta, rows), rows)
        (d_lower, d_upper), (at_lower, at_upper), mixed = w * slopes, w * curvatures, w * mixed
        gradient = np.append(of_lower @ d_lower + of_upper @ d_upper, -(d_lower + d_upper) @ x)

        with_lower = of_lower * at_lower + of_upper * mixed
        with_upper = of_upper * at_upper + of_lower * mixed
        among_cuts = with_lower @ of_lower.T + with_upper @ of_upper.T
        across = -(with_lower + with_upper) @ x
        among_shared = (x.T * (at_lower + at_upper + 2 * mixed)) @ x
        information = np.vstack(
            [np.hstack([among_cuts, across]), np.hstack([across.T, among_shared])]
        )
        # Under separation the information vanishes. A ridge of rounding size keeps it invertible.
        return gradient, information + 1e-14 * w.sum() * np.eye(len(theta))

    def _overlap(self, fit: LinearFit) -> float:
        """How many patients' worth of probability crossed cutpoints count twice."""
        cdf = expit(LINKS[self.link].log_odds(fit.cutpoints - self.x @ fit.slopes.T))
        return float(self.outcomes.weights @ np.maximum(-np.diff(cdf), 0).sum(axis=1))

    def _start(self) -> np.ndarray:
        cutpoints = cutpoints_of(self.outcomes.counts, LINKS[self.link])
        return np.append(cutpoints, np.zeros(self._size - len(cutpoints)))

    def _climb(self, theta: np.ndarray, free: np.ndarray) -> np.ndarray:
        value, step = self.log_likelihood(theta), np.zeros(len(theta))
        for _ in range(_MAX_STEPS):
            gradient, information = self.derivatives(theta)
            step[free] = np.linalg.solve(information[np.ix_(free, free)], gradient[free])
            if step @ gradient < 1e-11 * self.outcomes.weights.sum():
                return theta + step
            while not (better := self.log_likelihood(theta + step)) >= value:
                step /= 2
            theta, value = theta + step, better
        raise FitError(f"Newton's method did not converge in {_MAX_STEPS} steps.")

    def _limit(self, fit: LinearFit, index: int, side: int) -> float:
        """Newton's method on the root of the deviance, which is nearly linear in the slope."""
        theta, free, z = fit.theta.copy(), np.arange(self._size) != index, ndtri(0.975)
        move = side * z * np.sqrt(fit.covariance[index, index])
        for _ in range(_MAX_STEPS):
            theta[index] += move
            theta = self._climb(theta, free)
            root = np.sqrt(2 * (fit.log_likelihood - self.log_likelihood(theta)))
            move = (root - z) * root / self.derivatives(theta)[0][index]
            if abs(root - z) < 1e-4:
                return float(theta[index] + move)
        raise FitError("A profile-likelihood limit was not found.")

    def _bounds(self, theta: np.ndarray, rows: Rows = _ALL) -> np.ndarray:
        """(2, n): h below and above each patient's level. An open end has a finite stand-in."""
        own, shared = np.split(theta, [len(self._upper)])
        at_cuts = np.array([own @ self._lower[:, rows], own @ self._upper[:, rows]])
        return at_cuts - self._shared[rows] @ shared

    def _per_patient(self, bounds: np.ndarray, rows: Rows) -> tuple[np.ndarray, ...]:
        """The log probability's slopes in the two bounds, and its curvatures, negated."""
        link = LINKS[self.link]
        lower, upper = link.log_odds(bounds + self._ends[:, rows])
        with np.errstate(over="ignore"):
            tails = 1 / (1 + np.exp([-lower, upper]))
            narrow = 1 / np.expm1(upper - lower)
        slopes, mixed = (tails + narrow) * [[-1], [1]], -narrow * (1 + narrow)
        curvatures = tails * (1 - tails) - mixed
        if self.link == "logit":
            return slopes, curvatures, mixed
        first, second = link.derivatives(bounds)
        return slopes * first, curvatures * first**2 - slopes * second, mixed * first.prod(axis=0)
