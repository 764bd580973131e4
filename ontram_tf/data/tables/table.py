"""A table as trimmed text, whichever format it came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ontram_tf.errors import InputError, suggestion

ROWS_ABOVE_HEADER = 50
# A mark before exactly three digits may group thousands, so it says nothing about the locale.
_DECIMAL = r"[-+]?(?![1-9]\d{{0,2}}{0}\d{{3}}$)\d*{0}\d+([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Reading:
    """What is known of a file before it is read."""

    expected: frozenset[str]  # names of columns, in lower case
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None

    def as_header(self, row: Sequence[str]) -> tuple[int, int]:
        """How much `row` looks like the header: its expected names, then its words."""
        cells = {cell.strip().casefold() for cell in row}
        return len(self.expected & cells), sum(any(map(str.isalpha, cell)) for cell in cells)


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by line number
    decimal: str = "."
    decimal_from: Literal["study", "file", "guess"] = "file"
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # column, code, label

    def __contains__(self, name: str) -> bool:
        return bool(self._positions(name))

    def __getitem__(self, name: str) -> pd.Series:
        if not (positions := self._positions(name)):
            hint = suggestion(name, self.cells.columns, or_list=False)
            raise InputError(f"{self.path} has no column {name!r}. {hint}".strip())
        if len(positions) > 1:
            raise InputError(f"{self.path} has two columns called {name!r}. Rename one.")
        return self.cells.iloc[:, positions[0]]

    def _positions(self, name: str) -> list[int]:
        """The columns called `name`, or else those that differ from it only in case or spacing."""
        names = list(enumerate(self.cells.columns))
        exact = [i for i, other in names if other == name]
        plain = name.casefold().split()
        return exact or [i for i, other in names if other.casefold().split() == plain]


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that more of the different numbers among `texts` use."""
    distinct = set(texts)
    commas, points = (
        sum(map(bool, map(re.compile(_DECIMAL.format(mark)).fullmatch, distinct)))
        for mark in (",", r"\.")
    )
    return None if commas == points else "," if commas > points else "."


def as_text(value: Any, decimal: str = ".") -> str:
    """A typed cell as somebody would write it: 7 for 7.0, and a date without midnight."""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value).strip()
