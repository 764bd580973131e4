"""The patients of a study: the table joined to the scans, and who was left out."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ontram_tf.data.columns import Column, Value
from ontram_tf.data.matching import find_scans, match_ids, plain_id
from ontram_tf.data.tables import Table, read_table
from ontram_tf.errors import InputError, listing, warn
from ontram_tf.stats.folds import stratified_folds
from ontram_tf.study.definition import Study


@dataclass(frozen=True)
class Cohort:
    """Patients in the order of their IDs, so that the order of the table's rows has no effect."""

    ids: list[str]
    predictors: pd.DataFrame  # with their gaps
    levels: list[Value]
    labels: np.ndarray
    cut: int  # the index of the highest level that counts as negative
    weights: np.ndarray
    folds: pd.Categorical
    scans: dict[str, Path]
    exclusions: pd.DataFrame

    @property
    def outcome(self) -> np.ndarray:
        return np.array(self.levels, dtype=object)[self.labels]

    def roles(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the test rows, and of the validation rows, which are the next fold's."""
        return self.folds.codes == fold, self.folds.codes == (fold + 1) % len(self.folds.categories)


def load_cohort(study: Study, folder: Path) -> Cohort:
    """Read and check the study's table. Paths are relative to `folder`."""
    named = [study.id, study.outcome.column, study.weights, *study.all_predictors]
    table = read_table(folder / study.table, set(filter(None, named)), study.decimal)
    spelling = {name.casefold(): name for name in named if name}
    for name in (*study.recode, *study.missing, *study.factors):
        table[name]  # A misspelt name would otherwise leave its codes in the data.
        if name not in named and name.casefold() in spelling:
            raise InputError(
                f"Spell {name!r} as {spelling[name.casefold()]!r} throughout the study."
            )

    def column(name: str, *missing: Value) -> Column:
        return Column.read(
            table, name, study.recode.get(name), [*study.missing.get(name, ()), *missing]
        )

    ids = patient_ids(table, study.id)
    outcome = column(study.outcome.column, *study.outcome.missing)
    labels = outcome.indices(study.outcome.levels, "Add them to `levels` or to `missing`.")
    weights = frequencies(column(study.weights)) if study.weights else pd.Series(1.0, ids.index)
    scans, strays = _scans(study, folder, ids.tolist())

    reasons = pd.Series("", ids.index)
    reasons[weights == 0] = "weight of zero"
    reasons[~ids.isin(scans) & bool(study.images)] = "no scan"
    reasons[labels.isna()] = "missing outcome"
    rows = ids.index[reasons[ids.index] == ""]
    left_out = [*zip(ids.drop(rows), reasons.drop(rows), strict=True)]
    left_out += [(patient, "scan without a row in the table") for patient in strays]
    exclusions = pd.DataFrame(left_out, columns=["id", "reason"])
    if rows.empty:
        counts = ", ".join(f"{n} {why}" for why, n in exclusions["reason"].value_counts().items())
        raise InputError(f"{table.path}: no patient is left ({counts}).")

    indices, cut = labels[rows].to_numpy(int), study.outcome.split
    levels = list(study.outcome.levels)
    strata = indices > cut if study.stratify == "cut" else indices
    if study.outcome.cut is not None:
        indices, levels, cut = (indices > cut).astype(int), [0, 1], 0
    predictors = {
        name: _predictor(column(name)[rows], study.factors.get(name))
        for name in study.all_predictors
    }
    if isinstance(study.folds, str):
        folds = _given_folds(column(study.folds)[rows])
    else:
        folds = _drawn_folds(strata, study.folds, study.seed)
    return Cohort(
        ids=ids[rows].tolist(),
        predictors=pd.DataFrame(predictors, rows).reset_index(drop=True),
        levels=levels,
        labels=indices,
        cut=cut,
        weights=weights[rows].to_numpy(),
        folds=folds,
        scans={patient: scans[patient] for patient in ids[rows] if scans},
        exclusions=exclusions,
    )


def patient_ids(table: Table, name: str | None) -> pd.Series:
    """The IDs by line, in natural order: 9 before 10. Without a column, rows count from 1."""
    if name is None:
        return pd.Series(np.arange(1, len(table.cells) + 1), table.cells.index).astype(str)
    ids = table[name]
    if len(blank := ids.index[ids == ""]):
        raise InputError(f"{table.path}, column {name!r}, has no ID on line {listing(blank)}.")
    if len(twice := ids[ids.duplicated()].unique()):
        raise InputError(
            f"{table.path}, column {name!r}, has {listing(twice)} more than once. "
            "Keep one row per patient."
        )
    if len(alike := ids.index[ids.map(plain_id).duplicated(keep=False)]):
        warn(
            f"The IDs on line {listing(alike)} differ only in spelling, yet count as two patients."
        )
    return ids.sort_values(key=lambda texts: texts.map(_natural))


def frequencies(column: Column) -> pd.Series:
    weights = column.numbers()
    if len(bad := weights.index[~((weights >= 0) & (weights % 1 == 0))]):
        raise InputError(
            f"{column.where} must hold frequencies, whole numbers from 0 up, but line "
            f"{listing(bad)} does not."
        )
    return weights


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), text.casefold()) + "\n" + text


def _scans(study: Study, folder: Path, ids: list[str]) -> tuple[dict[str, Path], list[str]]:
    """Each table ID's scan, and the IDs of the scans that belong to no row."""
    if not study.images:
        return {}, []
    found = find_scans(folder, study.images.path, ids)
    matches = match_ids(ids, found)
    if not matches:
        raise InputError(
            f"No ID in the table, such as {listing(ids, 3)}, matches a scan's, such as "
            f"{listing(found, 3)}. Check `id` and `images.path`."
        )
    strays = sorted(found.keys() - matches.values(), key=_natural)
    return {row: found[scan] for row, scan in matches.items()}, strays


def _predictor(column: Column, factor: Value | tuple[Value, ...] | None) -> pd.Series:
    values = column.predictor(factor)
    if suspects := column.suspected_codes():
        warn(
            f"Predictor {column.name!r} has {listing(suspects)}. If that means unknown, list it "
            "under [missing]."
        )
    if factor is None and column.may_be_coded():
        warn(
            f"Predictor {column.name!r} counts as a number. If it holds codes for categories, "
            "list it under [factors]."
        )
    return values


def _drawn_folds(strata: np.ndarray, count: int, seed: int) -> pd.Categorical:
    if len(strata) < 2 * count:
        raise InputError(f"{len(strata)} patients are too few for {count} folds.")
    codes = stratified_folds(strata, count, np.random.default_rng(seed))
    return pd.Categorical.from_codes(codes, [str(fold + 1) for fold in range(count)])


def _given_folds(column: Column) -> pd.Categorical:
    folds = pd.Categorical(column.factor())
    if folds.isna().any() or len(folds.categories) < 3:
        raise InputError(f"{column.where} must give every patient one of at least three folds.")
    return folds
