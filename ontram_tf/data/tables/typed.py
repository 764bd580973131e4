"""Parquet, SPSS and Stata files, whose columns have types and may have labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.data.tables.table import Reading, Table, as_text
from ontram_tf.errors import InputError
from ontram_tf.limits import check_limit


def read_parquet(path: Path, reading: Reading) -> Table:
    """A categorical column's levels keep their order."""
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            flat = [f.name for f in file.schema_arrow if not pyarrow.types.is_nested(f.type)]
            frame = file.read(flat).to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except pyarrow.ArrowException:
        raise InputError(f"{path} is not a whole Parquet file.") from None
    factors = frame.select_dtypes("category").items()
    labels = {str(name): {level: level for level in c.cat.categories} for name, c in factors}
    return _table(path, frame, labels, reading)


def read_labelled(path: Path, reading: Reading) -> Table:
    """SPSS's declared missing codes and Stata's .a to .z are gaps."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    try:
        _, about = read(path, metadataonly=True, encoding=reading.encoding)
        _check_size(path, about.number_rows or 0, about.number_columns or 0)
        frame, about = read(path, encoding=reading.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        cause = "its text is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
        raise InputError(f"{path} cannot be read: {cause}. Check it, or set `encoding`.") from None
    # Widened to a double, Stata's float 99.9 would no longer match that missing code.
    floats = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype(dict.fromkeys(floats, "float32"))
    labels = {
        name: dict(sorted(own.items(), key=lambda pair: (isinstance(pair[0], str), pair[0])))
        for name, own in about.variable_value_labels.items()
    }
    return _table(path, frame, labels, reading)


def _check_size(path: Path, rows: int, columns: int) -> None:
    check_limit(path, rows=rows, columns=columns, cells=rows * columns)


def _table(
    path: Path, frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, Any]], reading: Reading
) -> Table:
    mark = reading.decimal or "."

    def texts(column: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(column.array)
        return np.array([*(as_text(value, mark) for value in values), ""], object)[codes]

    cells = pd.DataFrame(
        {str(name).strip(): texts(column) for name, column in frame.items()},
        index=range(1, len(frame) + 1),
        dtype=str,
    )
    labels = {
        name.strip(): {as_text(code, mark): as_text(label, mark) for code, label in own.items()}
        for name, own in labels.items()
    }
    return Table(path, cells, mark, "study" if reading.decimal else "file", labels)
