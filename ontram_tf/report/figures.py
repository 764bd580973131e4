"""The report's figures: which panels each has, and the files it is saved as."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ontram_tf.report import plots
from ontram_tf.report.canvas import COLOURS, panels, save_figure, styled
from ontram_tf.report.view import METRIC_NAMES, Results
from ontram_tf.stats.calibration import binned
from ontram_tf.stats.scoring import calibrated_cuts
from ontram_tf.stats.terms import THESIS_MODELS

Series = dict[str, tuple[pd.DataFrame, str]]  # rows and their colour, by label
_MOST_PREDICTOR_PANELS = 40


def write_figures(results: Results, folder: Path) -> dict[str, Path]:
    """Save each figure that `results` has data for as PNG and PDF. Returns the PNGs by name."""
    synthetic = results.description["synthetic"]
    for stale in (file for name in _FIGURES for file in folder.glob(f"{name}.p[nd][gf]")):
        stale.unlink()
    with styled():
        drawn = ((name, draw(results)) for name, draw in _FIGURES.items())
        return {name: save_figure(f, folder, name, synthetic) for name, f in drawn if f is not None}


def _colour(results: Results, model: str) -> str:
    """The thesis's models keep their colours from one study to the next."""
    known = THESIS_MODELS if set(THESIS_MODELS) & set(results.models) else ()
    return COLOURS[list(dict.fromkeys([*known, *results.models])).index(model) % len(COLOURS)]


def _outcome(results: Results) -> Figure:
    figure, (ax,) = panels(1, 4.5, 2.6)
    counts, cut = results.level_counts(), results.description["cut"]
    plots.plot_level_counts(ax, results.level_names, counts, cut)
    ax.set_xlabel(results.description["outcome"])
    return figure


def _predictors(results: Results) -> Figure | None:
    if not len(cohort := results.table("cohort")):
        return None
    predictors = list(cohort.groupby("predictor", sort=False))[:_MOST_PREDICTOR_PANELS]
    figure, axes = panels(len(predictors), 2.4, 1.7)
    for ax, (name, rows) in zip(axes, predictors, strict=True):
        plots.plot_predictor(ax, rows, results.sides)
        ax.set_title(str(name))
    keys = [Patch(color=c, label=results.sides[side]) for side, c in plots.SIDE_COLOURS.items()]
    title = results.description["outcome"]
    figure.legend(handles=keys, title=title, loc="outside lower center", ncols=2)
    return figure


def _scores(results: Results) -> Figure:
    models = results.models
    figure, axes = panels(len(METRIC_NAMES), 2.3, 0.8 + 0.25 * len(models))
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
    figure, axes = panels(len(results.models), size, size + 0.25)
    for ax, model in zip(axes, results.models, strict=True):
        predictions, weights = results.predictions(model)
        plots.plot_confusion(ax, predictions.confusion(weights[:, None])[..., 0], results.levels)
        ax.set_title(results.label(model))
    return figure


def _roc(results: Results) -> Figure:
    figure, (ax,) = panels(1, 3.8, 3.8)
    auc = results.tables["metrics"].set_index(["metric", "model"])["value"]["auc"]
    curves = {}
    for model in results.models:
        predictions, weights = results.predictions(model)
        label = f"{results.label(model)}, AUC {auc[model]:.3f}"
        curves[label] = (*predictions.roc(weights), _colour(results, model))
    plots.plot_roc(ax, curves)
    ax.set_title("{higher} against {lower}".format(**results.sides))
    return figure


def _by_term(results: Results, models: Series, plot: Callable[..., None]) -> Figure | None:
    if not models:
        return None
    terms = pd.concat(rows["term"] for rows, _ in models.values()).nunique()
    figure, (ax,) = panels(1, 6.5, min(1.1 + terms * (0.1 + 0.11 * len(models)), 100))
    plot(ax, models, results.link)
    figure.legend(loc="outside lower center", ncols=min(len(models), 3))
    return figure


def _by_model(results: Results, rows: pd.DataFrame) -> Series:
    groups = rows.groupby("model", sort=False)
    return {results.label(str(m)): (own, _colour(results, str(m))) for m, own in groups}


def _effects(results: Results) -> Figure | None:
    others = {"Crude": "0.65", "Complete cases": "#8c6d31"}
    analyses = {
        name: (
            rows.assign(term=rows["predictor"] + ", " + rows["contrast"]),
            others.get(name.split(",")[0]) or _colour(results, rows["model"].iloc[0]),
        )
        for name, rows in results.analyses().items()
    }
    models = analyses or _by_model(results, results.effects("coefficients"))
    return _by_term(results, models, plots.plot_forest)


def _by_member(results: Results) -> Figure | None:
    models = _by_model(results, results.effects("coefficients_by_member"))
    return _by_term(results, models, plots.plot_by_member)


def _calibration(results: Results) -> Figure | None:
    curves: dict[int, dict[str, tuple[np.ndarray, np.ndarray, str]]] = defaultdict(dict)
    for model in results.models:
        predictions, weights = results.predictions(model)
        for at in calibrated_cuts(predictions):
            points = binned(at.risk, at.events, weights)
            curves[at.cut][results.label(model)] = (*points, _colour(results, model))
    if not curves:
        return None
    figure, axes = panels(
        len(curves), 2.5 if len(curves) > 1 else 4, 2.5 if len(curves) > 1 else 4, 3
    )
    for ax, (cut, own) in zip(axes, curves.items(), strict=True):
        plots.plot_calibration(ax, own)
        is_binary = len(results.levels) == 2
        ax.set_title(results.level_names[1] if is_binary else f"Above {results.levels[cut]}")
    columns = 4 if len(curves) > 1 else 2
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=columns)
    return figure


def _decision_curves(results: Results) -> Figure | None:
    if not len(results.table("decision_curves")):
        return None
    figure, (ax,) = panels(1, 6, 3)
    plots.plot_net_benefit(ax, _by_model(results, results.tables["decision_curves"]))
    ax.set_title("{higher} against {lower}".format(**results.sides))
    figure.legend(loc="outside right upper")
    return figure


def _treatment(results: Results) -> Figure | None:
    if not len(rows := results.table("treatment")):
        return None
    counts = rows.pivot_table("n", "arm", "level", sort=False)
    counts = counts.rename(columns=dict(zip(results.levels, results.level_names, strict=True)))
    figure, (ax,) = panels(1, 6.5, 1.1 + 0.55 * len(counts))
    plots.plot_arms(ax, counts)
    ax.set_ylabel(results.description["settings"]["treatment"])
    title = results.description["outcome"]
    figure.legend(title=title, loc="outside lower center", ncols=min(counts.shape[1], 8))
    return figure


def _learning(results: Results) -> Figure | None:
    if not (histories := results.image_histories()):
        return None
    figure, axes = panels(len(histories), 3.8, 2.6)
    for ax, (model, history) in zip(axes, histories.items(), strict=True):
        plots.plot_learning(ax, history, _colour(results, model))
        ax.set_title(model)
    return figure


_FIGURES: dict[str, Callable[[Results], Figure | None]] = {
    "scores": _scores,
    "odds_ratios": _effects,
    "treatment": _treatment,
    "coefficients_by_member": _by_member,
    "calibration": _calibration,
    "decision_curves": _decision_curves,
    "confusion": _confusion,
    "roc": _roc,
    "outcome": _outcome,
    "predictors": _predictors,
    "learning_curves": _learning,
}
