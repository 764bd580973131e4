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

    Where an outcome is a range, `highest` is its upper end. The NLL counts every patient, the
    scores at the cut those whose side is known, and the others those whose level is known.

    Methods take `counts` (n, B): how often each patient occurs in each of B samples.
    """

    labels: np.ndarray
    probabilities: np.ndarray
    cut: int
    highest: np.ndarray | None = None

    def scores(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """(B,) values for each metric, NaN where it is undefined."""
        n_classes, confusion = self.probabilities.shape[1], self.confusion(counts)
        n_exact = confusion.sum(axis=(0, 1))
        distance = np.subtract.outer(range(n_classes), range(n_classes))[..., None] ** 2
        by_chance = confusion.sum(axis=1)[:, None] * confusion.sum(axis=0) / n_exact
        (_, false_positive), (false_negative, true_positive) = self._confusion_at_cut(counts)
        negatives, positives = self._by_risk(counts)
        below = np.cumsum(negatives, axis=0) - negatives / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            nll, rps = self._losses @ counts / [counts.sum(axis=0), n_exact]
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
        confusion = self.confusion(counts)
        return {
            "accuracy": (np.trace(confusion), confusion.sum(axis=(0, 1))),
            "sensitivity": (positive[1], positive.sum(axis=0)),
            "specificity": (negative[0], negative.sum(axis=0)),
        }

    def confusion(self, counts: np.ndarray) -> np.ndarray:
        """(observed level, most probable level, B)."""
        k, most_probable = self.probabilities.shape[1], self.probabilities.argmax(axis=1)
        return _cross(self.labels, most_probable, (k, k), self.is_exact, counts)

    @property
    def is_exact(self) -> np.ndarray:
        return self.labels == self._highest

    @cached_property
    def events(self) -> np.ndarray:
        return self.labels > self.cut

    @cached_property
    def side_is_known(self) -> np.ndarray:
        return self.events == (self._highest > self.cut)

    @cached_property
    def risk(self) -> np.ndarray:
        # Rounded, so that patients tie wherever their probabilities add up to the same.
        return self.probabilities[:, self.cut + 1 :].sum(axis=1).round(14)

    def roc(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates, from (0, 0) to (1, 1)."""
        flagged = np.cumsum(self._by_risk(weights[:, None])[:, ::-1, 0], axis=1)
        with np.errstate(invalid="ignore"):
            false, true = np.pad(flagged / flagged[:, -1:], [(0, 0), (1, 0)])
        return false, true

    @property
    def _highest(self) -> np.ndarray:
        return self.labels if self.highest is None else self.highest

    @cached_property
    def _losses(self) -> np.ndarray:
        classes = np.arange(self.probabilities.shape[1])
        observed = self.labels[:, None] <= classes
        rps = np.mean((self.probabilities.cumsum(axis=1) - observed)[:, :-1] ** 2, axis=1)
        possible = observed & (classes <= self._highest[:, None])
        return np.array([-np.log(self.probabilities.sum(1, where=possible)), rps * self.is_exact])

    @cached_property
    def _risk_ranks(self) -> np.ndarray:
        return np.unique(self.risk, return_inverse=True)[1]

    def _confusion_at_cut(self, counts: np.ndarray) -> np.ndarray:
        return _cross(self.events, self.risk > 0.5, (2, 2), self.side_is_known, counts)

    def _by_risk(self, counts: np.ndarray) -> np.ndarray:
        ranks = self._risk_ranks
        return _cross(self.events, ranks, (2, ranks.max() + 1), self.side_is_known, counts)


def _cross(
    rows: np.ndarray,
    columns: np.ndarray,
    shape: tuple[int, int],
    kept: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Cross-tabulate two codes of the `kept` patients in each sample: (*shape, B)."""
    n, cell = len(rows), rows * shape[1] + columns
    cells = csr_array((1.0 * kept, (cell, np.arange(n))), (shape[0] * shape[1], n))
    return (cells @ counts).reshape(*shape, -1)
