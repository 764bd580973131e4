"""The building block of every encoder that learns, as one layer so that it can be fused."""

import math
from typing import Any

from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.backend.padding import padded
from ontram_tf.nn.conv_block import for_kernels
from ontram_tf.nn.ct.base import Layer, registered, strided, uniform
from ontram_tf.nn.norm import BatchNorm

EPSILON = 1e-5

# Fusing the norm of a map with fewer values takes longer to compile than it saves.
_SMALLEST_FUSED_MAP = 2**15


@registered
class ConvNorm(Layer):
    """A 2D or 3D convolution padded by `size // 2`, batch norm, any shortcut, and ReLU.

    Like `ConvBlock`, it picks its kernels and its training precision each time it is traced.
    """

    def __init__(
        self,
        filters: int,
        size: int,
        stride: int = 1,
        relu: bool = True,
        use_bias: bool = False,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        if size % 2 == 0:
            raise ValueError(f"`size` must be odd. Received: size={size}")
        self.filters, self.size, self.stride = filters, size, stride
        self.relu, self.use_bias, self.seed = relu, use_bias, seed
        self.norm = BatchNorm(epsilon=EPSILON, dtype=self.dtype_policy, name="norm")

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        window = (*[self.size] * (len(inputs_shape) - 2), inputs_shape[-1])
        kernel, bias = uniform(math.prod(window), self.seed).values()
        self.kernel = self.add_weight((*window, self.filters), kernel, name="kernel")
        self.bias = self.add_weight((self.filters,), bias, name="bias") if self.use_bias else 0.0
        self.norm.build(self.compute_output_shape(inputs_shape))

    def call(
        self,
        inputs: Tensor,
        shortcut: Tensor = None,
        counted: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        """`counted` says which samples enter the batch's statistics, as in `BatchNorm`."""
        training = bool(training and self.trainable)
        x, is_fused = for_kernels(inputs, self.compute_dtype, training, self.size)
        z = self._convolve(x, is_fused)
        if is_fused and training and math.prod(z.shape[1:]) >= _SMALLEST_FUSED_MAP:
            return self._fused_norm(z, shortcut, counted)
        y = ops.cast(z, self.compute_dtype)
        y = self.norm(y + self.bias if self.use_bias else y, counted, training=training)
        if shortcut is not None:
            y = y + ops.cast(shortcut, self.compute_dtype)
        return ops.relu(y) if self.relu else y

    def _convolve(self, x: Tensor, is_fused: bool) -> Tensor:
        if is_fused and len(x.shape) == 5:
            from ontram_tf.nn.backend import convolution

            return convolution.differentiable(x, ops.convert_to_tensor(self.kernel), self.stride)
        x, mode = padded(x, self.size, self.stride)
        return ops.conv(x, ops.cast(self.kernel, x.dtype), self.stride, mode)

    def _fused_norm(self, z: Tensor, shortcut: Tensor, counted: Tensor) -> Tensor:
        from ontram_tf.nn.backend import fused_norm

        # The batch's mean cancels the bias. Optimisers want its gradient to be zero, not absent.
        weights = [self.norm.gamma, self.norm.beta + 0 * self.bias]
        y, mean, variance = fused_norm.train(z, weights, shortcut, counted, self.relu, EPSILON)
        self.norm.remember(mean + self.bias, variance)
        return y

    def compute_output_shape(self, inputs_shape: tuple[int, ...]) -> tuple[int, ...]:
        return strided(inputs_shape, self.stride, self.filters)
