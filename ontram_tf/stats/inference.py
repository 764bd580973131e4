"""A model's effects in all patients, with intervals that allow for gaps, groups and an image."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.errors import FitError, InputError
from ontram_tf.stats.coefficients import Estimates
from ontram_tf.stats.design import Design
from ontram_tf.stats.effects import readable
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.linear_fit import LinearFit
from ontram_tf.stats.multiple_imputation import imputations
from ontram_tf.stats.outcomes import Outcomes

CROSS_FITTED = "cross-fitted"


@dataclass(frozen=True)
class Analysis:
    frame: pd.DataFrame  # with its gaps
    design: Design
    outcomes: Outcomes
    levels: Sequence[Any]
    link: str = "logit"
    nonproportional: Sequence[str] = ()
    groups: np.ndarray | None = None
    adjusters: np.ndarray | None = None  # (n, some): what the images say, out of fold
    with_profile: bool = False
    seed: int | None = None

    @cached_property
    def adjusted(self) -> Estimates:
        return self._estimates(self._completed, np.ones(self._x.shape[1], bool))

    def crude(self, predictor: str) -> Estimates:
        """The predictor alone, on the same imputations."""
        own = self._columns_of([predictor])
        return self._estimates(self._completed[: None if self.has_gaps(own) else 1], own)

    def complete_cases(self) -> Analysis:
        """The same analysis of the patients without gaps."""
        rows = self.frame[list(self.design.columns)].notna().all(axis=1).to_numpy()
        frame, outcomes, design = self.frame[rows], self.outcomes[rows], self.design
        if np.count_nonzero(outcomes.counts) < 2:
            raise InputError("Too few patients have every predictor.")
        design = Design.learn(frame, outcomes.weights, design.knots, design.interactions)
        arrays = {"groups": self.groups, "adjusters": self.adjusters}
        own: Any = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, frame=frame, outcomes=outcomes, design=design, **own)

    def has_gaps(self, columns: Any = slice(None)) -> bool:
        return bool(np.isnan(self._x[:, columns]).any())

    def coefficients(self) -> pd.DataFrame:
        """The rows of coefficients.csv. Beside an image term, cutpoints mean nothing."""
        first = 0 if self.adjusters is None else len(self.levels) - 1
        return self.adjusted.table()[first:].reset_index(drop=True)

    def effects(self, units: Mapping[str, float]) -> pd.DataFrame:
        """The rows of effects.csv."""
        adjusted = readable(self.adjusted, units).assign(n=self.outcomes.weights.sum())
        if self.adjusters is not None:
            return adjusted.assign(analysis="image-adjusted")
        crude = (readable(self.crude(name), units, name) for name in self.design.columns)
        tables = {"crude": pd.concat(crude).assign(n=adjusted["n"].max()), "adjusted": adjusted}
        if self.has_gaps():
            with suppress(InputError, FitError):  # The complete rows may be too few to fit.
                complete = self.complete_cases()
                table = readable(complete.adjusted, units)
                tables["complete cases"] = table.assign(n=complete.outcomes.weights.sum())
        return pd.concat(table.assign(analysis=name) for name, table in tables.items())

    @property
    def _n_adjusters(self) -> int:
        return 0 if self.adjusters is None else self.adjusters.shape[1]

    @cached_property
    def _x(self) -> np.ndarray:
        x = self.design.standardised(self.frame, with_gaps=True)
        return x if self.adjusters is None else np.hstack([x, self.adjusters])

    @cached_property
    def _rows(self) -> np.ndarray:
        """Where there are gaps, each patient that a row stands for is imputed apart."""
        every = np.arange(len(self.outcomes))
        return every.repeat(self.outcomes.weights.astype(int)) if self.has_gaps() else every

    @cached_property
    def _outcomes(self) -> Outcomes:
        own = self.outcomes[self._rows]
        return own.times(1 / own.weights) if self.has_gaps() else own

    @cached_property
    def _completed(self) -> list[np.ndarray]:
        if not self.has_gaps():
            return [self._x]
        rng = np.random.default_rng(self.seed)
        design, paired = self.design, {name for pair in self.design.interactions for name in pair}
        categories = [
            self._columns_of([name])
            for name, levels in design.columns.items()
            if name not in paired and (levels or self.frame[name].nunique() == 2)
        ]
        return list(imputations(self._x[self._rows], self._outcomes, categories, rng))

    def _columns_of(self, predictors: Sequence[str]) -> np.ndarray:
        return np.append(self.design.of(predictors), np.zeros(self._n_adjusters, bool))

    def _estimates(self, tables: list[np.ndarray], columns: np.ndarray) -> Estimates:
        design, n_terms = self.design, self.design.estimable.sum()
        by_cut = self._columns_of(self.nonproportional)
        groups = None if self.groups is None else self.groups[self._rows]
        fits: list[LinearFit] = []
        for x in tables:
            problem = Problem(x[:, columns], self._outcomes, self.link, by_cut[columns])
            fit = problem.allow_for(groups, problem.maximise())
            is_plain = len(tables) == 1 and groups is None
            fits.append(problem.profiled(fit) if self.with_profile and is_plain else fit)
        unused = np.array(design.terms)[design.estimable][~columns[:n_terms]]
        design = replace(design, aliased=design.aliased | dict.fromkeys(unused, "is left out"))
        method = "maximum likelihood" if self.adjusters is None else CROSS_FITTED
        return Estimates(fits, design, self.levels, method)
