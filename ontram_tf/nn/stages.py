"""From a user's volumes to what the trainable network reads. Frozen features are computed once."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np

from ontram_tf.nn.backend import graph
from ontram_tf.nn.networks import frozen_stage
from ontram_tf.nn.rows import read
from ontram_tf.settings import Training
from ontram_tf.settings.networks import NETWORKS

_MOST_BYTES_KEPT = 2 * 10**9


@dataclass(frozen=True)
class _WithChannels:
    volumes: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.volumes.shape, 1)

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, position: int) -> np.ndarray:
        return np.asarray(self.volumes[position])[..., None]


def stage_of(settings: Training, shape: tuple[int, ...]) -> keras.Model | None:
    if not NETWORKS[settings.network].is_frozen:
        return None
    return frozen_stage(settings.network, shape, settings.pretrained)


def staged(images: Any, settings: Training) -> Any:
    """A lazy array (n, x, y, z, channels), or for a frozen network the features of each volume."""
    volumes = images if len(images.shape) == 5 else _WithChannels(images)
    if (stage := stage_of(settings, tuple(volumes.shape[1:]))) is None:
        return volumes
    compute, kept = _memory(stage)
    features = np.empty((volumes.shape[0], *stage.output_shape[1:]), "float32")
    if len(kept) * features[0].nbytes > _MOST_BYTES_KEPT:
        kept.clear()
    # One at a time, so that no digit of a patient's features depends on the others.
    for position in range(len(features)):
        key = hashlib.sha256((volume := read(volumes, [position])).data).digest()
        if key not in kept:
            kept[key] = compute(volume).numpy()[0]
        features[position] = kept[key]
    return features


@lru_cache(maxsize=2)
def _memory(stage: keras.Model) -> tuple[Callable[..., Any], dict[bytes, np.ndarray]]:
    return graph.compiled(stage, stage.input), {}
