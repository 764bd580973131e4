"""From a table of predictors to a standardised design matrix, with columns bound by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ontram_tf.errors import InputError, listing
from ontram_tf.stats import splines

CONSTANT = "is constant"


@dataclass(frozen=True)
class Design:
    """The coding of predictors. A factor's first level is its reference."""

    columns: dict[str, list[str] | None]  # a factor's levels, or None for a number
    knots: dict[str, list[float]]
    interactions: Sequence[Sequence[str]]
    means: np.ndarray
    scales: np.ndarray
    aliased: dict[str, str]  # terms that cannot be estimated, each with the reason
    no_reference: Sequence[str] = ()  # factors whose reference level no training row has

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        weights: np.ndarray,
        knots: Mapping[str, int | Sequence[float]] | None = None,
        interactions: Sequence[Sequence[str]] = (),
    ) -> Design:
        """`knots` are those of each spline, or their number."""
        columns = {str(name): _levels(column) for name, column in frame.items()}
        if factors := [name for name in knots or () if columns[name] is not None]:
            raise InputError(f"A spline needs numbers, and {listing(factors)} is a factor.")
        placed = {
            name: splines.place(name, _code(frame[name], None)[0], weights, wanted)
            for name, wanted in (knots or {}).items()
        }
        design = cls(columns, placed, interactions, np.empty(0), np.empty(0), {})
        if len(set(terms := design.terms)) < len(terms):
            twice = {term for term in terms if terms.count(term) > 1}
            raise InputError(f"Two terms would be called {listing(twice)}. Rename the column.")
        x = design.coded(frame)
        if not weights.all():
            x, weights = x.T.compress(weights > 0, axis=1).T, weights[weights > 0]
        no_reference = [
            name
            for name, levels in columns.items()
            if levels and not _single(levels) and x[:, design._own(name)].any(axis=1).all()
        ]
        means = weights @ x / weights.sum()
        varies = np.ptp(x, axis=0) > 0
        x -= means
        gram = x.T * weights @ x / weights.sum()
        scales = np.where(varies, np.sqrt(np.diag(gram)), 1)
        aliased = _aliased(gram * np.outer(varies / scales, varies / scales), terms)
        aliased |= {name: CONSTANT for name, levels in columns.items() if _single(levels)}
        return replace(
            design, means=means, scales=scales, aliased=aliased, no_reference=no_reference
        )

    @cached_property
    def terms(self) -> list[str]:
        return [term for term, _ in self._terms()]

    @property
    def owners(self) -> list[tuple[str, ...]]:
        """The predictor of each term, or the two of an interaction."""
        return [owners for _, owners in self._terms()]

    def main_effects(self) -> Design:
        """For `coded` alone: the same columns, without splines and interactions."""
        return replace(self, knots={}, interactions=())

    def of(self, predictors: Sequence[str]) -> np.ndarray:
        """Which of the estimable terms are the main effects of `predictors`."""
        return self._own(*predictors)[self.estimable]

    @property
    def unanchored(self) -> np.ndarray:
        """The terms that are fitted against another reference than their names say."""
        pairs = (pair for pair in self.interactions if set(pair) & set(self.no_reference))
        names = {*self.no_reference, *(name for pair in pairs for name in pair)}
        return np.array([set(owners) <= names for owners in self.owners], dtype=bool)

    def _own(self, *predictors: str) -> np.ndarray:
        return np.array([len(o) == 1 and o[0] in predictors for o in self.owners], dtype=bool)

    @cached_property
    def estimable(self) -> np.ndarray:
        return np.array([term not in self.aliased for term in self.terms], dtype=bool)

    @property
    def why_aliased(self) -> str:
        return "; ".join(f"{term!r} {reason}" for term, reason in self.aliased.items())

    def in_table_units(self, beta: np.ndarray) -> pd.Series:
        """Each term's effect per original unit, from those of the standardised columns."""
        effects = pd.Series(np.nan, pd.Index(self.terms, dtype=str))
        effects[self.estimable] = beta / self.scales[self.estimable]
        return effects.mask(self.unanchored)

    def standardised(self, frame: pd.DataFrame, with_gaps: bool = False) -> np.ndarray:
        """(n, estimable terms), centred and scaled as the training rows were."""
        x = self.coded(frame, with_gaps)
        x -= self.means
        x /= self.scales
        return x if self.estimable.all() else x[:, self.estimable]

    def coded(self, frame: pd.DataFrame, with_gaps: bool = False) -> np.ndarray:
        """(n, terms), in the table's own units. Where gaps are allowed, their terms are NaN."""
        if absent := [name for name in self.columns if name not in frame]:
            raise InputError(
                f"The table lacks the predictors {listing(absent)}. It has {listing(frame, 30)}."
            )
        code = _code_with_gaps if with_gaps else _code
        linear = {name: code(frame[name], levels) for name, levels in self.columns.items()}
        parts = [
            splines.basis(part[0], self.knots[name]) if name in self.knots else part
            for name, part in linear.items()
        ]
        parts += [
            1.0 * a * b for x, z in self.interactions for a, b in product(linear[x], linear[z])
        ]
        return np.vstack([np.empty((0, len(frame))), *parts]).T

    def _terms(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        linear = {
            name: [name] if levels is None else [f"{name}[{level}]" for level in levels[1:]]
            for name, levels in self.columns.items()
        }
        for name, terms in linear.items():
            curved = (name + "'" * order for order in range(1, len(self.knots.get(name, ())) - 1))
            yield from ((term, (name,)) for term in (*terms, *curved))
        for x, z in self.interactions:
            yield from ((f"{a}:{b}", (x, z)) for a, b in product(linear[x], linear[z]))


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
    if gaps := np.count_nonzero(column.array.isna()):
        raise InputError(
            f"Predictor {column.name!r} has {gaps} missing values. Impute them first, for "
            "instance with MissForest before ONTRAM in a pipeline."
        )
    if levels is None:
        parsed = column if is_numeric_dtype(column) else pd.to_numeric(column, errors="coerce")
        numbers = parsed.to_numpy(float)
        if (bad := ~np.isfinite(numbers)).any():
            values = listing(column[bad].unique())
            raise InputError(f"Predictor {column.name!r} must hold finite numbers, not {values}.")
        return numbers[None]
    codes, distinct = column.array.factorize()
    seen = list(distinct)
    if unseen := [value for value in seen if str(value) not in levels]:
        raise InputError(
            f"Predictor {column.name!r} has the categories {listing(unseen)}, which the model "
            f"has not seen. It knows {listing(levels)}."
        )
    positions = np.array([levels.index(str(value)) for value in seen], dtype=int)[codes]
    return np.arange(1, len(levels))[:, None] == positions


def _code_with_gaps(column: pd.Series, levels: list[str] | None) -> np.ndarray:
    known = _code(column.dropna(), levels)
    coded = np.full((len(known), len(column)), np.nan)
    coded[:, column.notna()] = known
    return coded


def _aliased(gram: np.ndarray, terms: list[str]) -> dict[str, str]:
    """Terms that are constant, or are determined by the terms before them."""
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
