"""Per-channel float32 sums over large maps, in one pass over memory."""

import math
from collections.abc import Callable

import tensorflow as tf
from tensorflow import Tensor

from ontram_tf.nn.backend.graph import xla


def partial_pair(terms: Callable[..., tuple[Tensor, Tensor]], *maps: Tensor) -> Tensor:
    """Per-channel sums of two `terms` of the `maps`, over runs of a few voxels.

    XLA's CPU code makes one pass over memory per output, and is slow where it fuses arithmetic
    into a reduction. So the pair travels as one complex number, and a run is summed term by term.
    """
    *space, channels = maps[0].shape[1:]
    run = max(n for n in range(1, 17) if math.prod(space) % n == 0)
    runs = [tf.reshape(each, (-1, run, channels)) for each in maps]
    first, second = zip(*(terms(*(each[:, i] for each in runs)) for i in range(run)), strict=True)
    return tf.complex(tf.add_n(first), tf.add_n(second))


@xla
def totals(pair: Tensor) -> Tensor:
    # XLA sums in a tree, which stays exact on millions of near-equal terms.
    total = tf.reduce_sum(pair, axis=0)
    return tf.stack([tf.math.real(total), tf.math.imag(total)])
