"""The report's tables, as text. They hold aggregates only."""

from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.report.view import METRIC_NAMES, Results


def report_tables(results: Results) -> dict[str, pd.DataFrame]:
    makers = {
        "metrics": _scores,
        "comparisons": _comparisons,
        "coefficients": _odds_ratios,
        "cohort": _cohort,
        "exclusions": _exclusions,
        "left_out": _left_out,
        "members": _members,
    }
    made = {
        name: make(results) for name, make in makers.items() if len(results.tables.get(name, ()))
    }
    return {name: table for name, table in made.items() if table.size}


def _with_interval(value: float, low: float, high: float, spec: str = "z.3f") -> str:
    if np.isnan(value):
        return "undefined"
    return f"{value:{spec}}" + ("" if np.isnan(low) else f" ({low:{spec}} to {high:{spec}})")


def _grid(rows: pd.Series, columns: pd.Series, cells: list[str]) -> pd.DataFrame:
    """Cells by row and column, both in order of appearance."""
    long = pd.Series(cells, pd.MultiIndex.from_arrays([rows, columns]), dtype=str)
    return long.unstack().reindex(index=rows.unique(), columns=columns.unique()).fillna("")


def _scores(results: Results) -> pd.DataFrame:
    rows = results.tables["metrics"]
    cells = list(map(_with_interval, rows["value"], rows["ci_low"], rows["ci_high"]))
    return _grid(rows["metric"].map(METRIC_NAMES), rows["model"].map(results.label), cells)


def _comparisons(results: Results) -> pd.DataFrame:
    rows = results.tables["comparisons"].query("metric in ['nll', 'rps', 'auc']")
    cells = list(map(_with_interval, rows["difference"], rows["ci_low"], rows["ci_high"]))
    pairs = rows["model"].map(results.label) + " minus " + rows["against"].map(results.label)
    return _grid(pairs, rows["metric"].map(METRIC_NAMES), cells)


def _odds_ratios(results: Results) -> pd.DataFrame:
    rows = results.effects("coefficients")
    size = rows[["estimate", "ci_low", "ci_high"]].abs().max(axis=1).groupby(rows["term"]).max()
    cells = [
        _odds_ratio(row, size[row.term]) if np.isfinite(row.estimate) else row.method.split(";")[0]
        for row in rows.itertuples()
    ]
    return _grid(rows["term"], rows["model"].map(results.label), cells)


def _odds_ratio(row: Any, size: float) -> str:
    """With enough digits to show a term whose log odds ratios are at most `size`."""
    digits = 3 if size > 0.1 else 2 - int(np.floor(np.log10(max(size, 1e-12))))
    return _with_interval(row.odds_ratio, row.odds_ratio_low, row.odds_ratio_high, f"#.{digits}g")


def _cohort(results: Results) -> pd.DataFrame:
    rows = results.tables["cohort"]
    table = _described(rows, {"all": "All"} | results.sides)
    table.insert(len(table.columns), "Missing", _missing(rows, "all"), True)
    return table


def _left_out(results: Results) -> pd.DataFrame:
    rows = results.tables["left_out"]
    table = _described(rows, {"kept": "Kept", "left out": "Left out"})
    return table.assign(**{f"Missing, {g}": _missing(rows, g) for g in ("kept", "left out")})


def _described(rows: pd.DataFrame, titles: dict[str, str]) -> pd.DataFrame:
    labels = rows["predictor"] + (": " + rows["level"]).where(rows["level"] != "", "")
    cells = [
        f"{row.n:.0f} ({np.nan_to_num(row.share):.1%})"
        if row.level
        else "too few"
        if np.isnan(row.median)
        else f"{row.median:g} ({row.q1:g} to {row.q3:g})"
        for row in rows.itertuples()
    ]
    return _grid(labels, rows["group"].map(titles), cells)


def _missing(rows: pd.DataFrame, group: str) -> list[str]:
    """Each variable's count of gaps, on its first row."""
    own = rows[rows["group"] == group]
    return own["missing"].map("{:.0f}".format).mask(own["predictor"].duplicated(), "").tolist()


def _exclusions(results: Results) -> pd.DataFrame:
    return results.tables["exclusions"]["reason"].value_counts().to_frame("Left out")


def _members(results: Results) -> pd.DataFrame:
    rows = results.tables["members"].dropna(subset="val_loss")
    rows = rows.assign(name=rows["model"] + ", from " + rows["start"].astype(str))
    by_start = rows.groupby("name")["best_epoch"]
    return pd.DataFrame(
        {
            "Networks": by_start.size(),
            "Best epoch, median": by_start.median().map("{:g}".format),
            "Best at epoch 0": by_start.agg(lambda epochs: (epochs == 0).sum()),
        }
    )
