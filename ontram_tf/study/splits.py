"""Each patient's fold: drawn, or read from a column."""

import numpy as np
import pandas as pd

from ontram_tf.errors import InputError
from ontram_tf.stats.folds import drawn_folds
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
