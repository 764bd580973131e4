"""Do the images beat lesion volume? `compact` and its rival on SOOP, over three fold seeds."""

import pandas as pd

from ontram_tf import cli, scripts, workflow
from ontram_tf.csv_files import read_csv, write_csv

SEEDS = (0, 1, 2)
STUDY = {
    "models": ["POLR", "POLR+volume", "SI-LSx-CSb"],
    "ensemble": "transformation",
    "units": {"age": 10},
    "training": {"network": "compact"},
}
HALVES = {"all": r"\d$", "even": "[02468]$", "odd": "[13579]$"}


def main(cohort: scripts.Cohort, workers: cli.Workers = None, threads: cli.Threads = None) -> None:
    """Write COHORT/comparison, with metrics.csv and comparisons.csv for all IDs and each half.

    A patient's three predictions form one cluster, so the bootstrap draws patients.
    """
    study, runs = scripts.study_file(cohort), []
    out = study.with_name("comparison")
    for seed in SEEDS:
        folder, changes = out / f"seed-{seed}", [STUDY, {"seed": seed}]
        cli.run_study(study, folder, changes=changes, workers=workers, threads=threads)
        rows = read_csv(folder / "predictions.csv")
        runs.append(rows.assign(cluster=rows["id"], id=rows["id"] + f"/{seed}"))
    pooled = pd.concat(runs)
    for half, ending in HALVES.items():
        write_csv(file := out / f"{half}.csv", pooled[pooled["cluster"].str.contains(ending)])
        cli.show(workflow.evaluate(file, out / half))
    for name in ("metrics", "comparisons"):
        halves = (read_csv(out / half / f"{name}.csv").assign(ids=half) for half in HALVES)
        write_csv(out / f"{name}.csv", pd.concat(halves))


if __name__ == "__main__":
    cli.run_script(main)
