"""A synthetic cohort in the thesis's layout, with known effects. It holds no real patient."""

from pathlib import Path

import numpy as np

from ontram_tf.data.synthetic.heads import draw_head, write_dicom
from ontram_tf.data.synthetic.patients import draw_patients, planted_effects, with_gaps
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
    for patient, source in track(zip(patients["id"], sources, strict=True), "Writing scans", n):
        head = draw_head(grid, radii[source], head_rngs[source])
        write_dicom(folder / "dicom" / patient, head, patient)
    planted_effects().to_csv(folder / "planted.csv", index=False)
    with_gaps(patients, gap_rng).to_csv(folder / "patients.csv", index=False)
