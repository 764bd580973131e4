"""The designs around an encoder: baseline, mirror, Siamese, multiple-instance and projection."""

from pathlib import Path

import keras
from keras import KerasTensor as Tensor

from ontram_tf.errors import InputError
from ontram_tf.nn.ct import imagenet
from ontram_tf.nn.ct.bags import Bag, BagPool, InBag, Slices
from ontram_tf.nn.ct.base import dense
from ontram_tf.nn.ct.encoders import ENCODERS, Seeds, from_scratch, inception
from ontram_tf.nn.ct.pooling import GlobalPool
from ontram_tf.nn.ct.symmetry import Difference, Sides, Tangle
from ontram_tf.settings.networks import Network


def trainable(x: Tensor, network: Network, seeds: Seeds) -> Tensor:
    """The feature vector, from a volume or from what `frozen` gives."""
    if network.reads_projection:
        return keras.layers.Identity(dtype="float32", name="features")(x)
    if not network.is_multiple_instance:
        return _in_three_dimensions(x, network, seeds)
    if not network.is_frozen:
        in_bag = InBag(name="in_bag")(x)
        maps = ENCODERS[network.encoder](Slices(name="slices")(x), from_scratch(seeds, in_bag))
        x = _bag(maps, in_bag, x.shape[3])
    return BagPool(network.pooling, next(seeds), name="bag_pool")(x)


def frozen(volume: Tensor, network: Network, file: Path) -> Tensor:
    """A bag of slices' features, or a projection's features, under the weights in `file`."""
    design = network.design
    is_paired = design not in ("mil", "mip-single")
    x = _sides(volume, cut=design == "mip-before-cut") if is_paired else volume
    maps = imagenet.encode(Slices(name="slices")(x), network.encoder, file)
    if network.is_multiple_instance:
        return _bag(maps, InBag(name="in_bag")(volume), volume.shape[3])
    pool, difference = GlobalPool(network.pooling, name="pool"), Difference(name="difference")
    if design == "mip-after":
        return difference(pool(maps))
    return pool(difference(maps) if is_paired else maps)


def _in_three_dimensions(x: Tensor, network: Network, seeds: Seeds) -> Tensor:
    design, encode, conv = network.design, ENCODERS[network.encoder], from_scratch(seeds)
    pool = GlobalPool(network.pooling, name="pool")
    difference = Difference(signed=design == "mirror", name="difference")
    if design in ("baseline", "mirror"):
        return pool(encode(difference(_sides(x, cut=False)) if design == "mirror" else x, conv))
    maps = encode(_sides(x, cut=True), conv)
    if design == "siamese-after":
        x = difference(pool(maps))
        for number, units in enumerate((512, 128), start=1):
            x = dense(x.shape[-1], units, "relu", next(seeds), f"dense{number}")(x)
        return x
    x = difference(maps) if design == "siamese-before" else Tangle(next(seeds), name="tangle")(maps)
    for name in ("compare1", "compare2"):
        x = inception(x, conv, name, 16)
    return pool(x)


def _sides(volume: Tensor, cut: bool) -> Tensor:
    if volume.shape[1] < 2:
        raise InputError(f"A volume one voxel wide has no sides. Received: {volume.shape[1:]}")
    return Sides(cut, name="sides")(volume)


def _bag(maps: Tensor, in_bag: Tensor, slices: int) -> Tensor:
    return Bag(slices, name="bag")([GlobalPool("mean", name="pool")(maps), in_bag])
