"""Score SOOP's patients with an odd ID number, who had no say in the choice of settings."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ontram_tf import cli, workflow
from ontram_tf.csv_files import read_csv, write_csv


def main(results: Annotated[Path, Argument(help="A finished study of SOOP.")]) -> None:
    """Write the odd half's scores to RESULTS/odd-half."""
    predictions = read_csv(results / "predictions.csv")
    odd = predictions[predictions["id"].str.contains(r"[13579]$")]
    write_csv(file := results / "odd-half.csv", odd)
    cli.show(workflow.evaluate(file, results / "odd-half"))


if __name__ == "__main__":
    cli.run_script(main)
