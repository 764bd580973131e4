"""Prepare the International Stroke Trial (Sandercock et al. 2011): a table without images."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ontram_tf import cli, workflow


def main(
    table: Annotated[Path, Argument(help="The trial's CSV file.")],
    out: Annotated[Path, Argument(help="The cohort's folder.")],
) -> None:
    """Write OUT/study.toml for the state at six months: recovered, not, dependent or dead."""
    settings = {
        "table": str(table.resolve()),
        "predictors": ["AGE", "SEX", "RSBP", "RDELAY", "RCONSC", "RXASP"],
        "outcome": {"column": "OCCODE", "levels": [4, 3, 2, 1], "missing": [0, 9]},
        "factors": {"RCONSC": ["F", "D", "U"]},
    }
    cli.prepare(workflow.declare_study(out, settings))


if __name__ == "__main__":
    cli.run_script(main)
