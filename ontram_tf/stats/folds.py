"""Stratified splits."""

import numpy as np


def stratified_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold 0..n_folds-1 for each row. Strata are dealt out in turn, so rare ones are welcome."""
    folds = np.empty(len(strata), dtype=int)
    folds[np.lexsort([rng.random(len(strata)), strata])] = np.arange(len(strata)) % n_folds
    return folds
