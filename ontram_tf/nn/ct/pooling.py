"""Pooling of 2D or 3D maps, by windows or as a whole."""

from typing import Any

from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.backend.padding import padded
from ontram_tf.nn.ct.base import Layer, registered, require_one_of, strided
from ontram_tf.nn.norm import spatial_mean


@registered
class MaxPool(Layer):
    """The maximum over windows of 3. With a stride the padding is zero, so a ReLU goes first."""

    def __init__(self, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.stride = stride

    def call(self, inputs: Tensor) -> Tensor:
        x, mode = padded(inputs, 3, self.stride)
        return ops.max_pool(x, 3, self.stride, mode)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return strided(input_shape, self.stride, input_shape[-1])


@registered
class GlobalPool(Layer):
    """Each channel's "max" or "mean" over the map."""

    def __init__(self, pooling: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pooling = require_one_of("pooling", pooling, "max", "mean")

    def call(self, inputs: Tensor) -> Tensor:
        if self.pooling == "mean":
            return spatial_mean(inputs)
        return ops.max(inputs, axis=tuple(range(1, len(inputs.shape) - 1)))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (input_shape[0], input_shape[-1])
