"""The report's figures: which panels each has, and the files it is saved as."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ontram_tf.files import atomic
from ontram_tf.report import plots
from ontram_tf.report.view import METRIC_NAMES, Results
from ontram_tf.stats.terms import MODELS

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#000000", "#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00")
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # A user's "$" is no formula.
}
_MOST_PREDICTOR_PANELS = 40


def write_figures(results: Results, folder: Path) -> dict[str, Path]:
    """Save each figure that `results` has data for as PNG and PDF. Returns the PNGs by name."""
    written = {}
    with matplotlib.rc_context(_STYLE):
        for name, draw in _FIGURES.items():
            if (figure := draw(results)) is None:
                continue
            if results.description["synthetic"]:
                figure.suptitle("Synthetic data", x=0.01, ha="left", color="#b00020", size=9)
            written[name] = folder / f"{name}.png"
            with atomic(written[name]) as partial:
                figure.savefig(partial, dpi=150)
            figure.set_layout_engine("none")  # Laying out takes longer than drawing.
            with atomic(folder / f"{name}.pdf") as partial:
                figure.savefig(partial, metadata={"CreationDate": None})
    return written


def _panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4)
    rows = math.ceil(count / columns)
    figure = Figure((width * columns + 0.4, height * rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def _colour(results: Results, model: str) -> str:
    """The thesis's models keep their colours from one study to the next."""
    known = MODELS if set(MODELS) & set(results.models) else ()
    return _COLOURS[list(dict.fromkeys([*known, *results.models])).index(model) % len(_COLOURS)]


def _outcome(results: Results) -> Figure:
    figure, (ax,) = _panels(1, 4.5, 2.6)
    plots.plot_level_counts(ax, results.levels, results.level_counts(), results.description["cut"])
    ax.set_xlabel(results.description["outcome"])
    if results.levels == ["0", "1"] and results.sides["lower"] != "0":
        ax.set_xticks([0, 1], results.sides.values())
    return figure


def _predictors(results: Results) -> Figure | None:
    if not len(cohort := results.tables.get("cohort", pd.DataFrame())):
        return None
    predictors = list(cohort.groupby("predictor", sort=False))[:_MOST_PREDICTOR_PANELS]
    figure, axes = _panels(len(predictors), 2.4, 1.7)
    for ax, (name, rows) in zip(axes, predictors, strict=True):
        plots.plot_predictor(ax, rows, results.sides)
        ax.set_title(str(name))
    keys = [Patch(color=c, label=results.sides[side]) for side, c in plots.SIDE_COLOURS.items()]
    title = results.description["outcome"]
    figure.legend(handles=keys, title=title, loc="outside lower center", ncols=2)
    return figure


def _scores(results: Results) -> Figure:
    models = results.models
    figure, axes = _panels(len(METRIC_NAMES), 2.3, 0.8 + 0.25 * len(models))
    metrics = results.tables["metrics"].set_index(["metric", "model"])
    for number, (ax, (metric, title)) in enumerate(zip(axes, METRIC_NAMES.items(), strict=True)):
        plots.plot_scores(
            ax, metrics.loc[metric].loc[models], [_colour(results, m) for m in models]
        )
        ax.set_yticks(
            range(len(models)), [results.label(m) if number % 4 == 0 else "" for m in models]
        )
        ax.set_title(f"{title} (lower is better)" if metric in ("nll", "rps") else title)
    return figure


def _confusion(results: Results) -> Figure:
    size = max(2.2, 0.6 + 0.28 * len(results.levels))
    figure, axes = _panels(len(results.models), size, size + 0.25)
    for ax, model in zip(axes, results.models, strict=True):
        predictions, weights = results.predictions(model)
        plots.plot_confusion(ax, predictions.confusion(weights[:, None])[..., 0], results.levels)
        ax.set_title(results.label(model))
    return figure


def _roc(results: Results) -> Figure:
    figure, (ax,) = _panels(1, 3.8, 3.8)
    auc = results.tables["metrics"].set_index(["metric", "model"])["value"]["auc"]
    curves = {}
    for model in results.models:
        predictions, weights = results.predictions(model)
        label = f"{results.label(model)}, AUC {auc[model]:.3f}"
        curves[label] = (*predictions.roc(weights), _colour(results, model))
    plots.plot_roc(ax, curves)
    ax.set_title("{higher} against {lower}".format(**results.sides))
    return figure


def _by_term(table: str, plot: Callable[..., None]) -> Callable[[Results], Figure | None]:
    def draw(results: Results) -> Figure | None:
        if not len(effects := results.effects(table)):
            return None
        models = {
            results.label(str(model)): (rows, _colour(results, str(model)))
            for model, rows in effects.groupby("model", sort=False)
        }
        height = 0.9 + effects["term"].nunique() * (0.1 + 0.11 * len(models))
        figure, (ax,) = _panels(1, 6.5, min(height, 100))
        plot(ax, models)
        figure.legend(loc="outside lower center", ncols=min(len(models), 4))
        return figure

    return draw


def _learning(results: Results) -> Figure | None:
    if not (histories := results.image_histories()):
        return None
    figure, axes = _panels(len(histories), 3.8, 2.6)
    for ax, (model, history) in zip(axes, histories.items(), strict=True):
        plots.plot_learning(ax, history, _colour(results, model))
        ax.set_title(model)
    return figure


_FIGURES: dict[str, Callable[[Results], Figure | None]] = {
    "scores": _scores,
    "odds_ratios": _by_term("coefficients", plots.plot_forest),
    "coefficients_by_member": _by_term("coefficients_by_member", plots.plot_by_member),
    "confusion": _confusion,
    "roc": _roc,
    "outcome": _outcome,
    "predictors": _predictors,
    "learning_curves": _learning,
}
