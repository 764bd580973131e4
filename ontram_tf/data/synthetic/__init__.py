"""A synthetic cohort in the thesis's layout, with known effects. It holds no real patient."""

import json
from pathlib import Path

import numpy as np

from ontram_tf.csv_files import write_csv
from ontram_tf.data.synthetic.heads import draw_head, write_dicom
from ontram_tf.data.synthetic.patients import draw_patients, planted_effects, with_gaps
from ontram_tf.errors import InputError, listing
from ontram_tf.files import write_text
from ontram_tf.progress import track


def write_cohort(
    folder: Path, n: int, grid: tuple[int, int, int], seed: int = 0, shuffle_images: bool = False
) -> None:
    """Write `patients.csv`, `planted.csv` and `dicom/<id>/`, with slices of about `grid`.

    With `shuffle_images`, the same table gets the same scans in random order.
    """
    table_rng, gap_rng, order_rng, *head_rngs = np.random.default_rng(seed).spawn(3 + n)
    patients = draw_patients(n, table_rng)
    radii = patients.pop("lesion_radius").to_numpy()
    sources = order_rng.permutation(n) if shuffle_images else np.arange(n)
    recipe = {"patients": n, "grid": grid, "seed": seed, "shuffle_images": shuffle_images}
    claim(folder, json.dumps(recipe))
    if (folder / "patients.csv").exists():
        return
    for patient, source in track(zip(patients["id"], sources, strict=True), "Writing scans", n):
        head = draw_head(grid, radii[source], head_rngs[source])
        write_dicom(folder / "dicom" / patient, head, patient)
    write_csv(folder / "planted.csv", planted_effects())
    write_csv(folder / "patients.csv", with_gaps(patients, gap_rng))


def claim(folder: Path, recipe: str) -> None:
    """Mark the folder as this recipe's, unless it holds another cohort."""
    marker = folder / "synthetic.json"
    if marker.exists() and marker.read_text() == recipe:
        return
    names = (marker.name, "patients.csv", "planted.csv", "dicom", "scans", "study.toml")
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder} holds {listing(taken)} of another cohort. Choose a new folder.")
    write_text(marker, recipe)
