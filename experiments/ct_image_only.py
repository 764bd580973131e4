"""Oliveira et al. (2023): an mRS above 2 from the plain CT alone (figures 4 and 9 to 12)."""

from pathlib import Path
from typing import Any

from ontram_tf import scripts, workflow
from ontram_tf.csv_files import read_csv
from ontram_tf.report.paper import compare

RESNETS = ("resnet18", "resnet34", "resnet50")
ENCODERS = ("custom3d", "deepsymnet", *RESNETS)
SLICE_ENCODERS = ("custom2d", *RESNETS, *(f"imagenet-{name}" for name in RESNETS))
SIAMESE = {name: f"-siamese-{name.lower()}" for name in ("After", "Before", "Tangle")}
POOLING = {
    f"{name}, {pooling}": SIAMESE[name] + ending
    for name in ("After", "Before")
    for pooling, ending in (("GMP", ""), ("GAP", "-gap"))
}
DESIGNS = {
    "baseline_and_mirror": (ENCODERS, {"Baseline": "", "Mirror": "-mirror"}),
    "siamese": (ENCODERS[:-1], SIAMESE),
    "siamese_pooling": (ENCODERS[:-1], POOLING),
    "multiple_instance": (SLICE_ENCODERS, {p: f"-mil-{p}" for p in ("max", "mean", "attention")}),
}
FIGURES = {
    name: {series: {e: e + ending for e in encoders} for series, ending in endings.items()}
    for name, (encoders, endings) in DESIGNS.items()
}
PUBLISHED = {
    "folds": 8,  # The nearest to the paper's single split of 365, 40 and 60 patients.
    "members": 3,
    "predictors": [],
    "training": {
        "epochs": 300,
        "patience": 300,
        "learning_rate": 5e-4,
        "weight_decay": 1e-4,
        "monitor": "f1",
        "balance_classes": True,
    },
}
QUICK = {"folds": 3, "members": 1, "training": {"epochs": 10, "learning_rate": 2e-3}}


def models(quick: bool) -> dict[str, dict[str, Any]]:
    names = (name for grid in FIGURES.values() for row in grid.values() for name in row.values())
    return {
        name: {"terms": "SI-CSb", "network": name}
        | {"batch_size": 16 if name == "deepsymnet-siamese-tangle" else 32}
        for name in names
        if not quick or name.startswith(("custom", "imagenet-resnet18"))
    }


def finish(results: Path) -> None:
    for name, grid in FIGURES.items():
        compare(results, name, grid)
    risks = read_csv(results / "predictions.csv").sort_values("p_1")
    for pooling in ("max", "attention"):
        for row in risks[risks["model"].str.endswith(f"-mil-{pooling}")].tail(1).itertuples():
            print(f"Slice importance: {workflow.explain(results, row.id, model=row.model).file}")


if __name__ == "__main__":
    scripts.ct_experiment("ct_image_only", __doc__, models, PUBLISHED, QUICK, finish)
