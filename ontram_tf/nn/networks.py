"""Image networks: each maps a volume to a feature vector, on which an ordinal head can sit."""

from collections.abc import Callable
from functools import lru_cache
from itertools import repeat

import keras
import numpy as np
from keras import KerasTensor as Tensor

from ontram_tf.errors import InputError
from ontram_tf.nn.compact import RegionalLoad, RegionNorm
from ontram_tf.nn.conv_block import ConvBlock
from ontram_tf.nn.ct import designs
from ontram_tf.nn.ct.bags import slice_importance
from ontram_tf.nn.ct.encoders import Seeds
from ontram_tf.nn.norm import BatchNorm
from ontram_tf.settings.networks import Pretrained, network_named, weights_digest, weights_file

__all__ = ["frozen_stage", "image_network", "slice_importance", "trainable_stage", "weights_digest"]

Shape = tuple[int, ...]


def image_network(
    name: str, shape: Shape, seed: int | None = None, pretrained: Pretrained = None
) -> keras.Model:
    """Build the network `name` for volumes of `shape`, which is (x, y, z, channels).

    The same `seed` gives the same starting weights and dropout masks. A frozen encoder's weights
    come from `pretrained`: "download", a folder, or None for the local Hugging Face cache.
    """
    if not network_named(name).is_frozen:
        return trainable_stage(name, shape, seed)
    # A stage of its own, so that no change to this model reaches the cached one.
    frozen = _frozen_stage(name, shape, pretrained)
    volume, trainable = _volume(shape), trainable_stage(name, frozen.output_shape[1:], seed)
    return keras.Model(volume, trainable(frozen(volume)), name=name)


def frozen_stage(name: str, shape: Shape, pretrained: Pretrained = None) -> keras.Model:
    """The part of a frozen network that never learns: from a volume to one array per patient.

    The array is (channels,) for a projection. For a bag it is (slices, channels + 1), and its last
    column is 1 for the slices in the bag. All callers in a process share the model.
    """
    return _shared_stage(
        name,
        tuple(shape),
        str(pretrained) if pretrained else None,
        weights_digest(name, pretrained),
    )


def trainable_stage(name: str, input_shape: Shape, seed: int | None = None) -> keras.Model:
    """The part that learns: from a volume, or the frozen stage's array, to the feature vector."""
    network, seeds = network_named(name), _seeds(seed)
    if not network.is_frozen:
        x = _volume(input_shape)
    elif len(input_shape) == (1 if network.reads_projection else 2):
        x = keras.Input(input_shape, name="frozen_features")
    else:
        raise InputError(f"{name!r} learns from its frozen stage's output. Received: {input_shape}")
    features = designs.trainable(x, network, seeds) if network.design else _NETWORKS[name](x, seeds)
    return keras.Model(x, features, name=name)


@lru_cache(maxsize=4)
def _shared_stage(
    name: str, shape: Shape, pretrained: Pretrained, _digest: str | None
) -> keras.Model:
    return _frozen_stage(name, shape, pretrained)


def _frozen_stage(name: str, shape: Shape, pretrained: Pretrained) -> keras.Model:
    network, volume = network_named(name), _volume(shape)
    if name == "compact":
        return keras.Model(volume, RegionalLoad(name="regions")(volume), name="frozen")
    file = weights_file(name, pretrained)
    if shape[3] != 1:
        raise InputError(f"The network {name!r} takes one channel. Received: shape={shape}")
    if network.reads_projection and shape[2] != 1:
        raise InputError(
            f"The network {name!r} takes a projection, (x, y, 1, 1). Received: shape={shape}"
        )
    return keras.Model(volume, designs.frozen(volume, network, file), name="frozen")


def _volume(shape: Shape) -> Tensor:
    if len(shape) != 4:
        raise InputError(f"`shape` must be (x, y, z, channels). Received: shape={shape}")
    return keras.Input(shape, name="volume")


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
    return tuple(map(min, sizes, x.shape[1:-1], strict=True))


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


_NETWORKS: dict[str, Callable[[Tensor, Seeds], Tensor]] = {
    "thesis": _thesis,
    "slice": _slice,
    "compact": lambda x, _: RegionNorm(name="norm")(x),
}
