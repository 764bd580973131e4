"""Prepare a cohort laid out like that of Oliveira et al. (2023): a table, a CT and an angiogram."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ontram_tf import cli, workflow
from ontram_tf.data.ct_registry import EIGHT

COLUMNS = f"Its columns: id, {', '.join(EIGHT)} and mrs. Glucose is in mg/dL, and delay in hours."


def main(
    table: Annotated[Path, Argument(help=COLUMNS)],
    scans: Annotated[str, Argument(help="Holds a DICOM folder per ID; or a pattern with {id}.")],
    out: Annotated[Path, Argument(help="The cohort's folder.")],
    cta: Annotated[str | None, Option(help="The same for angiograms that lie elsewhere.")] = None,
) -> None:
    """Write OUT/study.toml, register the plain CTs, and draw their quality sheet."""
    cli.prepare(workflow.declare_ct_study(out, table, scans, cta or scans))


if __name__ == "__main__":
    cli.run_script(main)
