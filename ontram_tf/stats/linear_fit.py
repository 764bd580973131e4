"""The estimates of a model that is linear in its predictors."""

from dataclasses import dataclass

import numpy as np

from ontram_tf.stats.likelihood import probabilities
from ontram_tf.stats.links import LINKS


@dataclass(frozen=True)
class LinearFit:
    """h_k = cutpoint_k - x'beta_k, with cutpoints between the observed levels only."""

    counts: np.ndarray  # (K,) patients at each declared level
    theta: np.ndarray  # the cutpoints, then the slopes
    slots: np.ndarray  # (cutpoints, columns): where in theta each column's slope at each cut is
    link: str
    covariance: np.ndarray
    log_likelihood: float
    separated: np.ndarray  # for each of theta: is the maximum at infinity?
    group_covariance: np.ndarray | None = None  # allowing for groups of alike patients
    n_groups: int | None = None
    effective_groups: np.ndarray | None = None  # for each of theta
    profile: np.ndarray | None = None  # (theta, 2): 95% profile-likelihood limits, or NaN

    @property
    def cutpoints(self) -> np.ndarray:
        return self.theta[: len(self.slots)]

    @property
    def slopes(self) -> np.ndarray:
        """(cutpoints, columns). Under proportional odds the rows are equal."""
        return self.theta[self.slots.astype(int)]

    @property
    def beta(self) -> np.ndarray:
        return self.slopes.mean(axis=0)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """(n, K) probabilities. A level that nobody had gets the share of half a patient."""
        seen = self.counts > 0
        spare = 0.5 / (self.counts.sum() + 0.5 * np.sum(~seen))
        result = np.full((len(x), len(seen)), spare)
        # Slopes that differ by cut can make the cutpoints cross. Sorting restores a distribution.
        h = np.sort(self.cutpoints - x @ self.slopes.T)
        result[:, seen] = probabilities(h, LINKS[self.link]) * (1 - spare * np.sum(~seen))
        return result
