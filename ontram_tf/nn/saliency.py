"""Where an image term comes from, by integrated gradients (Sundararajan et al. 2017)."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.backend import graph

_STEPS = 24
_VOXELS_AT_ONCE = 2**20


def saliency(
    members: Sequence[keras.Model],
    stage: keras.Model | None,
    volume: np.ndarray,
    reference: np.ndarray,
) -> np.ndarray:
    """Each voxel's share in how far `volume` lowers h below that of `reference`, on average over
    cuts and members. Both are (x, y, z, channels); positive means toward a higher level."""

    def shift(volumes: Tensor) -> Tensor:
        inputs = {"image": volumes if stage is None else stage(volumes)}
        if "table" in members[0].input:
            inputs["table"] = ops.zeros((len(volumes), members[0].input["table"].shape[1]))
        return -sum(ops.sum(ops.mean(member(inputs), axis=1)) for member in members) / len(members)

    # Gauss's points crowd at both ends, where a root or a ReLU makes the gradient change fastest.
    points, weights = np.polynomial.legendre.leggauss(_STEPS)
    change, total = volume - reference, np.zeros(volume.shape)
    for part in np.array_split(
        range(_STEPS), min(_STEPS, 1 + _STEPS * volume.size // _VOXELS_AT_ONCE)
    ):
        path = reference + np.multiply.outer((points[part] + 1) / 2, change)
        total += np.tensordot(
            weights[part] / 2, graph.gradient_at(shift, path.astype("float32")), 1
        )
    return total * change
