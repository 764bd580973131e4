"""Predictors that are computed: the lesion's volume, clinical scores and biomarkers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ontram_tf.data.store import Stored
from ontram_tf.errors import InputError, listing
from ontram_tf.stats.clinical import SCORES
from ontram_tf.study.definition import VOLUME
from ontram_tf.study.sections import Clinical

_ANSWERS = dict.fromkeys(["no", "n", "false"], 0) | dict.fromkeys(["yes", "y", "true"], 1)


@dataclass(frozen=True)
class Derived:
    clinical: Clinical | None = None
    lesion_volumes: np.ndarray | None = None  # in millilitres

    def beside(self, frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """`frame` with each of `names` that needs no network. A gap in an item leaves one."""
        columns = {}
        for name in (name for name in names if name not in frame):
            if name == VOLUME and self.lesion_volumes is not None:
                columns[name] = np.cbrt(self.lesion_volumes)
            elif name in SCORES and self.clinical:
                columns[name] = _points(name, frame, self.clinical)
        return frame.assign(**columns)


def lesion_volumes(stored: Stored, channel: int) -> np.ndarray:
    """Millilitres, from a mask that holds the share of each voxel."""
    volumes, shares = stored.volumes, []
    for position in range(len(volumes)):
        shares.append(
            volumes[position].reshape(*volumes.grid[:3], -1)[..., channel].mean(dtype=float)
        )
    fields = [stored.field_of_view or facts.field_of_view for facts in stored.facts.values()]
    return np.array(shares) * np.prod(fields, axis=1) / 1000


def biomarker_value(members: np.ndarray) -> np.ndarray:
    """From probabilities (members, n, K): the expected level's index. Of two, the higher's risk."""
    return np.mean(members, axis=0) @ np.arange(np.shape(members)[-1])


def _points(score: str, frame: pd.DataFrame, clinical: Clinical) -> np.ndarray:
    columns = clinical.columns(score)
    items = {item: _numbers(frame[column]) for item, column in columns.items()}
    try:
        return SCORES[score](**clinical.arguments(score) | items)
    except InputError as error:
        named = (f"column {name!r}" for item, name in columns.items() if f"`{item}`" in str(error))
        raise InputError(f"{score}, {next(named)}: {error} See [clinical].") from None


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype != "category":
        return column.to_numpy(float)
    levels = column.cat.categories
    values = pd.to_numeric([_ANSWERS.get(level.casefold(), level) for level in levels], "coerce")
    if len(unclear := levels[np.isnan(values)]):
        raise InputError(
            f"A clinical score needs numbers, or yes and no, but column {column.name!r} has "
            f"{listing(unclear)}. Recode them."
        )
    return np.append(values, np.nan)[column.cat.codes]
