"""The columns that say who a row is, which group it is in, and how many patients it stands for."""

import numpy as np
import pandas as pd

from ontram_tf.data.matching import plain_id
from ontram_tf.data.tables.columns import Column
from ontram_tf.errors import InputError, listing, warn

_ROUNDED = r"\d[.,]\d+[eE]\+\d+"


def check_ids(ids: pd.Series, where: str) -> None:
    """`ids` are indexed by line."""
    problems = []
    if len(blank := ids.index[ids == ""]):
        problems.append(f"{where} has no ID on line {listing(blank)}.")
    if len(rounded := ids.index[ids.str.fullmatch(_ROUNDED)]):
        problems.append(
            f"{where}: a spreadsheet has rounded the ID on line {listing(rounded)}, as in 1.2E+11. "
            "Export the column as text."
        )
    elif len(twice := ids[ids.duplicated() & (ids != "")].unique()):
        problems.append(
            f"{where} has {listing(twice, 30)} more than once. Keep one row per patient."
        )
    if problems:
        raise InputError(*problems)
    if len(alike := ids.index[ids.map(plain_id).duplicated(keep=False)]):
        warn(
            f"The IDs on line {listing(alike)} differ only in spelling, yet count as two patients."
        )


def frequencies(column: Column) -> pd.Series:
    weights = column.numbers()
    if len(bad := weights.index[~((weights >= 0) & (weights % 1 == 0))]):
        raise InputError(
            f"{column.where} must hold frequencies, whole numbers from 0 up, but line "
            f"{listing(bad)} does not."
        )
    return weights


def group_numbers(column: Column) -> np.ndarray:
    """Each row's group, counting from 0 in the order of the rows."""
    if len(gaps := column.keys.index[column.keys.isna()]):
        raise InputError(f"{column.where} gives no group on line {listing(gaps)}.")
    return column.keys.factorize()[0]
