"""Oliveira et al. (2023): an occlusion from the angiogram's projection (figure 8)."""

from pathlib import Path
from typing import Any

from ontram_tf import scripts
from ontram_tf.published import OCCLUSION_TRAINING, QUICK_OCCLUSION_TRAINING
from ontram_tf.report.paper import compare

ENCODERS = ("resnet18", "resnet34", "resnet50", *(f"efficientnet-b{size}" for size in range(3)))
DESIGNS = {"Single": "single", "Before": "before", "Before, cut": "before-cut", "After": "after"}
FIGURE = {
    series: {encoder: f"imagenet-{encoder}-mip-{design}" for encoder in ENCODERS}
    for series, design in DESIGNS.items()
}
PUBLISHED = {
    "folds": 5,
    "members": 1,
    "predictors": [],
    "outcome": {"column": "occlusion", "levels": [0, 1], "cut": None},
    "training": OCCLUSION_TRAINING,
}
QUICK = {"folds": 3, "training": QUICK_OCCLUSION_TRAINING}


def models(quick: bool) -> dict[str, dict[str, Any]]:
    return {
        name: {"terms": "SI-CSb", "network": name, "images": "cta"}
        for row in FIGURE.values()
        for encoder, name in row.items()
        if not quick or encoder in ("resnet18", "efficientnet-b0")
    }


def finish(results: Path) -> None:
    compare(results, "occlusion", FIGURE)


if __name__ == "__main__":
    scripts.ct_experiment("ct_occlusion", __doc__, models, PUBLISHED, QUICK, finish)
