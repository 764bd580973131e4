"""Outcomes as the models see them: a lowest level, a highest level and a weight."""

from dataclasses import dataclass, replace

import numpy as np

from ontram_tf.errors import InputError


@dataclass(frozen=True)
class Outcomes:
    bounds: np.ndarray  # (n, 2) class indices, equal where the level is known
    weights: np.ndarray  # frequencies
    n_classes: int

    @classmethod
    def exactly(cls, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> Outcomes:
        return cls(np.column_stack([labels, labels]).astype(int), weights, n_classes)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: np.ndarray) -> Outcomes:
        return replace(self, bounds=self.bounds[rows], weights=self.weights[rows])

    def times(self, factor: np.ndarray | float) -> Outcomes:
        return replace(self, weights=self.weights * factor)

    @property
    def lowest(self) -> np.ndarray:
        return self.bounds[:, 0]

    @property
    def highest(self) -> np.ndarray:
        return self.bounds[:, 1]

    @property
    def counts(self) -> np.ndarray:
        """(K,) patients who are known to be at each level."""
        is_exact = self.lowest == self.highest
        return np.bincount(self.lowest, self.weights * is_exact, self.n_classes)

    def among_seen(self) -> Outcomes:
        """The same outcomes on the scale of the levels that somebody is known to have."""
        seen = self.counts > 0
        ranks = np.cumsum(seen)
        bounds = np.column_stack([(ranks - seen)[self.lowest], ranks[self.highest] - 1])
        if np.any((bounds[:, 0] > bounds[:, 1]) & (self.weights > 0)):
            raise InputError(
                "An outcome range holds no level that a training patient is known to have, so its "
                "levels cannot be told apart. Make them one level."
            )
        return Outcomes(bounds, self.weights, int(seen.sum()))

    @property
    def effective_size(self) -> float:
        """Harrell's limiting sample size. For two levels it is the number of events."""
        counts, n = self.counts[self.counts > 0], self.counts.sum()
        return float(counts.min() if len(counts) == 2 else n - np.sum(counts**3) / n**2)
