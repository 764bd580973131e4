"""Reading anybody's predictions: a table with `observed` and one `p_<level>` column per level."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ontram_tf.csv_files import unguard
from ontram_tf.data.matching import in_natural_order
from ontram_tf.data.tables import Table, read_table
from ontram_tf.data.tables.cells import key
from ontram_tf.data.tables.columns import Column
from ontram_tf.data.tables.patients import check_ids, frequencies, group_numbers
from ontram_tf.errors import InputError, listing, warn
from ontram_tf.limits import check_limit
from ontram_tf.stats.scoring import ranges_of

_ROUNDING_PER_LEVEL = 0.005


def read_predictions(
    path: Path, order: Sequence[str] | None, **reading: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The table in the form of predictions.csv, and its levels from lowest to highest."""
    table = read_table(path, ["observed", "model", "id"], **reading)
    table = replace(table, cells=table.cells.map(unguard))
    levels = list(order or _levels(table))
    check_limit(path, levels=len(levels))
    seen = set(table["observed"])
    values = [*levels, *(name for name in ranges_of(levels) if name in seen - set(levels))]
    labels = Column.read(table, "observed", like=levels).indices(
        values, "Each needs a column p_<level>."
    )
    if labels.isna().all():
        raise InputError(f"{path}, column 'observed', is empty.")
    if gaps := int(labels.isna().sum()):
        warn(f"{gaps} rows with no observed outcome are left out.")
    known = labels.dropna().index

    names = table["model"] if "model" in table else pd.Series("model", table.cells.index)
    parts = []
    for model, cells in table.cells.loc[known].groupby(names, sort=False):
        own = replace(table, cells=cells)
        ids = own["id"] if "id" in own else "line " + cells.index.to_series().astype(str)
        check_ids(ids := in_natural_order(ids), f"{path}, column 'id',")
        observed = np.array(values)[labels[ids.index].to_numpy(int)]
        part = pd.DataFrame({"model": model, "id": ids, "observed": observed})
        if "frequency" in own:
            part["frequency"] = frequencies(Column.read(own, "frequency"))
        if "cluster" in own:
            part["cluster"] = group_numbers(Column.read(own, "cluster")[ids.index]) + 1
        parts.append(part.join(_probabilities(own, levels)))
    return pd.concat(parts), levels


def _levels(table: Table) -> list[str]:
    levels = [name[2:] for name in table.cells.columns if name.lower().startswith("p_")]
    if len(levels) < 2:
        raise InputError(f"{table.path} needs a column p_<level> for each level, such as p_0, p_1.")
    if not all(isinstance(key(level), float) for level in levels):
        return levels
    if (ascending := sorted(levels, key=key)) == levels[::-1]:
        raise InputError(
            f"{table.path} lists its levels in falling order, so either end may be the lowest. "
            f"Give --levels {','.join(ascending)} or --levels {','.join(levels)}."
        )
    return ascending


def _probabilities(table: Table, levels: list[str]) -> pd.DataFrame:
    names = [f"p_{level}" for level in levels]
    p = pd.DataFrame({name: Column.read(table, name).numbers() for name in names})
    total = p.sum(axis=1, skipna=False)
    valid = (p >= 0).all(axis=1) & ((total - 1).abs() <= _ROUNDING_PER_LEVEL * len(levels))
    if not valid.all():
        raise InputError(
            f"{table.path}: {listing(names, 30)} must be probabilities that sum to 1, but on line "
            f"{listing(p.index[~valid])} they are not."
        )
    return p.div(total.where((total - 1).abs() > 1e-9, 1), axis=0)
