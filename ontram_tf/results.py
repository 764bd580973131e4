"""The result folder's format: what the study writes and the report reads."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ontram_tf.csv_files import read_csv, write_csv
from ontram_tf.errors import InputError
from ontram_tf.files import check_format, write_text

FORMAT = 1
DESCRIPTION = "study.json"
REPORT = "report.html"
EXTERNAL = "external"  # the result folder of an external cohort, inside the study's
PAPER, EXPLANATIONS = "paper", "explanations"
TABLES = (
    "analysis_table",
    "biomarkers",
    "calibration",
    "coefficients",
    "coefficients_by_member",
    "cohort",
    "comparisons",
    "decision_curves",
    "diagnostics",
    "effects",
    "exclusions",
    "flow",
    "fold_metrics",
    "fold_tests",
    "folds",
    "history",
    "left_out",
    "members",
    "metrics",
    "polr_comparison",
    "predictions",
    "treatment",
)
OWN_NAMES = (
    *(f"{name}.csv" for name in TABLES),
    REPORT,
    EXTERNAL,
    PAPER,
    EXPLANATIONS,
    "figures",
    "models",
)


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Tables that an earlier run wrote, and this one does not, are removed."""
    for name in set(TABLES) - set(tables):
        (folder / f"{name}.csv").unlink(missing_ok=True)
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)


def read_tables(folder: Path) -> dict[str, pd.DataFrame]:
    files = (folder / f"{name}.csv" for name in TABLES if name != "analysis_table")
    return {file.stem: read_csv(file) for file in files if file.exists()}


def write_description(folder: Path, description: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **description}, indent=2, ensure_ascii=False)
    write_text(folder / DESCRIPTION, text + "\n")


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    try:
        description = json.loads(path.read_text(encoding="utf-8"))
        found = description["format"]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} does not describe a result folder of ours.") from None
    check_format(folder, found, FORMAT)
    return description
