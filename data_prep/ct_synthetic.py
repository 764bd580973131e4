"""Make a synthetic cohort of CTs and angiograms, with known effects."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ontram_tf import cli, workflow


def main(
    out: Annotated[Path, Argument(help="The cohort's folder.")],
    patients: Annotated[int, Option(min=20)] = 120,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write the scans, patients.csv, planted.csv and study.toml. An experiment registers them."""
    print(f"Wrote {workflow.synthesise_ct(out, patients, seed)}.")


if __name__ == "__main__":
    cli.run_script(main)
