"""The patients of a study as the models see them: predictors, outcome, weights and folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ontram_tf.data.tables.cells import Value
from ontram_tf.data.tables.patients import group_numbers
from ontram_tf.errors import listing, warn
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.scoring import range_name
from ontram_tf.study.roster import Roster
from ontram_tf.study.splits import assign_folds

Coding = Mapping[str, list[str] | None]  # a factor's levels, or None for a number


@dataclass(frozen=True)
class Cohort:
    """Patients in the order of their IDs, so that the order of the table's rows has no effect."""

    ids: list[str]
    predictors: pd.DataFrame  # with their gaps
    levels: list[Value]
    outcomes: Outcomes  # with bounds of -1 for a new patient whose outcome is unknown
    cut: int  # the index of the highest level that counts as negative
    folds: pd.Categorical
    exclusions: pd.DataFrame
    groups: np.ndarray | None = None  # numbered from 0
    targets: dict[str, np.ndarray] = field(default_factory=dict)  # each biomarker's labels, or -1

    @property
    def labels(self) -> np.ndarray:
        """The level's index; for a range, its lower end's."""
        return self.outcomes.lowest

    @property
    def weights(self) -> np.ndarray:
        return self.outcomes.weights

    @property
    def ranges(self) -> dict[str, tuple[Value, Value]]:
        pairs = np.unique(self.outcomes.bounds[self.labels != self.outcomes.highest], axis=0)
        ends = [(self.levels[low], self.levels[high]) for low, high in pairs]
        return {range_name(*pair): pair for pair in ends}

    @property
    def outcome(self) -> np.ndarray:
        values = np.array([*self.levels, None], dtype=object)[self.outcomes.bounds]
        is_range = self.labels != self.outcomes.highest
        values[is_range, 0] = [range_name(*ends) for ends in values[is_range]]
        return values[:, 0]

    @property
    def coding(self) -> Coding:
        return {
            str(name): column.cat.categories.tolist() if column.dtype == "category" else None
            for name, column in self.predictors.items()
        }

    def roles(self, *tested: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the `tested` folds, and of the next other fold, which validates."""
        codes, count = self.folds.codes, len(self.folds.categories)
        later = ((fold + 1) % count for fold in tested)
        validating = next((fold for fold in later if fold not in tested), count)
        return np.isin(codes, tested), codes == validating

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
            groups = _groups(roster, study.group, is_fitted=coding is None)
    targets = {}
    for name, biomarker in study.biomarkers.items() if coding is None else ():
        with roster.problems.noted():
            column = roster.column(biomarker.column, like=biomarker.levels)[rows]
            labels = column.indices(biomarker.levels, f"Give [biomarker.{name}] its `levels`.")
            targets[name] = labels.fillna(-1).to_numpy(int)
    roster.problems.raise_any()

    levels, cut = roster.bounds.loc[rows].to_numpy(), study.outcome.split
    sides = np.where(levels < 0, -1, levels > cut)
    if coding is None:
        folds = assign_folds(roster, (sides if study.stratify == "cut" else levels)[:, 0], groups)
    else:
        folds = pd.Categorical([None] * len(rows))
    is_binary, names = study.outcome.cut is not None, study.outcome.fitted_levels
    return Cohort(
        ids=roster.ids[rows].tolist(),
        predictors=pd.DataFrame(predictors, rows).reset_index(drop=True),
        levels=names,
        outcomes=Outcomes(
            sides if is_binary else levels, roster.weights[rows].to_numpy(), len(names)
        ),
        cut=0 if is_binary else cut,
        folds=folds,
        exclusions=roster.exclusions,
        groups=groups,
        targets=targets,
    )


def _groups(roster: Roster, name: str, is_fitted: bool) -> np.ndarray | None:
    """Another cohort may be one hospital, or not say which."""
    if is_fitted:
        return group_numbers(roster.column(name)[roster.rows])
    if name in roster.table and (column := roster.column(name)[roster.rows]).keys.notna().all():
        return group_numbers(column) if len(column.spellings) > 1 else None
    if roster.study.outcome.column in roster.table:
        warn(f"Not every patient has a {name!r}, so these scores' intervals ignore the groups.")
    return None


def _learnt(roster: Roster, name: str) -> pd.Series:
    factor, is_number = roster.study.factors.get(name), name in roster.study.numeric
    like = () if factor is None else factor if isinstance(factor, tuple) else (factor,)
    column = roster.column(name, like=like)[roster.rows]
    if name == roster.study.treatment:
        return column.factor(factor)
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
