"""A synthetic cohort's slices as JPGs, each windowed on its own, with a label per slice."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from ontram_tf.csv_files import write_csv
from ontram_tf.data.scans import read_scan
from ontram_tf.data.slices.stacks import axial_slices
from ontram_tf.progress import track

_LESION_OVER_TISSUE = 1.7


def write_pictures(cohort: Path) -> None:
    """Write `jpg/<id>/` and `slice_labels.csv`. The label 1 means that a lesion is in view."""
    labels, scans = [], sorted((cohort / "dicom").iterdir())
    for scan in track(scans, "Writing pictures", len(scans)):
        image = read_scan(scan)
        slices = axial_slices(image, image.shape[0])
        export(slices, cohort / "jpg" / scan.name, slices.max(axis=(1, 2)))
        is_lesion = slices > _LESION_OVER_TISSUE * np.median(slices[slices > slices.mean()])
        labels += [(scan.name, n, int(seen.any())) for n, seen in enumerate(is_lesion, start=1)]
    write_csv(cohort / "slice_labels.csv", pd.DataFrame(labels, columns=["id", "slice", "label"]))


def export(slices: np.ndarray, folder: Path, whites: np.ndarray) -> None:
    """One JPG per slice, in which that slice's entry of `whites` is white."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (plane, white) in enumerate(zip(slices, whites, strict=True), start=1):
        grey = np.interp(plane, (0, white), (0, 255)).astype("uint8")
        Image.fromarray(grey).resize((256, 256)).save(folder / f"{number}.jpg")
