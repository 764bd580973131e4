"""Single panels. Each draws plain numbers on the `ax` it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ontram_tf.stats.links import LOGIT, Link

SIDE_COLOURS = {"lower": "#8fb8d8", "higher": "#d9824b"}
_GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.8, "zorder": 0}
_ROW_HEIGHT = 0.7


def plot_level_counts(ax: Axes, levels: Sequence[str], counts: np.ndarray, cut: int) -> None:
    colours = [SIDE_COLOURS["higher" if i > cut else "lower"] for i in range(len(levels))]
    ax.bar_label(ax.bar(range(len(levels)), counts, color=colours), fmt="%d", padding=2)
    ax.set_xticks(range(len(levels)), levels)
    ax.set_ylabel("Patients")
    ax.margins(y=0.12)


def plot_predictor(ax: Axes, rows: pd.DataFrame, sides: Mapping[str, str]) -> None:
    """Stacked counts for a factor; median and quartiles for a number. `rows` are cohort.csv's."""
    left = np.zeros(rows["level"].nunique())
    for position, (side, colour) in enumerate(SIDE_COLOURS.items()):
        own = rows[rows["group"] == side]
        if own.empty:  # Too few patients to show.
            continue
        if rows["level"].iloc[0]:
            ax.barh(range(len(own)), own["n"], left=left, color=colour, tick_label=own["level"])
            left = left + own["n"].to_numpy()
            ax.set_xlabel("Patients")
        else:
            ax.barh(position, own["q3"] - own["q1"], 0.5, own["q1"], color=colour)
            ax.vlines(own["median"], position - 0.3, position + 0.3, color="0.15")
            ax.set_yticks([0, 1], sides.values())
            ax.set_xlabel("Median and quartiles")
            ax.use_sticky_edges = False
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.invert_yaxis()


def plot_scores(ax: Axes, rows: pd.DataFrame, colours: Sequence[str]) -> None:
    """One metric: a point and an interval for each model."""
    ax.hlines(range(len(rows)), rows["ci_low"], rows["ci_high"], colors=colours)
    ax.scatter(rows["value"], range(len(rows)), c=colours, zorder=3)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(4))


