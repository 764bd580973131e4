"""Tables that describe groups of patients. No group or statistic rests on fewer than five."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.data.tables.cells import key
from ontram_tf.data.tables.columns import Column
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.roster import STRAY, Roster

FEWEST = 5
_COLUMNS = ["predictor", "level", "group", "n", "share", "missing", "mean", "q1", "median", "q3"]
_OTHER = "(other)"


def cohort_tables(roster: Roster, cohort: Cohort) -> dict[str, pd.DataFrame]:
    """The kept patients on either side of the outcome's cut, and beside those left out."""
    lower, higher = cohort.outcomes.highest <= cohort.cut, cohort.labels > cohort.cut
    sides = {"all": np.ones_like(higher), "lower": lower, "higher": higher}
    tables = {"cohort": _described(cohort.predictors, cohort.weights, sides)}
    tables["flow"] = _flow(cohort)
    if roster.study.treatment:
        tables["treatment"] = _by_arm(cohort, roster.study.treatment)

    lines, outcome = roster.ids.index, roster.study.outcome
    is_kept = lines.isin(roster.rows)
    weights = np.ones(len(lines))
    if name := roster.study.weights:
        given = _leniently(roster.column(name, like=[1]), None).reindex(lines)
        weights = given.where((given >= 0) & (given % 1 == 0), 1).to_numpy()
    if weights[~is_kept].sum() < FEWEST:
        return tables | {"left_out": pd.DataFrame(columns=_COLUMNS)}
    codings = {outcome.column: list(map(str, outcome.values)), **cohort.coding}
    frame = pd.DataFrame(index=lines)
    for name, levels in codings.items():
        missing = outcome.missing if name == outcome.column else ()
        frame[name] = _leniently(roster.column(name, *missing, like=levels or [0]), levels)
    return tables | {
        "left_out": _described(frame, weights, {"kept": is_kept, "left out": ~is_kept})
    }


def _flow(cohort: Cohort) -> pd.DataFrame:
    """Rows of the table: how many there were, why some were left out, and how many remain."""
    reasons = cohort.exclusions["reason"].value_counts(sort=False).drop(STRAY, errors="ignore")
    steps = {"in the table": len(cohort.ids) + reasons.sum()}
    steps |= {f"left out: {reason}": count for reason, count in reasons.items()}
    return (
        pd.Series(steps | {"analysed": len(cohort.ids)}, name="rows")
        .rename_axis("step")
        .reset_index()
    )


def _by_arm(cohort: Cohort, treatment: str) -> pd.DataFrame:
    """The patients of each arm at each level, and in each range."""
    ends: dict[Any, Any] = {level: (level, level) for level in cohort.levels} | cohort.ranges
    order = sorted(ends, key=lambda value: sum(map(cohort.levels.index, ends[value])))
    rows = {
        "arm": cohort.predictors[treatment],
        "level": pd.Categorical(cohort.outcome, order),
        "n": cohort.weights.astype(int),
    }
    return pd.DataFrame(rows).groupby(["arm", "level"], observed=False).sum().reset_index()


def _leniently(column: Column, levels: list[str] | None) -> pd.Series:
    """Rows that were left out were never checked, so they may hold anything."""
    if levels is None:
        return column.keys.where(column.keys.map(lambda k: isinstance(k, float))).astype(float)
    names = dict.fromkeys(column.spellings, _OTHER) | {key(level): level for level in levels}
    shown = levels + [_OTHER] * (len(names) > len(levels))
    return column.keys.map(names).astype(pd.CategoricalDtype(shown))


def _described(
    frame: pd.DataFrame, weights: np.ndarray, groups: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    columns = {name: _yes_or_no(column) for name, column in frame.items()}
    rows = [
        {"predictor": name, "group": group, "missing": weights[rows] @ column[rows].isna()} | row
        for name, column in columns.items()
        for group, rows in groups.items()
        if weights[rows].sum() >= FEWEST
        for row in _summaries(column[rows].dropna(), weights[rows & column.notna().to_numpy()])
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"n": int, "missing": int})


def _yes_or_no(column: pd.Series) -> pd.Series:
    """A number that is 0 or 1 is better counted than given a median."""
    if column.dtype == "category" or set(column.dropna()) != {0, 1}:
        return column
    return column.map({0: "0", 1: "1"}).astype("category")


def _summaries(values: pd.Series, weights: np.ndarray) -> Iterator[dict[str, Any]]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        for level in values.cat.categories:
            n = weights @ (values == level)
            yield {"level": level, "n": n, "share": n / weights.sum() if len(values) else np.nan}
    elif len(each := values.repeat(weights.astype(int))) < FEWEST:
        yield {"n": len(each)}
    else:
        q1, median, q3 = each.quantile([0.25, 0.5, 0.75])
        yield {"n": len(each), "mean": each.mean(), "q1": q1, "median": median, "q3": q3}
