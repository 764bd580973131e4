"""The proportional-odds model, fitted by Newton's method."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ontram_tf.errors import FitError
from ontram_tf.stats.likelihood import cutpoints_of, log_probability, probabilities, with_open_ends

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
        present = weights > 0
        self.x, self.weights = x[present], weights[present]
        self.labels = (np.cumsum(self.counts > 0) - 1)[labels[present]]
        self.n_cutpoints = int(np.count_nonzero(self.counts)) - 1
        # How each patient's upper and lower bound change with the parameters.
        level = np.arange(self.n_cutpoints + 1)[:, None] == self.labels
        self._upper = np.vstack([level[:-1], -self.x.T])
        self._lower = np.vstack([level[1:], -self.x.T])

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
        separated = flat & (np.abs(step) * reach > 0.1)
        value = self._log_likelihood(theta)
        return LinearFit(self.counts, cutpoints, beta, covariance, value, separated)

    def _bounds(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bounds = with_open_ends(theta[: self.n_cutpoints])
        shift = self.x @ theta[self.n_cutpoints :]
        return bounds[self.labels] - shift, bounds[self.labels + 1] - shift

    def _log_likelihood(self, theta: np.ndarray) -> float:
        if np.any(np.diff(theta[: self.n_cutpoints]) <= 0):
            return -np.inf
        return float(self.weights @ log_probability(*self._bounds(theta)))

    def _derivatives(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self._bounds(theta)
        above, below = expit(-upper), expit(lower)
        with np.errstate(over="ignore"):
            narrow = 1 / np.expm1(upper - lower)
        w, width = self.weights, self._upper - self._lower
        gradient = self._upper @ (w * (above + narrow)) - self._lower @ (w * (below + narrow))
        information = (
            (self._upper * (w * above * (1 - above))) @ self._upper.T
            + (self._lower * (w * below * (1 - below))) @ self._lower.T
            + (width * (w * narrow * (1 + narrow))) @ width.T
        )
        # Under separation the information vanishes. A ridge of rounding size keeps it invertible.
        return gradient, information + 1e-14 * w.sum() * np.eye(len(theta))
