"""Prepare a cohort laid out like the thesis's: a registry table and a DICOM folder per patient."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ontram_tf import cli, workflow
from ontram_tf.data.registry import PREDICTORS

COLUMNS = f"Its columns: id, {', '.join(PREDICTORS)}, event (TIA or 0, Stroke or 1) and mrs."


def main(
    table: Annotated[Path, Argument(help=f"A CSV file. {COLUMNS}")],
    scans: Annotated[Path, Argument(help="Holds one DICOM folder per patient, named by ID.")],
    out: Annotated[Path, Argument(help="The cohort's folder.")],
    shape: Annotated[tuple[int, int, int], Option(help="The grid.")] = (128, 128, 30),
) -> None:
    """Write OUT/study.toml, and build the volume store."""
    cli.prepare(workflow.declare_registry_study(out, table, scans, shape))


if __name__ == "__main__":
    cli.run_script(main)
