"""CSV and TSV, with any delimiter and decimal mark, and with or without lines above the header."""

import csv
import io
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from ontram_tf.data.tables.table import ROWS_ABOVE_HEADER, Reading, Table, decimal_mark
from ontram_tf.errors import InputError, listing
from ontram_tf.limits import check_limit

_DELIMITERS = ",;\t|"


def read(path: Path, reading: Reading) -> Table:
    lines = io.StringIO(text := _decode(path, reading.encoding), newline="")
    try:
        delimiter, header_line, header = _find_header(lines, reading)
        width = max((i for i, name in enumerate(header, start=1) if name.strip()), default=0)
        rows = max(text.count("\n"), text.count("\r"))
        check_limit(path, rows=rows, columns=width, cells=text.count(delimiter))
        records = {line: row for line, row in _records(lines, delimiter) if line > header_line}
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}. Look for a stray quote.") from None

    if '"' in text and (
        joined := [n for n, r in records.items() if _holds_rows(r, delimiter, width)]
    ):
        raise InputError(
            f'{path}: a stray quote (") joins several rows into one, up to line {joined[0]}. '
            "Remove it."
        )
    if ragged := [
        n for n, row in records.items() if len(row) < width or "".join(row[width:]).strip()
    ]:
        raise InputError(
            f"{path}: the header has {width} columns, but line {listing(ragged)} does not. "
            f"Remove notes from the table, and quote cells that hold {delimiter!r}."
        )
    cells = pd.DataFrame(
        [row[:width] for row in records.values()], list(records), range(width), str
    )
    cells = cells.apply(lambda column: column.str.strip())
    cells.columns = [name.strip() for name in header[:width]]
    if reading.decimal:
        return Table(path, cells, reading.decimal, "study")
    if mark := decimal_mark(cell for _, column in cells.items() for cell in column.unique()):
        return Table(path, cells, mark)
    return Table(path, cells, "," if delimiter == ";" else ".", "guess")


def _decode(path: Path, encoding: str | None) -> str:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    fits = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=encodings, threshold=1)
    # Bytes are valid UTF-8 only if they were meant to be, however odd the text looks.
    is_utf8 = (fit for fit in fits if "utf_8" in fit.could_be_from_charset and "\0" not in str(fit))
    best = next(is_utf8, fits.best())
    if best is None or "\0" in (text := str(best)):
        raise InputError(
            f"{path} is not a text table in {listing(encodings)}. Set `encoding`, or give a "
            "workbook, Parquet, SPSS or Stata file its usual suffix."
        )
    return text


def _holds_rows(row: list[str], delimiter: str, columns: int) -> bool:
    """Whether a cell of several lines has a whole row's delimiters for each line break."""
    return any(
        cell.count(delimiter) >= len(re.findall(r"[\r\n]+.", cell)) * max(columns - 1, 1)
        for cell in row
        if ("\n" in cell or "\r" in cell) and delimiter in cell
    )


def _records(lines: io.StringIO, delimiter: str) -> Iterable[tuple[int, list[str]]]:
    lines.seek(0)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, row) for row in reader)
    return ((line, row) for line, row in rows if "".join(row).strip())


def _find_header(lines: io.StringIO, reading: Reading) -> tuple[str, int, list[str]]:
    candidates = (
        (delimiter, line, row)
        for delimiter in _DELIMITERS
        for line, row in islice(_records(lines, delimiter), ROWS_ABOVE_HEADER)
    )
    return max(candidates, key=lambda each: reading.as_header(each[2]), default=(",", 0, []))
