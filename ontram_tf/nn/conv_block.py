"""The thesis network's building block, as one layer so that it can be computed as one."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.nn.norm import BatchNorm


def for_kernels(x: Tensor, dtype: str, training: bool, size: int = 3) -> tuple[Tensor, bool]:
    """`x` in the precision for a convolution of `size`, and whether our CPU kernels are in use."""
    if keras.backend.backend() != "tensorflow" or dtype != "float32":
        return ops.cast(x, dtype), False

    from ontram_tf.nn.backend import device

    kernels = device.kernels()
    # TensorFlow's bfloat16 kernel gradient is wrong on thinner maps, where speed is no issue.
    coarse = training and min(x.shape[1:-1]) > max(size, 3)
    return ops.cast(x, kernels.training_dtype if coarse else dtype), kernels.fused


@keras.saving.register_keras_serializable(package="ontram_tf")
class ConvBlock(keras.layers.Layer):
    """Conv3D (3x3x3, same padding), ReLU, batch norm and max pooling.

    Maps (batch, x, y, z, channels) to (batch, x // pool[0], ..., filters). The layer picks its
    kernels and its training precision each time it is traced; it always predicts in float32.
    """

    def __init__(
        self,
        filters: int,
        pool: tuple[int, ...] = (2, 2, 2),
        seed: int | None = None,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        # Without autocast, bfloat16 maps pass from block to block as they are.
        super().__init__(dtype=dtype, **kwargs | {"autocast": False})
        if len(pool) != 3 or not set(pool) <= {1, 2}:
            raise ValueError(f"`pool` must be three sizes, each 1 or 2. Received: pool={pool}")
        self.filters = filters
        self.pool = tuple(pool)
        self.seed = seed
        self.norm = BatchNorm(dtype=dtype, name="norm")
        self.input_spec = keras.InputSpec(ndim=5)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=(3, 3, 3, input_shape[-1], self.filters),
            initializer=keras.initializers.HeNormal(self.seed),
        )
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")
        self.norm.build((*input_shape[:-1], self.filters))

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        training = bool(training and self.trainable)
        x, is_fused = for_kernels(inputs, self.compute_dtype, training)
        return self._fused(x, training) if is_fused else self._plain(x, training)

    def _plain(self, x: Tensor, training: bool) -> Tensor:
        z = ops.conv(x, ops.cast(self.kernel, x.dtype), padding="same")
        activation = ops.relu(ops.cast(z, self.compute_dtype) + self.bias)
        return ops.max_pool(self.norm(activation, training=training), self.pool)

    def _fused(self, x: Tensor, training: bool) -> Tensor:
        from ontram_tf.nn.backend import fused

        norm = self.norm
        if not training:
            scale, offset = norm.affine(norm.mean, norm.variance)
            return fused.infer(x, self.kernel, self.bias, scale, offset, self.pool)
        weights = [self.kernel, self.bias, norm.gamma, norm.beta]
        y, mean, variance = fused.train(x, weights, self.pool, norm.epsilon)
        norm.remember(mean, variance)
        return y

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        space = (size // step for size, step in zip(input_shape[1:-1], self.pool, strict=True))
        return (input_shape[0], *space, self.filters)

    def get_config(self) -> dict[str, Any]:
        own = {"filters": self.filters, "pool": self.pool, "seed": self.seed}
        return super().get_config() | own
