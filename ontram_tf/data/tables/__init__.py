"""The one table reader: a file as people save it, to trimmed text."""

from collections.abc import Collection
from pathlib import Path

from ontram_tf.data.tables import delimited, typed, workbook
from ontram_tf.data.tables.table import Reading, Table
from ontram_tf.errors import InputError
from ontram_tf.limits import check_limit

_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook.read),
    **dict.fromkeys((".sav", ".zsav", ".dta"), typed.read_labelled),
    **dict.fromkeys((".parquet", ".pq"), typed.read_parquet),
}


def read_table(path: Path, expected: Collection[str] = (), **reading: str | None) -> Table:
    """Read any table by its suffix. The header is the row that holds most of the `expected` names.

    `reading` holds what a file cannot always say: `sheet`, `encoding` and `decimal`.
    """
    check_limit(path, bytes=path.stat().st_size)
    read = _READERS.get(path.suffix.lower(), delimited.read)
    table = read(path, Reading(frozenset(map(str.casefold, expected)), **reading))
    if table.cells.empty:
        raise InputError(f"{path} has no rows below a header.")
    return table
