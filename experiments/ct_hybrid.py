"""Oliveira et al. (2023): logistic regressions beside ASTRAL (tables 2 to 4 and figure 6)."""

from pathlib import Path
from typing import Any

from ontram_tf import scripts
from ontram_tf.data.ct_registry import EIGHT, FIVE, PLAUSIBLE, TWO
from ontram_tf.published import OCCLUSION_TRAINING, QUICK_OCCLUSION_TRAINING
from ontram_tf.report.paper import fold_tables, normalised_coefficients
from ontram_tf.stats.clinical import ASTRAL_COEFFICIENTS

WITH_SN = [name.replace("occlusion", "occlusion_sn") for name in FIVE]
REGRESSIONS = {"LR 2vars": TWO, "LR 5vars": FIVE, "LR 5vars SN": WITH_SN, "LR 8vars": EIGHT}
MODELS: dict[str, dict[str, Any]] = {
    **{name: {"terms": "LR", "predictors": own} for name, own in REGRESSIONS.items()},
    "ASTRAL": {"terms": "fixed", "coefficients": ASTRAL_COEFFICIENTS},
    # Without a penalty, for odds ratios with intervals and for the VIF.
    "ML 5vars": {"terms": "POLR", "predictors": FIVE},
    "ML 8vars": {"terms": "POLR", "predictors": EIGHT},
}
DETECTOR = {
    "column": "occlusion",
    "images": "cta",
    "network": "imagenet-efficientnet-b0-mip-before",
}
PUBLISHED = {
    "folds": 10,
    "stratify": "cut",
    "members": 1,
    "include": PLAUSIBLE,
    "biomarker": {"occlusion_sn": DETECTOR},
    "training": OCCLUSION_TRAINING | {"trials": 40},
}
QUICK = {"folds": 5, "training": QUICK_OCCLUSION_TRAINING | {"trials": 5}}


def finish(results: Path) -> None:
    fold_tables(results, [*REGRESSIONS, "ASTRAL"])
    normalised_coefficients(results, list(REGRESSIONS))


if __name__ == "__main__":
    scripts.ct_experiment("ct_hybrid", __doc__, lambda _: MODELS, PUBLISHED, QUICK, finish)
