"""Checks on what a Python caller hands to the estimator."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ontram_tf.errors import InputError, listing


def as_frame(table: Any) -> pd.DataFrame:
    """A DataFrame with unique text names. An array's columns are called x0, x1, ..."""
    if isinstance(table, pd.DataFrame):
        frame = table.rename(columns=str)
    elif np.ndim(table) == 2:
        frame = pd.DataFrame(table).add_prefix("x").infer_objects()
    else:
        raise InputError(
            "The predictors must be a DataFrame or an array of shape (patients, predictors). "
            f"Received: {type(table).__name__} of shape {np.shape(table)}"
        )
    if frame.columns.has_duplicates:
        raise InputError(f"Columns {listing(frame.columns[frame.columns.duplicated()])} repeat.")
    return frame


def check_same_patients(**given: Any) -> int:
    """The number of rows, once lengths and pandas indexes are known to agree."""
    given = {name: value for name, value in given.items() if value is not None}
    lengths = {name: len(value) for name, value in given.items()}
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise InputError(f"Every input needs one row per patient. Received lengths: {lengths}")
    indexed = {k: v.index for k, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)}
    for name, index in list(indexed.items())[1:]:
        first = next(iter(indexed))
        if not index.equals(indexed[first]):
            raise InputError(
                f"`{name}` is indexed differently from `{first}`, so their rows may be different "
                f"patients. Align them first, as in {name}.loc[{first}.index]."
            )
    return next(iter(lengths.values()))


def encode_outcome(
    y: Any, levels: Iterable[Any] | None, ranges: Mapping[Any, Sequence[Any]] | None
) -> tuple[list[Any], np.ndarray]:
    """The levels, lowest first, and the indices (n, 2) of each patient's lowest and highest."""
    if np.ndim(y) != 1:
        raise InputError(f"`y` must hold one level per patient. Received shape {np.shape(y)}.")
    outcome = pd.Series(y)
    if gaps := int(outcome.isna().sum()):
        raise InputError(f"The outcome is missing for {gaps} patients. Leave them out.")
    if levels is not None:
        declared = pd.Index(list(levels))
    elif isinstance(outcome.dtype, pd.CategoricalDtype) and outcome.cat.ordered:
        declared = outcome.cat.categories
    elif is_numeric_dtype(outcome.infer_objects()) and not ranges:
        declared = pd.Index(np.unique(outcome))
    else:
        raise InputError(
            f"The order of the outcome's values {listing(outcome.unique())} is unknown. "
            "Give `levels`, lowest first."
        )
    if declared.has_duplicates:
        raise InputError(f"`levels` must all differ. Received: {listing(declared, 30)}")

    codes, values = outcome.factorize()
    index_of = {level: (index, index) for index, level in enumerate(declared)}
    for value, ends in (ranges or {}).items():
        indices = declared.get_indexer(list(ends)).tolist()
        if value in index_of or len(indices) != 2 or not 0 <= indices[0] < indices[1]:
            raise InputError(
                f"The range {value!r} must be no level itself, and name a lower and a higher "
                f"level. Received: {list(ends)}"
            )
        index_of[value] = (indices[0], indices[1])
    if unknown := [value for value in values if value not in index_of]:
        raise InputError(
            f"The outcome has the values {listing(unknown)}, which are not among its levels "
            f"{declared.tolist()}."
        )
    if declared.dtype.kind == "f" and (declared % 1 == 0).all():
        declared = declared.astype(int)
    return declared.tolist(), np.array([index_of[value] for value in values])[codes]


def check_weights(sample_weight: Any, n: int) -> np.ndarray:
    weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weights.shape != (n,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise InputError("`sample_weight` must hold one finite frequency of 0 or more per row.")
    return weights


def check_groups(groups: Any) -> np.ndarray:
    """Each row's group, counting from 0."""
    codes, names = pd.Series(groups).factorize()
    if codes.min() < 0 or len(names) < 2:
        raise InputError("`groups` must give every row a group, and hold at least two.")
    return codes


def check_images(images: Any, model: str) -> tuple[int, ...]:
    """The shape of one volume, as (x, y, z, channels)."""
    shape = getattr(images, "shape", ())
    if len(shape) not in (4, 5):
        raise InputError(
            f"{model} needs `images`, an array of shape (n, x, y, z) or (n, x, y, z, channels). "
            f"Received: {shape or type(images).__name__}"
        )
    return (*shape[1:], 1)[:4]


def check_validation(validation: Any, n: int) -> np.ndarray:
    """A mask of the validation rows, from a mask or from positions."""
    mask = np.zeros(n, dtype=bool)
    try:
        mask[np.asarray(validation)] = True
    except IndexError as error:
        raise InputError(f"`validation` must be a mask or positions of rows: {error}") from None
    return mask
