"""The layout of the thesis's cohort: its twelve predictors and its two outcome columns."""

from typing import Any

RISK_FACTORS = (
    "previous_stroke",
    "previous_tia",
    "hypertension",
    "diabetes",
    "high_cholesterol",
    "smoker",
    "atrial_fibrillation",
    "coronary_heart_disease",
)
PREDICTORS = ("age", "sex", "mrs_before", "nihss", *RISK_FACTORS)
MRS_LEVELS = tuple(range(7))
EVENT = {"column": "event", "levels": ["TIA", "Stroke"]}


def study_settings(table: str, scans: str, shape: tuple[int, ...]) -> dict[str, Any]:
    """The study of the ordinal mRS, for a table and a pattern of DICOM folders."""
    return {
        "table": table,
        "id": "id",
        "predictors": PREDICTORS,
        "outcome": {"column": "mrs", "levels": MRS_LEVELS},
        "recode": {"event": {"0": "TIA", "1": "Stroke"}},
        "images": {"path": scans, "modality": "dwi", "shape": shape},
    }
