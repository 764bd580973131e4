"""A synthetic cohort with a CT and a CT angiogram each, and known effects. No patient is real."""

import json
from os import PathLike
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from ontram_tf.csv_files import write_csv
from ontram_tf.data.ct import template
from ontram_tf.data.synthetic import claim
from ontram_tf.data.synthetic.ct_heads import draw_ct_heads, draw_pose, scanned, stripped
from ontram_tf.data.synthetic.ct_patients import EFFECTS, as_recorded, draw_ct_patients
from ontram_tf.files import atomic
from ontram_tf.progress import track


def write_ct_cohort(
    folder: str | PathLike[str],
    n: int,
    seed: int = 0,
    *,
    voxel: float = 3.0,
    registered: bool = False,
    shape: tuple[int, int, int] = (23, 27, 23),
) -> None:
    """Write `patients.csv`, `planted.csv`, and `ncct.nii.gz` and `cta.nii.gz` in `scans/<id>/`.

    Args:
        voxel: The scans' voxel size in millimetres. Each scan has a pose of its own.
        registered: Write stripped brains in the template's space instead, on a grid of `shape`.
    """
    template.load()
    folder, grid = Path(folder), {"shape": shape} if registered else {"voxel": voxel}
    claim(folder, json.dumps({"ct_patients": n, "seed": seed, **grid}))
    if (folder / "patients.csv").exists():
        return
    table_rng, gap_rng, *head_rngs = np.random.default_rng(seed).spawn(2 + n)
    patients = draw_ct_patients(n, table_rng)
    rows = zip(patients.to_dict("records"), head_rngs, strict=True)
    for patient, rng in track(rows, "Writing scans", n):
        side, sizes = int(rng.choice([-1, 1])), rng.uniform(0.87, 0.97, 3)
        findings = patient["aspects"], patient["occlusion"], patient["hyperdense_artery"]
        for modality, head in draw_ct_heads(*findings, side, rng).items():
            image = (
                stripped(head, shape, rng)
                if registered
                else scanned(head, draw_pose(sizes, rng), voxel, rng)
            )
            with atomic(folder / "scans" / patient["id"] / f"{modality}.nii.gz") as partial:
                nib.save(image, partial)
    write_csv(folder / "planted.csv", pd.DataFrame(EFFECTS.items(), columns=["term", "mrs"]))
    write_csv(folder / "patients.csv", as_recorded(patients, gap_rng))
