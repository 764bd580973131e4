"""Stratified splits."""

import numpy as np
import pandas as pd

from ontram_tf.errors import InputError


def stratified_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold 0..n_folds-1 for each row. Strata are dealt out in turn, so rare ones are welcome."""
    folds = np.empty(len(strata), dtype=int)
    folds[np.lexsort([rng.random(len(strata)), strata])] = np.arange(len(strata)) % n_folds
    return folds


def drawn_folds(
    strata: np.ndarray, groups: np.ndarray | None, count: int, seed: int
) -> pd.Categorical:
    """Folds that balance `strata`, as far as keeping each of `groups` whole allows."""
    if len(strata) < 2 * count:
        raise InputError(f"{len(strata)} patients are too few for {count} folds.")
    if groups is None:
        codes = stratified_folds(strata, count, np.random.default_rng(seed))
    elif (n_groups := len(np.unique(groups))) < count:
        raise InputError(f"{n_groups} groups are too few for {count} folds. Lower `folds`.")
    else:
        codes = _grouped(strata, groups, count, seed)
    return pd.Categorical.from_codes(codes, [str(fold + 1) for fold in range(count)])


def _grouped(strata: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each group, largest first, joins the fold that has least of what it brings."""
    _, groups = np.unique(groups, return_inverse=True)
    sizes = pd.crosstab(groups, strata).to_numpy(float)
    held, folds = np.zeros((count, sizes.shape[1])), np.empty(len(sizes), int)
    ties = np.random.default_rng(seed).random(len(sizes))
    for group in np.lexsort([ties, -sizes.sum(axis=1)]):
        crowding = held @ (sizes[group] / sizes.sum(axis=0))
        folds[group] = np.lexsort([held.sum(axis=1), crowding])[0]
        held[folds[group]] += sizes[group]
    return folds[groups]
