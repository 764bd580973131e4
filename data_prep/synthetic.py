"""Make a synthetic cohort in the thesis's layout, with known effects."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ontram_tf import cli, workflow


def main(
    out: Annotated[Path, Argument(help="The cohort's folder.")],
    patients: Annotated[int, Option(min=20)] = 1000,
    shape: Annotated[tuple[int, int, int], Option(help="The grid.")] = (24, 24, 12),
    seed: Annotated[int, Option(min=0)] = 0,
    shuffle_images: Annotated[bool, Option(help="Give each patient a random scan.")] = False,
    pictures: Annotated[bool, Option(help="Also export JPG slices with labels.")] = False,
) -> None:
    """Write DICOM scans, patients.csv, planted.csv and study.toml, and build the volume store."""
    cli.prepare(workflow.synthesise(out, patients, shape, seed, shuffle_images, pictures=pictures))


if __name__ == "__main__":
    cli.run_script(main)
