"""A table file, as people save it, to a DataFrame of trimmed text."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from ontram_tf.errors import InputError, listing, suggestion

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50
# A mark before exactly three digits may group thousands, so it says nothing about the locale.
_DECIMAL = r"[-+]?(?![1-9]\d{{0,2}}{0}\d{{3}}$)\d*{0}\d+([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # text, indexed by line number
    decimal: str
    decimal_is_guessed: bool = False

    def __contains__(self, name: str) -> bool:
        return bool(self._positions(name))

    def __getitem__(self, name: str) -> pd.Series:
        if not (positions := self._positions(name)):
            hint = suggestion(name, self.cells.columns)
            raise InputError(f"{self.path} has no column {name!r}. {hint}")
        if len(positions) > 1:
            raise InputError(f"{self.path} has two columns called {name!r}. Rename one.")
        return self.cells.iloc[:, positions[0]]

    def _positions(self, name: str) -> list[int]:
        """The columns called `name`, or else those that differ from it only in case."""
        names = list(enumerate(self.cells.columns))
        exact = [i for i, other in names if other == name]
        return exact or [i for i, other in names if other.casefold() == name.casefold()]


def read_table(path: Path, expected: Collection[str], decimal: str | None = None) -> Table:
    """Read a CSV or TSV file. The header is the line that holds most of the `expected` names."""
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8).")
    try:
        delimiter, header_line = _find_header(text, expected)
        records = {line: row for line, row in _records(text, delimiter) if line >= header_line}
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}. Look for a stray quote.") from None
    if len(records) < 2:
        raise InputError(f"{path} has no rows below a header.")

    named = max(i for i, name in enumerate(records[header_line], start=1) if name.strip())
    if swallowed := [line for line, row in records.items() if _holds_rows(row, delimiter, named)]:
        raise InputError(
            f'{path}: a stray quote (") joins several rows into one, up to line {swallowed[0]}. '
            "Remove it."
        )
    records = {line: list(map(str.strip, row)) for line, row in records.items()}
    header = records.pop(header_line)
    if ragged := [line for line, row in records.items() if len(row) < named or any(row[named:])]:
        raise InputError(
            f"{path}: the header has {named} columns, but line {listing(ragged)} does not. "
            f"Remove notes from the table, and quote cells that hold {delimiter!r}."
        )
    rows = [row[:named] for row in records.values()]
    cells = pd.DataFrame(rows, index=list(records), columns=header[:named], dtype=str)
    if mark := decimal or _decimal_mark(cells):
        return Table(path, cells, mark)
    return Table(path, cells, "," if delimiter == ";" else ".", decimal_is_guessed=True)


def _holds_rows(row: list[str], delimiter: str, columns: int) -> bool:
    """Whether a cell of several lines has a whole row's delimiters for each line break."""
    return any(
        cell.count(delimiter) >= len(re.findall(r"[\r\n]+.", cell)) * max(columns - 1, 1)
        for cell in row
        if ("\n" in cell or "\r" in cell) and delimiter in cell
    )


def _records(text: str, delimiter: str) -> Iterable[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, row) for row in reader)
    return ((line, row) for line, row in rows if "".join(row).strip())


def _find_header(text: str, expected: Collection[str]) -> tuple[str, int]:
    wanted = set(map(str.casefold, expected))
    candidates = {
        (delimiter, line): (
            len(wanted & {cell.strip().casefold() for cell in row}),
            sum(map(bool, row)),
        )
        for delimiter in _DELIMITERS
        for line, row in islice(_records(text, delimiter), _LINES_ABOVE_HEADER)
    }
    return max(candidates, key=candidates.__getitem__, default=(",", 0))


def _decimal_mark(cells: pd.DataFrame) -> str | None:
    values = set(cells.to_numpy().ravel())
    commas, points = (
        sum(map(bool, map(re.compile(_DECIMAL.format(mark)).fullmatch, values)))
        for mark in (",", r"\.")
    )
    return None if commas == points else "," if commas > points else "."
