"""Image networks: each maps a volume to a feature vector, on which an ordinal head can sit."""

from collections.abc import Callable, Iterator
from itertools import repeat

import keras
import numpy as np
from keras import KerasTensor as Tensor

from ontram_tf.errors import InputError, suggestion
from ontram_tf.nn.conv_block import ConvBlock
from ontram_tf.nn.norm import BatchNorm

Seeds = Iterator[int | None]


def image_network(name: str, shape: tuple[int, ...], seed: int | None = None) -> keras.Model:
    """Build the network `name` for volumes of `shape`, which is (x, y, z, channels).

    The same `seed` gives the same starting weights and dropout masks.
    """
    if name not in _NETWORKS:
        raise InputError(f"There is no network {name!r}. {suggestion(name, _NETWORKS)}")
    if len(shape) != 4:
        raise InputError(f"`shape` must be (x, y, z, channels). Received: shape={shape}")
    volume = keras.Input(shape, name="volume")
    return keras.Model(volume, _NETWORKS[name](volume, _seeds(seed)), name=name)


def _seeds(seed: int | None) -> Seeds:
    if seed is None:
        return repeat(None)
    rng = np.random.default_rng(seed)
    return (int(rng.integers(2**31)) for _ in repeat(None))


def _thesis(x: Tensor, seeds: Seeds) -> Tensor:
    for number, filters in enumerate((32, 32, 64, 64, 128), start=1):
        # On a grid too small for five halvings, an axis stops shrinking at one voxel.
        pool = np.minimum((2, 2, 1) if number == 1 else (2, 2, 2), x.shape[1:-1])
        x = ConvBlock(filters, tuple(pool.tolist()), next(seeds), name=f"block{number}")(x)
    x = keras.layers.Flatten(name="flatten")(x)
    for number in (1, 2):
        he_normal = keras.initializers.HeNormal(next(seeds))
        x = keras.layers.Dense(128, "relu", kernel_initializer=he_normal, name=f"dense{number}")(x)
        x = BatchNorm(name=f"norm{number}")(x)
        x = keras.layers.Dropout(0.3, seed=next(seeds), name=f"dropout{number}")(x)
    return x


_NETWORKS: dict[str, Callable[[Tensor, Seeds], Tensor]] = {"thesis": _thesis}
