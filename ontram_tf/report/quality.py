"""The quality sheet: three views of every volume as the network will see it, outliers first."""

import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion

from ontram_tf.data import resize
from ontram_tf.data.ct import template
from ontram_tf.data.store import Stored, Volumes
from ontram_tf.report.html import thumbnail, write_page

_UNUSUAL_RATIO = {"field_of_view": 1.25, "voxel_size": 1.5}
_ALL_ON_GRID = 0.95
_OUTLINE_COLOUR = np.array([255, 70, 70, 230], "uint8")


def write_quality_sheet(path: Path, modalities: Sequence[str], stored: Stored) -> None:
    volumes, remarks = stored.volumes, _remarks(stored, modalities[0])
    patients: list[dict[str, Any]] = []
    for position, (patient, facts) in enumerate(stored.facts.items()):
        channels = np.moveaxis(_with_channels(volumes[position]), -1, 0)
        field = stored.field_of_view or facts.field_of_view
        views = [_views(*each, field) for each in zip(channels, modalities, strict=True)]
        patients.append(
            {"id": patient, "facts": facts, "views": views, "remarks": remarks[patient]}
        )
    patients.sort(key=lambda patient: -len(patient["remarks"]))
    outlines = _outlines(volumes.grid) if _is_registered(stored) else []
    values = {"patients": patients, "stored": stored, "modalities": modalities}
    write_page(path, "quality.html", **values, outlines=outlines)


def _is_registered(stored: Stored) -> bool:
    return any(facts.overlap is not None for facts in stored.facts.values())


def _remarks(stored: Stored, modality: str) -> dict[str, list[str]]:
    remarks, ids = defaultdict(list), np.array(list(stored.facts))
    for first, *twins in stored.owners().values():
        for twin in twins:
            remarks[twin].append(f"same as {first}")
    for name, ratio in _UNUSUAL_RATIO.items() if len(ids) else ():
        if name == "field_of_view" and _is_registered(stored):
            continue
        sizes = np.log([getattr(facts, name) for facts in stored.facts.values()])
        for patient in ids[np.abs(sizes - np.median(sizes, axis=0)).max(axis=1) > np.log(ratio)]:
            remarks[patient].append(f"unusual {name.replace('_', ' ')}")
    for patient in (
        ids[_unlike_the_rest(stored.volumes)] if modality != "mask" and len(ids) > 2 else ()
    ):
        remarks[patient].append("looks unlike the others")
    for patient, facts in stored.facts.items():
        notes = {
            "empty": facts.digest is None,
            f"{1 - facts.share_on_grid:.0%} lies outside the grid": facts.share_on_grid
            < _ALL_ON_GRID,
            f"visit {facts.visit} of {facts.visits}": facts.visits > 1,
        }
        remarks[patient] += [*facts.doubts, *(note for note, holds in notes.items() if holds)]
    return remarks


def _unlike_the_rest(volumes: Volumes) -> np.ndarray:
    """Who correlates far less with the mean volume than is usual, as a wrong series does."""
    every = range(len(volumes))
    mean = sum(_with_channels(volumes[i])[..., 0].ravel() for i in every)
    likeness = np.array(
        [np.corrcoef(_with_channels(volumes[i])[..., 0].ravel(), mean)[0, 1] for i in every]
    )
    shortfall = np.median(likeness) - likeness
    return shortfall > max(6 * np.median(np.abs(shortfall)), 0.1)


def _with_channels(volume: np.ndarray) -> np.ndarray:
    return volume.reshape(*volume.shape[:3], -1)


def _views(volume: np.ndarray, modality: str, field: Sequence[float]) -> list[bytes]:
    """Axial, coronal and sagittal views of a RAS volume: middle slices, or a mask's projections."""
    is_mask = modality == "mask"
    sizes = _sizes(volume.shape, field)
    planes = [
        volume.max(axis) if is_mask else volume.take(volume.shape[axis] // 2, axis)
        for axis in sizes
    ]
    window = (0, 1) if is_mask else np.percentile(np.concatenate(planes, axis=None), [0, 99.8])
    return [thumbnail(p.T[::-1], window, s) for p, s in zip(planes, sizes.values(), strict=True)]


def _sizes(grid: Sequence[int], field: Sequence[float]) -> dict[int, np.ndarray]:
    """Each view's width and height, by the axis it looks along. A projection has one, enlarged."""
    zooms = {2: 2} if grid[2] == 1 else {2: 1, 1: 1, 0: 1}
    return {axis: zoom * np.delete(field, axis) / max(field) for axis, zoom in zooms.items()}


def _outlines(grid: Sequence[int]) -> list[bytes]:
    """The edge of the template's brain in each of the views, as transparent PNGs."""
    brain, pictures = template.load()[1], []
    for axis, size in _sizes(grid, template.FIELD_OF_VIEW).items():
        if grid[2] == 1:
            plane = resize.project(brain, template.AFFINE, template.SLAB, (*brain.shape[:2], 1))[
                ..., 0
            ]
        else:
            plane = brain.take(int((grid[axis] // 2 + 0.5) / grid[axis] * brain.shape[axis]), axis)
        inside = np.asarray(Image.open(io.BytesIO(thumbnail(plane.T[::-1], (0, 1), size)))) > 127
        edge = inside ^ binary_erosion(inside)
        Image.fromarray(edge[..., None] * _OUTLINE_COLOUR).save(png := io.BytesIO(), "png")
        pictures.append(png.getvalue())
    return pictures
