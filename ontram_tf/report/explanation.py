"""One patient's page: the predicted distribution, each term's part, and the saliency."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ontram_tf.csv_files import write_csv
from ontram_tf.files import atomic
from ontram_tf.report.canvas import panels, save_figure, styled
from ontram_tf.report.html import write_page
from ontram_tf.report.plots import SIDE_COLOURS
from ontram_tf.report.view import Results
from ontram_tf.stats.links import LINKS, Link

_SLICES_SHOWN = 6


def write_explanation(
    folder: Path,
    patient: str,
    study: dict[str, Any],
    warnings: list[str],
    *,
    model: str,
    is_out_of_fold: bool,
    probabilities: np.ndarray,
    members: np.ndarray,
    contributions: pd.DataFrame,
    volume: np.ndarray | None,
    saliency: np.ndarray | None,
    slices: np.ndarray | None,
) -> Path:
    link, results = LINKS[study["settings"]["link"]], Results(study, {})
    write_csv(
        folder / "probabilities.csv", pd.DataFrame({"level": study["levels"], "p": probabilities})
    )
    write_csv(folder / "contributions.csv", contributions)
    terms = contributions.sort_values("contribution", key=lambda c: -c.abs())
    terms = terms.assign(name=list(map(_name, terms["term"], terms["value"], strict=True)))
    with styled():
        figures = {"distribution": _distribution(results, probabilities, members)}
        if len(terms):
            figures["contributions"] = _contributions(terms)
        if volume is not None and saliency is not None:
            field = study["final"]["fitted"]["fields_of_view"][
                study["settings"]["model"][model]["images"]
            ]
            figures["saliency"] = _overlay(volume[..., 0], saliency, field or volume.shape)
            with atomic(folder / "saliency.npy") as partial:
                np.save(partial, saliency)
        if volume is not None and slices is not None:
            figures["slices"] = _slice_importance(volume[..., 0], slices)
        files = {k: save_figure(f, folder, k, study["synthetic"]) for k, f in figures.items()}
    return write_page(
        folder / "explanation.html",
        "explanation.html",
        patient=patient,
        study=study,
        model=model,
        warnings=warnings,
        is_out_of_fold=is_out_of_fold,
        higher=results.sides["higher"],
        risk=probabilities[study["cut"] + 1 :].sum(),
        sentences=[_sentence(row.name, row.contribution, link) for row in terms.itertuples()],
        figures={name: file.read_bytes() for name, file in files.items()},
    )


def _name(term: str, value: Any) -> str:
    if pd.isna(value):
        return {"(image)": "The image", "(table)": "The table"}.get(term, term)
    return f"{term} = {value if isinstance(value, str) else format(value, '.4g')}"


def _sentence(name: str, shift: float, link: Link) -> str:
    if abs(shift) < 0.005:
        return f"{name} is associated with the same level as the average."
    direction, size = "higher" if shift > 0 else "lower", link.effect_of(np.array(shift))
    effect = f"{link.effect} {size:.2f}"
    return f"{name} is associated with a {direction} level than the average ({effect})."


def _distribution(results: Results, probabilities: np.ndarray, members: np.ndarray) -> Figure:
    figure, (ax,) = panels(1, 5, 2.4)
    study, names = results.description, results.level_names
    places = np.arange(len(probabilities))
    colours = np.where(places > study["cut"], SIDE_COLOURS["higher"], SIDE_COLOURS["lower"])
    ax.bar(places, 100 * probabilities, color=colours)
    if len(members) > 1:
        ax.plot(places, 100 * members.T, ".", color="0.2", ms=3)
    ax.set_xticks(places, [f"{v}\n{p:.0%}" for v, p in zip(names, probabilities, strict=True)])
    ax.set(xlabel=study["outcome"], ylabel="Probability (%)")
    return figure


def _contributions(terms: pd.DataFrame) -> Figure:
    figure, (ax,) = panels(1, 5.5, 0.6 + 0.24 * len(terms))
    places, shifts = np.arange(len(terms)), terms["contribution"]
    colours = np.where(shifts > 0, SIDE_COLOURS["higher"], SIDE_COLOURS["lower"])
    ax.barh(places, shifts, color=colours, tick_label=terms["name"])
    ax.hlines(places, terms["low"], terms["high"], color="0.2", linewidth=1)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.set_xlabel("Shift toward a higher level")
    ax.invert_yaxis()
    return figure


def _overlay(volume: np.ndarray, saliency: np.ndarray, field: Any) -> Figure:
    shown = np.sort(np.argsort(-np.abs(saliency).sum(axis=(0, 1)))[:_SLICES_SHOWN])
    figure, axes = panels(
        len(shown), 2.3 if len(shown) > 1 else 4, 2.6 if len(shown) > 1 else 4.5, 3
    )
    reach, box = np.abs(saliency).max() or 1, (0, field[0], 0, field[1])
    for ax, z in zip(axes, shown, strict=True):
        plane, weight = volume[:, :, z].T, saliency[:, :, z].T
        ax.imshow(plane, "gray", vmin=volume.min(), vmax=volume.max(), origin="lower", extent=box)
        alpha = 0.85 * np.sqrt(np.abs(weight) / reach)
        drawn = ax.imshow(
            weight, "bwr", vmin=-reach, vmax=reach, alpha=alpha, origin="lower", extent=box
        )
        ax.set(title=f"Slice {z + 1}" if volume.shape[2] > 1 else "", yticks=[])
        ax.set_xticks(box[:2], ["L", "R"])
    figure.colorbar(drawn, ax=axes, shrink=0.6, label="Shift per voxel")
    return figure


def _slice_importance(volume: np.ndarray, importance: np.ndarray) -> Figure:
    figure, (front, ax) = panels(2, 2.6, 2.8)
    count = len(importance)
    view = volume[:, volume.shape[1] // 2].T
    front.imshow(view, "gray", origin="lower", aspect="auto", extent=(0, 1, 0.5, count + 0.5))
    front.set_xticks([0, 1], ["L", "R"])
    front.set_ylabel("Axial slice")
    ax.barh(np.arange(count) + 1, importance, 1, color=SIDE_COLOURS["higher"])
    ax.set(xlabel="Importance", ylim=(0.5, count + 0.5))
    return figure
