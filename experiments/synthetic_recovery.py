"""Set a synthetic study's log odds ratios for the mRS beside the planted ones."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ontram_tf import cli
from ontram_tf.csv_files import read_csv, write_csv


def main(results: Annotated[Path, Argument(help="COHORT/mrs_ordinal, once finished.")]) -> None:
    """Write RESULTS/recovery.csv. POLR's standard errors give the scale of sampling noise."""
    planted = read_csv(results.resolve().parent / "planted.csv").set_index("term")["mrs"]
    fitted = read_csv(results / "coefficients.csv").set_index(["model", "term"])
    table = planted.drop("lesion_radius").to_frame("planted")
    table["polr_std_error"] = fitted["std_error"]["POLR"]
    for model in ("POLR", "CIb-LSx"):
        table[model] = fitted["estimate"][model]
        table[f"{model}_z"] = (table[model] - table["planted"]) / table["polr_std_error"]
    write_csv(results / "recovery.csv", table.reset_index())
    print(table.round(3).to_string())


if __name__ == "__main__":
    cli.run_script(main)
