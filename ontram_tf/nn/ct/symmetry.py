"""Layers that compare left with right. The midline is the centre of the first axis.

A patient's two sides travel as neighbours in one batch. So they share the encoder's weights and
its batch statistics, and an asymmetry is not normalised away.
"""

import math
from typing import Any

from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.ct.base import Layer, registered, uniform


@registered
class Sides(Layer):
    """(n, x, ...) -> (2n, x, ...): each volume, then its mirror image.

    With `cut`, only the first half of each, without the midline's plane.
    """

    def __init__(self, cut: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.cut = cut

    def call(self, inputs: Tensor) -> Tensor:
        _, width, *rest = self.compute_output_shape(inputs.shape)
        sides = [side[:, :width] for side in (inputs, ops.flip(inputs, 1))]
        return ops.reshape(ops.stack(sides, 1), (-1, width, *rest))

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        _, width, *rest = input_shape
        return (None, width // 2 if self.cut else width, *rest)


@registered
class Difference(Layer):
    """(2n, ...) -> (n, ...): the first side minus the second."""

    def __init__(self, signed: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.signed = signed

    def call(self, inputs: Tensor) -> Tensor:
        first, second = _apart(inputs)
        return first - second if self.signed else ops.abs(first - second)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        return (None, *input_shape[1:])


@registered
class Tangle(Layer):
    """(2n, x, y, z, c) -> (n, x, y, z, c): a 3x3x3 convolution of each channel's two sides."""

    def __init__(self, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed = seed

    def build(self, input_shape: tuple[int, ...]) -> None:
        kernel, bias = uniform(2 * 27, self.seed).values()
        self.kernel = self.add_weight((3, 3, 3, 2, input_shape[-1]), kernel, name="kernel")
        self.bias = self.add_weight(input_shape[-1:], bias, name="bias")

    def call(self, inputs: Tensor) -> Tensor:
        # TensorFlow has no grouped 3D convolution for CPUs, so this sums depthwise 2D ones.
        width, *plane = inputs.shape[1:]
        flat = ops.reshape(inputs, (-1, width, math.prod(plane)))  # Slices of it copy faster.
        framed = ops.pad(flat, [(0, 0), (1, 1), (0, 0)])
        total = sum(
            ops.depthwise_conv(
                ops.reshape(side[:, tap : tap + width], (-1, *plane)),
                self.kernel[tap, :, :, number, :, None],
                padding="same",
            )
            for number, side in enumerate(_apart(framed))
            for tap in range(3)
        )
        return ops.reshape(total, (-1, width, *plane)) + self.bias

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        return (None, *input_shape[1:])


def _apart(sides: Tensor) -> list[Tensor]:
    return ops.unstack(ops.reshape(sides, (-1, 2, *sides.shape[1:])), 2, axis=1)
