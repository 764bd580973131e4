"""The training settings of the two publications, as changes to a study file."""

from typing import Any

Adam = tuple[int, float, int | None]  # epochs, learning rate, batch size (None: every row)


def thesis_settings(
    cib: Adam, cib_lsx: Adam, si_lsx: tuple[Adam, Adam], start_noise: float
) -> dict[str, Any]:
    """Five folds and members, the thesis's augmentation, one learning rate, and every epoch run."""
    return {
        "folds": 5,
        "members": 5,
        "stratify": "cut",
        "training": {"network": "thesis", "augmentation": "thesis", "start_noise": start_noise},
        "model": {
            "CIb": _stage(cib) | {"patience": cib[0]},
            "CIb-LSx": _stage(cib_lsx)
            | {"patience": cib_lsx[0], "shift_learning_rate": cib_lsx[1]},
            "SI-LSx": {"stages": [_stage(stage) for stage in si_lsx]},
        },
    }


def _stage(adam: Adam) -> dict[str, Any]:
    return dict(zip(("epochs", "learning_rate", "batch_size"), adam, strict=True))


# The occlusion detector of Oliveira et al. (2023).
OCCLUSION_TRAINING = {
    "epochs": 150,
    "patience": 150,
    "learning_rate": 2e-4,
    "shift_learning_rate": 2e-4,
    "decay_every": 50,
    "weight_decay": 1e-3,
}
QUICK_OCCLUSION_TRAINING = {"epochs": 30, "learning_rate": 3e-3, "shift_learning_rate": 3e-3}
