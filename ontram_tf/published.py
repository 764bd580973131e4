"""The training settings of Petermann (2021), as changes to a study file."""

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
