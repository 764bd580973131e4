"""The scores of predicted probabilities, for many weightings of the patients at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

METRICS = ("nll", "rps", "qwk", "accuracy", "auc", "sensitivity", "specificity", "f1")
AT_CUT = ("auc", "sensitivity", "specificity", "f1")


@dataclass(frozen=True)
class Predictions:
    """Class indices (n,) and probabilities (n, K). Classes above the index `cut` are positive.

    Methods take `counts` (n, B): how often each patient occurs in each of B samples.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    cut: int

    def scores(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """(B,) values for each metric, NaN where it is undefined."""
        n_classes, n = self.probabilities.shape[1], counts.sum(axis=0)
        confusion = self.confusion(counts)
        distance = np.subtract.outer(range(n_classes), range(n_classes))[..., None] ** 2
        by_chance = confusion.sum(axis=1)[:, None] * confusion.sum(axis=0) / n
        (_, false_positive), (false_negative, true_positive) = self._confusion_at_cut(counts)
        negatives, positives = self._by_risk(counts)
        below = np.cumsum(negatives, axis=0) - negatives / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            nll, rps = self._losses @ counts / n
            shares = {name: hits / of for name, (hits, of) in self.proportions(counts).items()}
            return shares | {
                "nll": nll,
                "rps": rps,
                "qwk": 1 - (distance * confusion).sum((0, 1)) / (distance * by_chance).sum((0, 1)),
                "auc": (positives * below).sum(0) / (positives.sum(0) * negatives.sum(0)),
                "f1": true_positive / (true_positive + (false_positive + false_negative) / 2),
            }

    def proportions(self, counts: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Hits and trials of the scores that are plain proportions."""
        negative, positive = self._confusion_at_cut(counts)
        return {
            "accuracy": (np.trace(self.confusion(counts)), counts.sum(axis=0)),
            "sensitivity": (positive[1], positive.sum(axis=0)),
            "specificity": (negative[0], negative.sum(axis=0)),
        }

    def confusion(self, counts: np.ndarray) -> np.ndarray:
        """(observed level, most probable level, B)."""
        n_classes = self.probabilities.shape[1]
        return _cross(self.labels, self.probabilities.argmax(axis=1), n_classes, n_classes, counts)

    def roc(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates, from (0, 0) to (1, 1)."""
        flagged = np.cumsum(self._by_risk(weights[:, None])[:, ::-1, 0], axis=1)
        with np.errstate(invalid="ignore"):
            false, true = np.pad(flagged / flagged[:, -1:], [(0, 0), (1, 0)])
        return false, true

    @cached_property
    def _losses(self) -> np.ndarray:
        n, n_classes = self.probabilities.shape
        observed = self.labels[:, None] <= np.arange(n_classes - 1)
        rps = np.mean((self.probabilities.cumsum(axis=1)[:, :-1] - observed) ** 2, axis=1)
        return np.array([-np.log(self.probabilities[np.arange(n), self.labels]), rps])

    @cached_property
    def _risk(self) -> np.ndarray:
        # Rounded, so that patients tie wherever their probabilities add up to the same.
        return self.probabilities[:, self.cut + 1 :].sum(axis=1).round(14)

    @cached_property
    def _risk_ranks(self) -> np.ndarray:
        return np.unique(self._risk, return_inverse=True)[1]

    def _confusion_at_cut(self, counts: np.ndarray) -> np.ndarray:
        return _cross(self.labels > self.cut, self._risk > 0.5, 2, 2, counts)

    def _by_risk(self, counts: np.ndarray) -> np.ndarray:
        ranks = self._risk_ranks
        return _cross(self.labels > self.cut, ranks, 2, ranks.max() + 1, counts)


def _cross(
    rows: np.ndarray, columns: np.ndarray, height: int, width: int, counts: np.ndarray
) -> np.ndarray:
    """Cross-tabulate two codes in each sample: (height, width, B)."""
    n = len(rows)
    cells = csr_array((np.ones(n), (rows * width + columns, np.arange(n))), (height * width, n))
    return (cells @ counts).reshape(height, width, -1)
