"""The report's tables, as text. They hold aggregates only."""

from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.report.view import METRIC_NAMES, Results

_MOST_COLUMNS = 5


def report_tables(results: Results) -> dict[str, pd.DataFrame]:
    makers: dict[str, Callable[[Results], pd.DataFrame]] = {
        "metrics": _scores,
        "comparisons": _comparisons,
        "coefficients": _without_interval,
        "effects": _effects,
        "calibration": _calibration,
        "diagnostics": _diagnostics,
        "biomarkers": partial(_scores, table="biomarkers"),
        "flow": lambda results: results.tables["flow"].set_index("step").astype(int),
        "cohort": _cohort,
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


def _scores(results: Results, table: str = "metrics") -> pd.DataFrame:
    rows = results.tables[table]
    cells = list(map(_with_interval, rows["value"], rows["ci_low"], rows["ci_high"], strict=True))
    grid = _grid(rows["metric"].map(METRIC_NAMES), rows["model"].map(results.label), cells)
    return grid if grid.shape[1] <= _MOST_COLUMNS else grid.T[["NLL", "RPS", "QWK", "AUC", "F1"]]


def _comparisons(results: Results) -> pd.DataFrame:
    rows = results.tables["comparisons"].query("metric in ['nll', 'rps', 'auc']")
    if len(results.models) > _MOST_COLUMNS:
        rows = rows[rows["against"] == results.models[0]]
    cells = list(
        map(_with_interval, rows["difference"], rows["ci_low"], rows["ci_high"], strict=True)
    )
    pairs = rows["model"].map(results.label) + " minus " + rows["against"].map(results.label)
    return _grid(pairs, rows["metric"].map(METRIC_NAMES), cells)


def _effects(results: Results) -> pd.DataFrame:
    rows = pd.concat(results.analyses(), names=["column"]).reset_index("column")
    names = rows["predictor"] + ", " + rows["contrast"]
    cells = [
        effect_text(row) + ("" if np.isnan(row.p_value) else f"\n{p_text(row.p_value)}")
        for row in rows.itertuples()
    ]
    return _grid(names, rows["column"], cells)


def _without_interval(results: Results) -> pd.DataFrame:
    rows = results.effects("coefficients")
    rows = rows[rows["method"].str.endswith("no interval")]
    cells = list(map(effect_text, rows.itertuples()))
    return _grid(rows["term"], rows["model"].map(results.label), cells)


def effect_text(row: Any) -> str:
    """With enough digits to show a small effect."""
    if not np.isfinite(row.estimate):
        return str(row.method).split(";")[0]
    size = np.nanmax([abs(row.estimate), 2 * row.std_error, 1e-12])
    digits = 3 if size > 0.1 else 2 - int(np.floor(np.log10(size)))
    return _with_interval(row.effect, row.effect_low, row.effect_high, f"#.{digits}g")


def p_text(p: float) -> str:
    return "" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.{3 if p < 0.1 else 2}f}"


def _calibration(results: Results) -> pd.DataFrame:
    rows = results.tables["calibration"]
    rows = rows[rows["cut"] == results.levels[results.description["cut"]]]
    cells = list(
        map(_with_interval, rows["value"], rows["ci_low"], rows["ci_high"], repeat("z.2f"))
    )
    return _grid(rows["model"].map(results.label), rows["measure"].str.capitalize(), cells)


def _diagnostics(results: Results) -> pd.DataFrame:
    rows = results.tables["diagnostics"]
    rows = rows[rows["model"] == rows["model"].iloc[0]].set_index("predictor")
    table = rows["vif"].map("{:.2f}".format).to_frame("VIF")
    if rows["p_value"].notna().any():
        table["Same effect at every cut"] = rows["p_value"].map(p_text)
    return table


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
