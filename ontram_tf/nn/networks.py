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
        pool = _pool(x, 2, 2, 1 if number == 1 else 2)
        x = ConvBlock(filters, pool, next(seeds), name=f"block{number}")(x)
    return _dense(x, (128, 128), seeds)


def _slice(x: Tensor, seeds: Seeds) -> Tensor:
    """The 2D network of Herzog et al. (2020), for volumes of one slice."""
    width, height, depth, channels = x.shape[1:]
    if depth != 1:
        raise InputError(f"The network 'slice' takes one slice. Received: shape={x.shape[1:]}")
    x = keras.layers.Reshape((width, height, channels), name="plane")(x)
    blocks = zip((2, 2, 3, 3, 3, 3), (32, 64, 128, 256, 512, 512), strict=True)
    for number, (convolutions, filters) in enumerate(blocks, start=1):
        for name in (f"block{number}_{i + 1}" for i in range(convolutions)):
            options = {"kernel_initializer": keras.initializers.HeNormal(next(seeds)), "name": name}
            x = keras.layers.Conv2D(filters, 3, padding="same", activation="relu", **options)(x)
            x = BatchNorm(name=f"{name}_norm")(x)
        x = keras.layers.MaxPooling2D(_pool(x, 2, 2), name=f"block{number}_pool")(x)
        x = keras.layers.Dropout(0.3, seed=next(seeds), name=f"block{number}_dropout")(x)
    return _dense(x, (400, 100), seeds)


def _pool(x: Tensor, *sizes: int) -> tuple[int, ...]:
    """On a grid too small for every halving, an axis stops shrinking at one voxel."""
    return tuple(map(min, sizes, x.shape[1:-1]))


def _dense(x: Tensor, widths: tuple[int, ...], seeds: Seeds) -> Tensor:
    x = keras.layers.Flatten(name="flatten")(x)
    for number, units in enumerate(widths, start=1):
        he_normal = keras.initializers.HeNormal(next(seeds))
        x = keras.layers.Dense(units, "relu", kernel_initializer=he_normal, name=f"dense{number}")(
            x
        )
        x = BatchNorm(name=f"norm{number}")(x)
        x = keras.layers.Dropout(0.3, seed=next(seeds), name=f"dropout{number}")(x)
    return x


_NETWORKS: dict[str, Callable[[Tensor, Seeds], Tensor]] = {"thesis": _thesis, "slice": _slice}
