"""The proportional-odds model, fitted by Newton's method."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ontram_tf.errors import FitError
from ontram_tf.stats.likelihood import cutpoints_of, log_probability, probabilities, with_open_ends

Rows = np.ndarray | slice
_ALL = slice(None)
_MAX_STEPS = 200


@dataclass(frozen=True)
class LinearFit:
    """Estimates of h = cutpoints - x'beta, with cutpoints between the observed levels only."""

    counts: np.ndarray  # (K,) patients at each declared level
    cutpoints: np.ndarray
    beta: np.ndarray
    covariance: np.ndarray  # of the cutpoints, then beta
    log_likelihood: float
    separated: np.ndarray  # for the cutpoints, then beta: is the maximum at infinity?
    group_covariance: np.ndarray | None = None  # allowing for groups of alike patients
    n_groups: int | None = None

    def predict(self, x: np.ndarray) -> np.ndarray:
        """(n, K) probabilities. A level that nobody had gets the share of half a patient."""
        seen = self.counts > 0
        spare = 0.5 / (self.counts.sum() + 0.5 * np.sum(~seen))
        result = np.full((len(x), len(seen)), spare)
        h = self.cutpoints - (x @ self.beta)[:, None]
        result[:, seen] = probabilities(h) * (1 - spare * np.sum(~seen))
        return result


class Problem:
    """The likelihood of class indices `labels` (n,) given `x` (n, p), with frequency weights.

    Levels that nobody has carry no information, so they are left out of the parameters.
    """

    def __init__(
        self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> None:
        self.counts = np.bincount(labels, weights, minlength=n_classes)
        present = self._present = weights > 0
        self.x, self.weights = x.T.compress(present, axis=1).T, weights[present]
        self.labels = (np.cumsum(self.counts > 0) - 1)[labels[present]]
        self.n_cutpoints = int(np.count_nonzero(self.counts)) - 1
        # Which cutpoint is each patient's upper bound, and which the lower: (cutpoints, n).
        level = (np.arange(self.n_cutpoints + 1)[:, None] == self.labels).astype(float)
        self._upper, self._lower = level[:-1], level[1:]

    def maximise(self) -> LinearFit:
        start = cutpoints_of(self.counts[self.counts > 0])
        theta = np.concatenate([start, np.zeros(self.x.shape[1])])
        value = self._log_likelihood(theta)
        for _ in range(_MAX_STEPS):
            gradient, information = self._derivatives(theta)
            step = np.linalg.solve(information, gradient)
            if step @ gradient < 1e-11 * self.weights.sum():
                return self.assess(theta + step)
            while not (better := self._log_likelihood(theta + step)) >= value:
                step /= 2
            theta, value = theta + step, better
        raise FitError(f"Newton's method did not converge in {_MAX_STEPS} steps.")

    def assess(self, theta: np.ndarray) -> LinearFit:
        """The fit at `theta` (cutpoints, then beta), with errors from the observed information."""
        gradient, information = self._derivatives(theta)
        covariance = np.linalg.inv(information)
        # Under separation the likelihood flattens out while Newton's steps stay long.
        step = covariance @ gradient
        flat = abs(step @ gradient) < 1e-8 * self.weights.sum()
        reach = np.concatenate([np.ones(self.n_cutpoints), np.ptp(self.x, axis=0)])
        cutpoints, beta = np.split(theta, [self.n_cutpoints])
        # Further out still, even the step is lost to rounding, and no information is left.
        is_lost = np.diag(covariance) * self.weights.sum() > 1e12
        separated = flat & ((np.abs(step) * reach > 0.1) | is_lost)
        value = self._log_likelihood(theta)
        return LinearFit(self.counts, cutpoints, beta, covariance, value, separated)

    def allow_for(self, groups: np.ndarray, fit: LinearFit) -> LinearFit:
        """`fit` with the covariance of a jackknife over `groups`, one Newton step for each.

        Unlike the usual sandwich, it does not run small when groups are few.
        """
        theta, own = np.concatenate([fit.cutpoints, fit.beta]), groups[self._present]
        _, information = self._derivatives(theta)
        order = np.argsort(own, kind="stable")
        steps = []
        for rows in np.split(order, np.flatnonzero(np.diff(own[order])) + 1):
            gradient, share = self._derivatives(theta, rows)
            steps.append(np.linalg.lstsq(information - share, gradient, rcond=1e-10)[0])
        covariance = np.transpose(steps) @ steps * (1 - 1 / len(steps))
        return replace(fit, group_covariance=covariance, n_groups=len(steps))

    def _bounds(self, theta: np.ndarray, rows: Rows = _ALL) -> tuple[np.ndarray, np.ndarray]:
        bounds, labels = with_open_ends(theta[: self.n_cutpoints]), self.labels[rows]
        shift = self.x[rows] @ theta[self.n_cutpoints :]
        return bounds[labels] - shift, bounds[labels + 1] - shift

    def _log_likelihood(self, theta: np.ndarray) -> float:
        if np.any(np.diff(theta[: self.n_cutpoints]) <= 0):
            return -np.inf
        return float(self.weights @ log_probability(*self._bounds(theta)))

    def _derivatives(self, theta: np.ndarray, rows: Rows = _ALL) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self._bounds(theta, rows)
        above, below = expit(-upper), expit(lower)
        w, x = self.weights[rows], self.x[rows]
        is_upper, is_lower = self._upper[:, rows], self._lower[:, rows]
        # The factor 1 - exp(lower - upper) of the likelihood is the same for a whole level.
        with np.errstate(over="ignore"):
            narrow = 1 / np.expm1(np.diff(with_open_ends(theta[: self.n_cutpoints])))
        width = -np.diff(np.eye(self.n_cutpoints + 1), axis=0)
        of_width = width * np.bincount(self.labels[rows], w, len(narrow)) * narrow
        of_cutpoints = is_upper @ (w * above) - is_lower @ (w * below) + of_width.sum(axis=1)
        gradient = np.concatenate([of_cutpoints, (w * (below - above)) @ x])

        at_upper, at_lower = w * above * (1 - above), w * below * (1 - below)
        at_cutpoint = is_upper * at_upper + is_lower * at_lower
        among_cutpoints = np.diag(at_cutpoint.sum(axis=1)) + (of_width * (1 + narrow)) @ width.T
        across, among_slopes = -at_cutpoint @ x, (x.T * (at_upper + at_lower)) @ x
        information = np.block([[among_cutpoints, across], [across.T, among_slopes]])
        # Under separation the information vanishes. A ridge of rounding size keeps it invertible.
        return gradient, information + 1e-14 * w.sum() * np.eye(len(theta))
