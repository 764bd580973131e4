"""The thesis's validation of DICOM against labelled JPG slices."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ontram_tf.csv_files import write_csv
from ontram_tf.data.scans.wanted import Wanted
from ontram_tf.errors import collected_warnings
from ontram_tf.report.pairs import shown_pairs, write_fold_scores, write_pairs
from ontram_tf.study.folder import claim
from ontram_tf.study.plan import digest
from ontram_tf.study.runner import Resources, run_fits
from ontram_tf.study.slices import training
from ontram_tf.study.slices.transfer import read_stacks
from ontram_tf.workflow.studies import File


@dataclass(frozen=True)
class Validated:
    flags: pd.DataFrame
    pairs: Path
    scores: pd.DataFrame | None
    warnings: list[str]


def validate_dicom(
    labels: File,
    pictures: str,
    dicom: str,
    out: File,
    *,
    size: int = 192,
    settings: Mapping[str, Any] | None = None,
    series: str | None = None,
    top_first: bool = False,
    synthetic: bool = False,
    **spread: Any,
) -> Validated:
    """Match pictures to DICOM slices; with training `settings`, train on both forms. It resumes.

    `spread` holds the `workers`, `scheduler` and `threads` of `run`.
    """
    out, patients, tables, slices = Path(out), [], [], []
    with collected_warnings() as warnings:
        for stack in read_stacks(
            Path(labels), pictures, dicom, size, Wanted(series=series), top_first
        ):
            pairs = shown_pairs(stack.pictures, stack.slices, stack.pairing)
            patients.append({"id": stack.patient, "flags": stack.pairing.flags, "pairs": pairs})
            tables.append(stack.table)
            if settings is not None:
                slices += training.store_slices(stack, size, out.resolve() / "slices")
    matched = pd.concat(tables)
    flags = pd.DataFrame(
        [(p["id"], f) for p in patients for f in p["flags"]], columns=["id", "flag"]
    )
    models, scores = out.resolve() / "models", None
    plans = (
        {}
        if settings is None
        else training.plan_forms(pd.DataFrame(slices), size, settings, models)
    )
    description = {
        "settings": {"size": size, "training": dict(settings or {})},
        "fingerprint": digest(matched.drop(columns="likeness").to_csv(index=False)),
        "fits": {form: [fit.name for fit in plan.fits()] for form, (plan, _) in plans.items()},
    }
    with claim(out, description):
        write_csv(out / "slice_labels.csv", matched)
        write_csv(out / "flags.csv", flags)
        page = write_pairs(out / "pairs.html", patients)
        if plans:
            for plan, fitter in plans.values():
                run_fits(plan.fits(), fitter, Resources(**spread))
            write_csv(out / "fold_metrics.csv", scores := training.scores_by_fold(plans))
            write_fold_scores(scores, out / "figures", synthetic)
    return Validated(flags, page, scores, warnings)
