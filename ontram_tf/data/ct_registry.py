"""The layout of the CT paper's cohort: its columns, their plausible ranges, and its two scans."""

from typing import Any

from ontram_tf.data.registry import MRS_LEVELS

TWO = ("age", "nihss")
FIVE = (*TWO, "glucose", "aspects", "occlusion")
EIGHT = (*FIVE, "delay", "visual_field", "consciousness")
# The paper drops outliers without giving its bounds, so these are ours.
_BOUNDS = [(18, 110), (0, 42), (20, 1000), (0, 10), (0, 1), (0, 24), (0, 3), (0, 3)]
PLAUSIBLE = {
    name: {"min": low, "max": high} for name, (low, high) in zip(EIGHT, _BOUNDS, strict=True)
}
_OF_ASTRAL = ("age", "nihss", "glucose", "delay", "visual_field", "consciousness")


def study_settings(table: str, ncct: str, cta: str) -> dict[str, Any]:
    """The study of an mRS above 2, for a table and the patterns of the two scans."""
    return {
        "table": table,
        "id": "id",
        "predictors": TWO,
        "models": ["POLR", "SI-LSx-CSb"],
        "outcome": {"column": "mrs", "levels": MRS_LEVELS, "cut": 2},
        "images": {"path": ncct, "modality": "ncct", "cta": {"path": cta, "modality": "cta"}},
        "clinical": {name: name for name in _OF_ASTRAL}
        | {"glucose_unit": "mg/dL", "delay_unit": "h"},
        "model": {"SI-LSx-CSb": {"network": "compact"}},
    }
