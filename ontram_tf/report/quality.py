"""The quality sheet: three views of every volume as the network will see it."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ontram_tf.report.html import write_page


def write_quality_sheet(path: Path, ids: Sequence[str], volumes: Any, modality: str) -> Path:
    """`volumes` is a `Volumes`, in RAS order."""
    first_with: dict[str, str] = {}
    patients = []
    for position, patient in enumerate(ids):
        volume = volumes[position]
        twin = first_with.setdefault(volumes.digests[position], patient)
        remark = "empty" if not volume.any() else f"same as {twin}" if twin != patient else ""
        patients.append({"id": patient, "views": _views(volume, modality), "remark": remark})
    patients.sort(key=lambda patient: not patient["remark"])
    return write_page(path, "quality.html", patients=patients, modality=modality, grid=volumes.grid)


def _views(volume: np.ndarray, modality: str) -> list[bytes]:
    """Axial, coronal and sagittal PNGs: middle slices, or for a mask its projections."""
    low, high = (0, 1) if modality == "mask" else (volume.min(), volume.max())
    pngs = []
    for axis in (2, 1, 0):
        plane = (
            volume.max(axis) if modality == "mask" else volume.take(volume.shape[axis] // 2, axis)
        )
        grey = (255 * (plane.T[::-1] - low) / (high - low)).astype("uint8")
        Image.fromarray(grey).save(png := io.BytesIO(), "png")
        pngs.append(png.getvalue())
    return pngs
