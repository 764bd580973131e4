"""Prepare SOOP (Absher et al. 2024): lesion masks, a clinical table and the mRS at discharge."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ontram_tf import cli, workflow


def main(
    source: Annotated[Path, Argument(help="Holds participants.tsv and lesions/.")],
    out: Annotated[Path, Argument(help="The cohort's folder.")],
) -> None:
    """Write OUT/study.toml, and build the volume store."""
    settings = {
        "table": str(source.resolve() / "participants.tsv"),
        "id": "participant_id",
        "predictors": ["age", "sex", "nihss", "priorstroke"],
        "outcome": {"column": "gs_rankin_6isdeath", "levels": list(range(7))},
        "recode": {"age": {"89+": 89}},
        "images": {
            "path": str(source.resolve() / "lesions/bwsr{id}_lesion.nii.gz"),
            "modality": "mask",
            "shape": [32, 40, 32],
        },
    }
    cli.prepare(workflow.declare_study(out, settings))


if __name__ == "__main__":
    cli.run_script(main)
