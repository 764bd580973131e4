"""Multiple-instance learning: a volume as a bag of axial slices.

Every slice is encoded, in the bag or not, so that shapes never depend on the data.
"""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.errors import InputError
from ontram_tf.nn.ct.base import Layer, dense, registered, require_one_of

_FEWEST_PIXELS, _OF_PIXELS = 100, 91 * 109
_NEVER = -1e30  # a score whose softmax is zero


@registered
class Slices(Layer):
    """(n, x, y, z, c) -> (n * z, y, x, c): axial pictures with the front at the top."""

    def call(self, inputs: Tensor) -> Tensor:
        pictures = ops.flip(ops.transpose(inputs, (0, 3, 2, 1, 4)), 2)
        return ops.reshape(pictures, (-1, *pictures.shape[2:]))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        _, width, height, _, channels = input_shape
        return (None, height, width, channels)


@registered
class InBag(Layer):
    """(n, x, y, z, c) -> (n * z,): 1 for a slice with over 100 positive pixels in 91 x 109.

    No bag is empty. Where no slice has that many, as with a small lesion's mask, the bag holds
    those with any; where none has any, all.
    """

    def call(self, inputs: Tensor) -> Tensor:
        pixels = ops.sum(ops.cast(ops.any(inputs > 0, axis=-1), "float32"), axis=(1, 2))
        fewest = _FEWEST_PIXELS * inputs.shape[1] * inputs.shape[2] // _OF_PIXELS
        grade = ops.cast(pixels > fewest, "int32") + ops.cast(pixels > 0, "int32")
        in_bag = ops.equal(grade, ops.max(grade, axis=1, keepdims=True))
        return ops.ravel(ops.cast(in_bag, self.compute_dtype))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[None]:
        return (None,)


@registered
class Bag(Layer):
    """Features (n * slices, c) and `InBag`'s flags -> (n, slices, c + 1), the flag last."""

    def __init__(self, slices: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slices = slices

    def call(self, inputs: list[Tensor]) -> Tensor:
        features, in_bag = inputs
        rows = ops.concatenate([features, in_bag[:, None]], axis=1)
        return ops.reshape(rows, (-1, self.slices, rows.shape[1]))

    def compute_output_shape(self, input_shape: list[tuple[int, ...]]) -> tuple[int | None, ...]:
        return (None, self.slices, input_shape[0][1] + 1)


@registered
class BagPool(Layer):
    """A `Bag` -> (n, c): the "max", the "mean" or the "attention" of Ilse et al. (2018)."""

    def __init__(self, pooling: str, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pooling = require_one_of("pooling", pooling, "max", "mean", "attention")
        self.seed = seed

    def build(self, input_shape: tuple[int, ...]) -> None:
        if self.pooling == "attention":
            channels, other_seed = input_shape[-1] - 1, None if self.seed is None else self.seed ^ 2
            self.hidden = dense(channels, 128, "tanh", self.seed, "hidden")
            self.score = dense(128, 1, None, other_seed, "score")
            self.hidden.build((*input_shape[:-1], channels))
            self.score.build((*input_shape[:-1], 128))

    def call(self, inputs: Tensor) -> Tensor:
        return ops.sum(self.shares(inputs) * inputs[..., :-1], axis=1)

    def shares(self, bag: Tensor) -> Tensor:
        """Each slice's share in each pooled feature, or in all alike. Tied maxima share equally."""
        features, in_bag = bag[..., :-1], bag[..., -1:] > 0
        if self.pooling == "max":
            largest = ops.max(ops.where(in_bag, features, _NEVER), axis=1, keepdims=True)
            scores = ops.where(features < largest, _NEVER, 0.0)
        else:
            scores = self.score(self.hidden(features)) if self.pooling == "attention" else 0.0
        return ops.softmax(ops.where(in_bag, scores, _NEVER), axis=1)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (input_shape[0], input_shape[-1] - 1)


def slice_importance(stage: keras.Model, inputs: Any) -> np.ndarray:
    """(n, slices), bottom first: attention, or the share of features whose maximum a slice gives.

    `inputs` are what `stage` takes, read one patient at a time. Each row sums to 1.
    """
    pool = stage.layers[-1]
    if not isinstance(pool, BagPool):
        raise InputError(f"{stage.name!r} is not a multiple-instance network's trainable stage.")
    to_bag = keras.Model(stage.input, pool.input) if len(stage.layers) > 2 else ops.copy
    importance = np.empty((len(inputs), pool.input.shape[1]))
    for patient, row in enumerate(importance):
        one = ops.convert_to_tensor(np.asarray(inputs[patient], "float32")[None])
        bag = to_bag(one if len(one.shape) == len(stage.input_shape) else one[..., None])
        row[:] = ops.convert_to_numpy(pool.shares(bag))[0].mean(axis=-1, dtype=float)
    return importance
