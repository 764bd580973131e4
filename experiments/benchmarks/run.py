"""Measure every speed and memory target beside its peer. Run it on an idle machine."""

import sys
from pathlib import Path
from typing import Annotated

import features
import importing
import networks
import tables
from measuring import Peers
from typer import Argument, Option

from ontram_tf import cli
from ontram_tf.errors import InputError, suggestion

SUITES = {
    "training": networks.training,
    "resnet": lambda peers: networks.training(peers, "resnet18"),
    "memory": networks.memory,
    "learning": networks.learning,
    "tables": tables.measure,
    "importing": importing.measure,
    "features": features.measure,
}


def main(
    suites: Annotated[list[str] | None, Argument(help=f"Any of {', '.join(SUITES)}.")] = None,
    data: Annotated[Path, Option(help="The public data.")] = Path("../shared/data"),
    torch_python: Annotated[str, Option(help="A Python that has PyTorch.")] = sys.executable,
    rscript: Annotated[str, Option(help="An Rscript with ordinal and missForest.")] = "Rscript",
) -> None:
    """Print one line per measurement."""
    peers = Peers(data.resolve(), torch_python, rscript)
    for suite in suites or SUITES:
        if suite not in SUITES:
            raise InputError(f"There is no suite {suite!r}. {suggestion(suite, SUITES)}")
        for what, value, unit in SUITES[suite](peers):
            print(f"{suite:9} {what:66} {value:9.4g} {unit}", flush=True)


if __name__ == "__main__":
    cli.run_script(main)
