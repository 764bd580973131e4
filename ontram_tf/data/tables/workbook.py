"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from ontram_tf.data.tables.table import ROWS_ABOVE_HEADER, Reading, Table, as_text, decimal_mark
from ontram_tf.errors import InputError, listing, suggestion
from ontram_tf.limits import check_limit

Rows = list[list[Any]]


def read(path: Path, reading: Reading) -> Table:
    _check_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            if reading.sheet and reading.sheet not in book.sheet_names:
                hint = suggestion(reading.sheet, book.sheet_names)
                raise InputError(f"{path} has no sheet {reading.sheet!r}. {hint}")
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in ([reading.sheet] if reading.sheet else book.sheet_names)
            }
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None

    rows = _only_sheet(path, {name: rows for name, rows in sheets.items() if rows}, reading)
    top, _ = _header(rows, reading)
    # Only numbers that were typed as text have a mark. The true ones are given the same.
    texts = {cell.strip() for row in rows[top + 1 :] for cell in row if isinstance(cell, str)}
    shown = decimal_mark(texts)
    mark = reading.decimal or shown or "."
    is_guess = not shown and any(map(re.compile(r"\d+\.\d{3}").fullmatch, texts))
    cells = pd.DataFrame(
        [[as_text(cell, mark) for cell in row] for row in rows[top + 1 :]],
        index=range(top + 2, len(rows) + 1),
        columns=list(map(as_text, rows[top])),
        dtype=str,
    )
    cells = cells.loc[:, cells.columns != ""]
    cells = cells[(cells != "").any(axis=1)]
    return Table(path, cells, mark, "study" if reading.decimal else "guess" if is_guess else "file")


def _header(rows: Rows, reading: Reading) -> tuple[int, int]:
    """The header's position, and how many of the expected names it holds."""
    scores = [reading.as_header(list(map(as_text, row))) for row in rows[:ROWS_ABOVE_HEADER]]
    return scores.index(max(scores)), max(scores)[0]


def _only_sheet(path: Path, sheets: dict[str, Rows], reading: Reading) -> Rows:
    if not sheets:
        raise InputError(f"{path} is empty.")
    found = {name: _header(rows, reading)[1] for name, rows in sheets.items()}
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise InputError(f"{path}: the sheets {listing(best)} could each be meant. Set `sheet`.")
    return sheets[best[0]]


def _check_size(path: Path) -> None:
    """A sheet is unpacked as a full rectangle, which one stray cell far away can make huge."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as zipped:
        check_limit(path, bytes=sum(member.file_size for member in zipped.infolist()))
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, zipped.namelist()):
            with zipped.open(name) as sheet:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            if corner:
                width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                subject = f"{path}, up to cell {corner[1].decode()}{corner[2].decode()},"
                check_limit(subject, cells=width * int(corner[2]))
