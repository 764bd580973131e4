"""Result tables as CSV files in which a spreadsheet finds no formula."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from ontram_tf.files import atomic

_FORMULA = r"(?=[-+=@\t\r])(?![-+]?[\d.]+(e[-+]?\d+)?$)"
_TEXT_COLUMNS = (
    *("model", "against", "fold", "cluster", "id", "observed", "reason"),
    *("term", "predictor", "level", "group", "metric", "cut", "method", "start", "flag"),
    *("analysis", "contrast", "effect_name", "measure", "step", "arm", "outside_range", "imputed"),
)


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that starts like a formula gets an apostrophe before it, which `unguard` removes."""
    columns = [c if is_numeric_dtype(c) else c.astype(object).map(_guard) for _, c in table.items()]
    with atomic(path) as partial:
        header = list(map(_guard, table.columns))
        pd.concat(columns, axis=1).to_csv(partial, index=False, header=header, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """A file from `write_csv`, with names, IDs and levels as text and the rest as numbers."""
    table = read_text_cells(path)
    numeric = table.columns.difference(_TEXT_COLUMNS)
    return table.assign(**table[numeric].replace("", None).astype(float))


def read_text_cells(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(unguard)


def unguard(cell: str) -> str:
    return re.sub(f"^'{_FORMULA}", "", cell) if cell.startswith("'") else cell


def _guard(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell
