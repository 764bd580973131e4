"""Tables and figures in the layout of Oliveira et al. (2023), in a result folder's `paper`."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ontram_tf.csv_files import write_csv
from ontram_tf.report.canvas import COLOURS, panels, save_figure, styled
from ontram_tf.report.view import METRIC_NAMES, Results
from ontram_tf.results import PAPER

Grid = Mapping[str, Mapping[str, str]]  # a model's name, by series and then by encoder


def compare(folder: Path, name: str, grid: Grid, metrics: Sequence[str] = ("auc", "f1")) -> None:
    """The scores and intervals of those models of `grid` that were run."""
    results = Results.read(folder)
    cells = [(series, *cell) for series, row in grid.items() for cell in row.items()]
    table = pd.DataFrame(cells, columns=["series", "encoder", "model"])
    table = table.merge(results.tables["metrics"].query("metric in @metrics"))
    if table.empty:
        return
    with styled():
        figure, axes = panels(len(metrics), 1.6 + 0.7 * table["encoder"].nunique(), 3)
        for ax, metric in zip(axes, metrics, strict=True):
            _dots(ax, table[table["metric"] == metric], "encoder", "series")
            ax.set_ylabel(f"{METRIC_NAMES[metric]}, with its 95% interval")
        _save(results, folder, name, table, figure)


def fold_tables(folder: Path, models: Sequence[str]) -> None:
    """Mean and SD of AUC and F1 over the folds, and the paired tests of every two `models`."""
    results, chosen = Results.read(folder), "model in @models and metric in ['auc', 'f1']"
    scores = results.tables["fold_metrics"].query(chosen).groupby(["model", "metric"], sort=False)
    _save(results, folder, "scores", scores["value"].agg(["mean", "std"]).reset_index())
    tests = results.table("fold_tests", "model", "against", "metric").query(chosen)
    for metric, own in tests[tests["against"].isin(models)].groupby("metric"):
        _save(results, folder, f"paired_tests_{metric}", own)


def normalised_coefficients(folder: Path, models: Sequence[str]) -> None:
    """Each term's share in the sum of absolute standardised slopes: mean and SD over the folds."""
    results = Results.read(folder)
    rows = results.effects("coefficients_by_member").query("model in @models")
    if rows.empty:
        return
    table = rows.groupby(["model", "term"], sort=False)["share"].agg(["mean", "std"]).reset_index()
    mean, sd = table["mean"], table["std"]
    with styled():
        figure, (ax,) = panels(1, 2 + 0.6 * table["term"].nunique(), 3)
        _dots(ax, table.assign(value=mean, ci_low=mean - sd, ci_high=mean + sd), "term", "model")
        ax.set_ylabel("Share, mean ± SD over folds")
        _save(results, folder, "normalised_coefficients", table, figure)


def _dots(ax: Axes, rows: pd.DataFrame, across: str, series: str) -> None:
    ticks, groups = pd.Index(rows[across].unique()), rows.groupby(series, sort=False)
    for number, ((label, own), colour) in enumerate(zip(groups, cycle(COLOURS))):
        x = ticks.get_indexer(own[across]) + 0.7 * ((number + 0.5) / len(groups) - 0.5)
        ax.vlines(x, own["ci_low"], own["ci_high"], color=colour)
        ax.plot(x, own["value"], "o", color=colour, ms=4.5, label=label)
    ax.set_xticks(np.arange(len(ticks)), ticks, rotation=25, ha="right")
    ax.set_xlim(-0.5, len(ticks) - 0.5)


def _save(
    results: Results, folder: Path, name: str, table: pd.DataFrame, figure: Figure | None = None
) -> None:
    synthetic = results.description["synthetic"]
    write_csv(
        folder / PAPER / f"{name}.csv", table.assign(data="synthetic") if synthetic else table
    )
    if figure:
        keys = figure.axes[0].get_legend_handles_labels()
        figure.legend(*keys, loc="outside lower center", ncols=3)
        save_figure(figure, folder / PAPER, name, synthetic)
