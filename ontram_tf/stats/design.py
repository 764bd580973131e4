"""From a table of predictors to a standardised design matrix, with columns bound by name."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ontram_tf.errors import InputError, listing

CONSTANT = "is constant"


@dataclass(frozen=True)
class Design:
    """The coding of predictors. A factor's first level is its reference."""

    columns: dict[str, list[str] | None]  # a factor's levels, or None for a number
    means: np.ndarray
    scales: np.ndarray
    aliased: dict[str, str]  # terms that cannot be estimated, each with the reason

    @classmethod
    def learn(cls, frame: pd.DataFrame, weights: np.ndarray) -> "Design":
        columns = {str(name): _levels(column) for name, column in frame.items()}
        design = cls(columns, np.empty(0), np.empty(0), {})
        x, weights = design.coded(frame).T.compress(weights > 0, axis=1).T, weights[weights > 0]
        means = weights @ x / weights.sum()
        centred = x - means
        scales = np.sqrt(weights @ centred**2 / weights.sum())
        varies = np.ptp(x, axis=0) > 0
        scales[~varies] = 1
        aliased = _aliased(centred * (varies / scales), design.terms)
        aliased |= {name: CONSTANT for name, levels in columns.items() if _single(levels)}
        return replace(design, means=means, scales=scales, aliased=aliased)

    @property
    def terms(self) -> list[str]:
        return [
            term
            for name, levels in self.columns.items()
            for term in ([name] if levels is None else [f"{name}[{v}]" for v in levels[1:]])
        ]

    @property
    def estimable(self) -> np.ndarray:
        return np.array([term not in self.aliased for term in self.terms], dtype=bool)

    @property
    def why_aliased(self) -> str:
        return "; ".join(f"{term!r} {reason}" for term, reason in self.aliased.items())

    def in_table_units(self, beta: np.ndarray) -> pd.Series:
        """Each term's effect per original unit, from those of the standardised columns."""
        effects = pd.Series(np.nan, pd.Index(self.terms, dtype=str))
        effects[self.estimable] = beta / self.scales[self.estimable]
        return effects

    def standardised(self, frame: pd.DataFrame) -> np.ndarray:
        """(n, estimable terms), centred and scaled as the training rows were."""
        return ((self.coded(frame) - self.means) / self.scales)[:, self.estimable]

    def coded(self, frame: pd.DataFrame) -> np.ndarray:
        """(n, terms), in the table's own units."""
        if absent := [name for name in self.columns if name not in frame]:
            raise InputError(
                f"The table lacks the predictors {listing(absent)}. It has {listing(frame, 30)}."
            )
        parts = [_code(frame[name], levels) for name, levels in self.columns.items()]
        return np.vstack([np.empty((0, len(frame))), *parts]).T


def _single(levels: list[str] | None) -> bool:
    return levels is not None and len(levels) < 2


def _levels(column: pd.Series) -> list[str] | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [str(level) for level in column.cat.categories]
    if is_numeric_dtype(column.infer_objects()):
        return None
    values = np.array([str(value) for value in column.factorize()[1]], dtype=object)
    words = values[pd.isna(pd.to_numeric(values, errors="coerce"))]
    if len(words) < len(values) / 2:
        raise InputError(
            f"Predictor {column.name!r} holds numbers as text"
            + (f", beside {listing(words)}" if len(words) else "")
            + ". Convert it to numbers, or to the dtype 'category' if it is a factor."
        )
    return sorted(values)


def _code(column: pd.Series, levels: list[str] | None) -> np.ndarray:
    if gaps := int(column.isna().sum()):
        raise InputError(
            f"Predictor {column.name!r} has {gaps} missing values. Impute them first, for "
            "instance with MissForest before ONTRAM in a pipeline."
        )
    if levels is None:
        numbers = pd.to_numeric(column, errors="coerce").to_numpy(float)
        if (bad := ~np.isfinite(numbers)).any():
            values = listing(column[bad].unique())
            raise InputError(f"Predictor {column.name!r} must hold finite numbers, not {values}.")
        return numbers[None]
    codes, values = column.factorize()
    if unseen := [value for value in values if str(value) not in levels]:
        raise InputError(
            f"Predictor {column.name!r} has the categories {listing(unseen)}, which the model "
            f"has not seen. It knows {listing(levels)}."
        )
    positions = np.array([levels.index(str(value)) for value in values], dtype=int)[codes]
    return np.arange(1, len(levels))[:, None] == positions


def _aliased(centred: np.ndarray, terms: list[str]) -> dict[str, str]:
    """Terms that are constant, or are determined by the terms before them."""
    gram = centred.T @ centred
    kept: list[int] = []
    reasons = {}
    for j, term in enumerate(terms):
        slopes = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, j])
        if gram[j, j] == 0:
            reasons[term] = CONSTANT
        elif gram[j, j] - slopes @ gram[kept, j] < 1e-10 * gram[j, j]:
            causes = [terms[i] for i, slope in zip(kept, slopes, strict=True) if abs(slope) > 1e-6]
            reasons[term] = f"is determined by {listing(causes)}"
        else:
            kept.append(j)
    return reasons