def plot_confusion(ax: Axes, counts: np.ndarray, levels: Sequence[str]) -> None:
    """Counts, shaded by their share of the observed level."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "0.1"
        text = ax.text(column, row, f"{count:.0f}", ha="center", va="center", color=colour, size=8)
        text.set_in_layout(False)
    ax.set_xticks(range(len(levels)), levels)
    ax.set_yticks(range(len(levels)), levels)
    ax.set(xlabel="Most probable", ylabel="Observed")


def plot_roc(ax: Axes, curves: Mapping[str, tuple[np.ndarray, np.ndarray, str]]) -> None:
    ax.axline((0, 0), slope=1, **_GUIDE)
    for number, (label, (false, true, colour)) in enumerate(curves.items()):
        # POLR and SI-LSx coincide, so every second curve is dashed.
        ax.plot(false, true, "--" if number % 2 else "-", color=colour, label=label)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", aspect="equal")
    ax.legend(loc="lower right")


def plot_forest(ax: Axes, models: Mapping[str, tuple[pd.DataFrame, str]], link: Link) -> None:
    """Effects by term. A hollow point has no interval."""
    for label, rows, colour, y in _dodged(ax, models):
        ax.hlines(y, rows["effect_low"], rows["effect_high"], color=colour)
        face = colour if rows["effect_low"].notna().any() else "white"
        ax.plot(rows["effect"], y, "o", color=colour, mfc=face, ms=4.5, label=label)
    ax.axvline(abs(link.exponent), **_GUIDE)
    ax.set_xlabel(
        f"{link.effect.capitalize()} for a {'lower' if link.exponent < 0 else 'higher'} level"
    )
    if link.exponent:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(_ratio_ticks(*ax.get_xlim()))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())


def plot_calibration(ax: Axes, curves: Mapping[str, tuple[np.ndarray, np.ndarray, str]]) -> None:
    ax.axline((0, 0), slope=1, **_GUIDE)
    for label, (risk, observed, colour) in curves.items():
        ax.plot(risk, observed, "o-", color=colour, ms=2.5, linewidth=0.9, label=label)
    ax.set(xlabel="Predicted", ylabel="Observed", xlim=(0, 1), ylim=(0, 1), aspect="equal")


def plot_net_benefit(ax: Axes, models: Mapping[str, tuple[pd.DataFrame, str]]) -> None:
    for label, (rows, colour) in models.items():
        ax.plot(rows["threshold"], rows["net_benefit"], color=colour, linewidth=1, label=label)
    ax.plot(rows["threshold"], rows["all"], ":", color="0.4", label="Act on all")
    ax.axhline(0, color="0.4", linewidth=0.8, linestyle="--", label="Act on none")
    top = max(rows["all"].max(), 0.01) * 1.1
    ax.set(xlabel="Threshold of risk", ylabel="Net benefit", xlim=(0, 1), ylim=(-top / 6, top))


def plot_arms(ax: Axes, counts: pd.DataFrame) -> None:
    """The stacked bars of a trial. `counts` has a row per arm and a column per level."""
    shares = 100 * counts.div(counts.sum(axis=1), axis=0)
    ends, places = shares.cumsum(axis=1), np.arange(len(counts))
    for (level, own), depth in zip(
        shares.items(), np.linspace(0.08, 0.95, counts.shape[1]), strict=True
    ):
        style = {"color": colormaps["Blues"](depth), "edgecolor": "white", "label": level}
        bars = ax.barh(places, own, 0.6, ends[level] - own, **style)
        texts = [f"{share:.0f}" if share >= 2.5 else "" for share in own]
        ax.bar_label(bars, texts, label_type="center", color="white" if depth > 0.55 else "0.1")
    for upper in places[:-1]:
        ax.plot(ends.iloc[upper : upper + 2, :-1], [upper + 0.3, upper + 0.7], **_GUIDE)
    ax.set_yticks(places, [f"{arm}\n(n = {n:.0f})" for arm, n in counts.sum(axis=1).items()])
    ax.set(xlabel="Patients (%)", xlim=(0, 100))
    ax.invert_yaxis()


def plot_by_member(ax: Axes, models: Mapping[str, tuple[pd.DataFrame, str]], link: Link) -> None:
    """Each fit's coefficients, with the folds one below another."""
    for label, rows, colour, y in _dodged(ax, models):
        fold, folds = pd.factorize(rows["fold"])
        spread = ((fold + 0.5) / max(len(folds), 1) - 0.5) * 0.7 * _ROW_HEIGHT / len(models)
        ax.plot(
            rows["estimate"], y + spread, "o", color=colour, ms=3, alpha=0.6, mew=0, label=label
        )
    ax.axvline(0, **_GUIDE)
    ax.set_xlabel("Log odds ratio" if link is LOGIT else "Coefficient")


def plot_learning(ax: Axes, history: pd.DataFrame, colour: str) -> None:
    for number, (_, fit) in enumerate(history.groupby(["fold", "member"])):
        for column, label, shade in (
            ("loss", "Training", "0.65"),
            ("val_loss", "Validation", colour),
        ):
            line, name = "-" if len(fit) > 1 else ".", None if number else label
            ax.plot(fit["epoch"], fit[column], line, color=shade, linewidth=0.8, label=name)
    ax.set(xlabel="Epoch", ylabel="NLL")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(loc="lower left")


def _dodged(
    ax: Axes, models: Mapping[str, tuple[pd.DataFrame, str]]
) -> list[tuple[str, pd.DataFrame, str, np.ndarray]]:
    """Give each term a row, and each model's finite estimates a height within it."""
    terms = pd.Index(pd.concat(rows["term"] for rows, _ in models.values()).unique())
    ax.set_yticks(range(len(terms)), terms)
    ax.set_ylim(len(terms) - 0.5, -0.5)
    for row in range(0, len(terms), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", zorder=-1)
    placed = []
    for number, (label, (rows, colour)) in enumerate(models.items()):
        rows = rows[np.isfinite(rows["estimate"])]
        offset = ((number + 0.5) / len(models) - 0.5) * _ROW_HEIGHT
        placed.append((label, rows, colour, terms.get_indexer(rows["term"]) + offset))
    return placed


def _ratio_ticks(low: float, high: float) -> MaxNLocator | LogLocator:
    if high / low < 6:
        return MaxNLocator(6, steps=[1, 2, 5, 10])
    return LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,))
