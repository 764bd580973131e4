"""Each patient's fold: drawn, drawn by group, or read from a column."""

import numpy as np
import pandas as pd

from ontram_tf.errors import InputError
from ontram_tf.stats.folds import stratified_folds
from ontram_tf.study.roster import Roster


def assign_folds(roster: Roster, strata: np.ndarray, groups: np.ndarray | None) -> pd.Categorical:
    study = roster.study
    if isinstance(study.folds, int):
        return drawn_folds(strata, groups, study.folds, study.seed)

    column = roster.column(study.folds)[roster.rows]
    folds = pd.Categorical(column.factor())
    if folds.isna().any() or len(folds.categories) < 3:
        raise InputError(f"{column.where} must give every patient one of at least three folds.")
    if groups is not None and pd.Series(folds.codes).groupby(groups).nunique().max() > 1:
        raise InputError(f"{column.where} splits a {study.group!r} over several folds.")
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
