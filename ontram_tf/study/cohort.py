"""The patients of a study as the models see them: predictors, outcome, weights and folds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ontram_tf.data.tables.cells import Value
from ontram_tf.data.tables.patients import group_numbers
from ontram_tf.errors import listing, warn
from ontram_tf.study.roster import Roster
from ontram_tf.study.splits import assign_folds

Coding = Mapping[str, list[str] | None]  # a factor's levels, or None for a number


@dataclass(frozen=True)
class Cohort:
    """Patients in the order of their IDs, so that the order of the table's rows has no effect."""

    ids: list[str]
    predictors: pd.DataFrame  # with their gaps
    levels: list[Value]
    labels: np.ndarray  # -1 for a new patient whose outcome is unknown
    cut: int  # the index of the highest level that counts as negative
    weights: np.ndarray
    folds: pd.Categorical
    exclusions: pd.DataFrame
    groups: np.ndarray | None = None  # numbered from 0

    @property
    def outcome(self) -> np.ndarray:
        return np.array([*self.levels, None], dtype=object)[self.labels]

    @property
    def coding(self) -> Coding:
        return {
            str(name): column.cat.categories.tolist() if column.dtype == "category" else None
            for name, column in self.predictors.items()
        }

    def roles(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the test rows, and of the validation rows, which are the next fold's."""
        return self.folds.codes == fold, self.folds.codes == (fold + 1) % len(self.folds.categories)

    def predictions(self, model: str, probabilities: np.ndarray) -> pd.DataFrame:
        """The rows of predictions.csv. Patients that no model was fitted on have no fold."""
        columns = {"model": model, "id": self.ids, "fold": self.folds, "observed": self.outcome}
        if np.any(self.weights != 1):
            columns["frequency"] = self.weights
        if self.groups is not None:
            columns["cluster"] = self.groups + 1
        names = (f"p_{level}" for level in self.levels)
        table = pd.DataFrame(columns | dict(zip(names, probabilities.T, strict=True)))
        return table.drop(
            columns=[name for name in ("fold", "observed") if table[name].isna().all()]
        )


def load_cohort(roster: Roster, coding: Coding | None = None) -> Cohort:
    """Raises every problem of the table. With a fitted study's `coding`, no folds are drawn."""
    study, rows, predictors = roster.study, roster.rows, {}
    for name in study.all_predictors:
        with roster.problems.noted():
            predictors[name] = (
                _coded(roster, name, coding[name]) if coding else _learnt(roster, name)
            )
    groups = None
    if study.group:
        with roster.problems.noted():
            groups = group_numbers(roster.column(study.group)[rows])
    roster.problems.raise_any()

    levels, cut = roster.labels[rows].fillna(-1).to_numpy(int), study.outcome.split
    sides = np.where(levels < 0, -1, levels > cut)
    if coding is None:
        folds = assign_folds(roster, sides if study.stratify == "cut" else levels, groups)
    else:
        folds = pd.Categorical([None] * len(rows))
    is_binary = study.outcome.cut is not None
    return Cohort(
        ids=roster.ids[rows].tolist(),
        predictors=pd.DataFrame(predictors, rows).reset_index(drop=True),
        levels=study.outcome.fitted_levels,
        labels=sides if is_binary else levels,
        cut=0 if is_binary else cut,
        weights=roster.weights[rows].to_numpy(),
        folds=folds,
        exclusions=roster.exclusions,
        groups=groups,
    )


def _learnt(roster: Roster, name: str) -> pd.Series:
    factor, is_number = roster.study.factors.get(name), name in roster.study.numeric
    like = () if factor is None else factor if isinstance(factor, tuple) else (factor,)
    column = roster.column(name, like=like)[roster.rows]
    values = column.numbers_or_remedy() if is_number else column.predictor(factor)
    if suspects := column.suspected_codes():
        warn(
            f"Predictor {name!r} has {listing(suspects)}. If that means unknown, list it under "
            "[missing]."
        )
    if factor is None and (letters := column.abbreviations()):
        warn(
            f"Predictor {name!r} has the level {listing(letters)}. If that is short for another "
            "level, recode it."
        )
    if factor is None and not is_number and column.may_be_coded():
        warn(
            f"Predictor {name!r} counts as a number. If it holds codes for categories, list it "
            "under [factors]; if not, under `numeric`."
        )
    elif factor is None and column.may_be_a_score():
        warn(
            f"Predictor {name!r} counts as a factor, as its codes have labels. If it is a score, "
            "list it under `numeric`; if not, under [factors]."
        )
    return values


def _coded(roster: Roster, name: str, levels: list[str] | None) -> pd.Series:
    column = roster.column(name, like=levels or [0])[roster.rows]
    if levels is None:
        return column.numbers_or_remedy()
    return column.with_levels(
        levels, "The models have not seen that. Recode it, or leave it empty."
    )
