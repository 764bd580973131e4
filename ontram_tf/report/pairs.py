"""The page and the figure that set JPG slices beside their DICOM."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ontram_tf.data.slices.pairing import Pairing
from ontram_tf.report.canvas import COLOURS, panels, save_figure, styled
from ontram_tf.report.html import thumbnail, write_page
from ontram_tf.report.view import METRIC_NAMES

_PAIRS_WITHOUT_FLAG = 3


def shown_pairs(pictures: np.ndarray, slices: np.ndarray, pairing: Pairing) -> list[dict[str, Any]]:
    """All pairs of a flagged patient, and a few of any other. Each form has a single window."""
    spread = np.linspace(0, len(pictures), _PAIRS_WITHOUT_FLAG + 2, dtype=int)[1:-1]
    windows = [np.percentile(stack, [0, 99.9]) for stack in (pictures, slices)]
    return [
        {
            "picture": thumbnail(pictures[i], windows[0]),
            "slice": thumbnail(slices[pairing.nearest[i]], windows[1]),
            "numbers": (i + 1, pairing.nearest[i] + 1),
            "likeness": pairing.likeness[i],
            "is_paired": pairing.is_paired[i],
        }
        for i in (range(len(pictures)) if pairing.flags else np.unique(spread))
    ]


def write_pairs(path: Path, patients: list[dict[str, Any]]) -> Path:
    """Each of `patients` has an "id", its "flags" and its "pairs"."""
    return write_page(path, "pairs.html", patients=sorted(patients, key=lambda p: -len(p["flags"])))


def write_fold_scores(scores: pd.DataFrame, folder: Path, synthetic: bool) -> Path:
    """The thesis's figure 3.2: a point per fold, form and metric."""
    with styled():
        return save_figure(_fold_scores(scores), folder, "dicom_validation", synthetic)


def _fold_scores(scores: pd.DataFrame) -> Figure:
    figure, axes = panels(scores["metric"].nunique(), 1.7, 2.6, per_row=5)
    for ax, (metric, rows) in zip(axes, scores.groupby("metric", sort=False), strict=True):
        by_fold = rows.pivot(index="model", columns="fold", values="value").loc[
            rows["model"].unique()
        ]
        ax.plot(by_fold.to_numpy(), color="0.85", linewidth=0.8, zorder=0)
        for place, (values, colour) in enumerate(
            zip(by_fold.to_numpy(), COLOURS[1:], strict=False)
        ):
            ax.scatter(np.full(len(values), place), values, color=colour, s=20)
        ax.set_xticks(range(len(by_fold)), by_fold.index)
        ax.set(title=METRIC_NAMES[str(metric)], xlim=(-0.5, len(by_fold) - 0.5))
    return figure
