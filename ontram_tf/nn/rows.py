"""The patients that a model trains on or predicts, read from disk one batch at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ontram_tf.errors import InputError
from ontram_tf.stats.outcomes import Outcomes


@dataclass(frozen=True)
class Rows:
    table: np.ndarray  # (n, columns), standardised
    labels: np.ndarray  # (n, 2): the lowest and the highest class
    weights: np.ndarray
    images: Any  # gives one input of the network for one integer; None without images
    positions: np.ndarray  # where each row's volume is in `images`

    @classmethod
    def of(cls, table: np.ndarray, images: Any, outcomes: Outcomes | None = None) -> Rows:
        """Without `outcomes`, the rows can only be predicted."""
        n = len(table)
        known = outcomes or Outcomes.exactly(np.zeros(n), np.ones(n), 2)
        return cls(table, known.bounds, known.weights, images, np.arange(n))

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, chosen: np.ndarray) -> Rows:
        per_row = ("table", "labels", "weights", "positions")
        return replace(self, **{name: getattr(self, name)[chosen] for name in per_row})

    def inputs(self) -> dict[str, np.ndarray]:
        inputs = {} if self.images is None else {"image": read(self.images, self.positions)}
        return inputs | ({"table": self.table} if self.table.size or not inputs else {})

    def batches(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Rows]:
        """Every row once, in batches of near-equal size. Training never gets a batch of one."""
        order = np.arange(len(self)) if rng is None else rng.permutation(len(self))
        count = math.ceil(len(self) / size)
        if rng is not None and size > 1:
            count = min(count, len(self) // 2)
        return (self[chosen] for chosen in np.array_split(order, count))


def read(images: Any, positions: Sequence[int] | np.ndarray) -> np.ndarray:
    """Those of `images`, as float32."""
    if isinstance(images, np.ndarray):
        batch = images[positions].astype("float32", copy=False)
    else:
        batch = np.array([images[int(position)] for position in positions], "float32")
    if not np.isfinite(batch).all():
        position = positions[int(np.isfinite(batch).reshape(len(batch), -1).all(axis=1).argmin())]
        raise InputError(f"Image {position} (counting from 0) holds NaN or infinity.")
    return batch
