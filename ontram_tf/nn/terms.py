"""The terms of a transformation function h = cutpoints - shift, as Keras layers.

They default to float32 whatever the global policy, as neighbouring cutpoints must stay apart.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

Shape = tuple[int, ...]
_WIDEST = 80.0  # Beyond it, float32 would overflow, and a probability be infinity minus infinity.


def ordered(gamma: Tensor) -> Tensor:
    """Cutpoints from free values: the first as it is, each later one exp(gamma) above the last."""
    widths = ops.exp(ops.minimum(gamma[..., 1:], _WIDEST))
    return ops.cumsum(ops.concatenate([gamma[..., :1], widths], axis=-1), axis=-1)


def unordered(cutpoints: np.ndarray) -> np.ndarray:
    """The inverse of `ordered`."""
    return np.concatenate([cutpoints[:1], np.log(np.diff(cutpoints))])


class _Term(keras.layers.Layer):
    def __init__(self, seed: int | None = None, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.seed = seed

    def _he_normal(self, name: str, shape: Shape, number: int = 0) -> keras.Variable:
        initializer = keras.initializers.HeNormal(None if self.seed is None else self.seed ^ number)
        return self.add_weight(name=name, shape=shape, initializer=initializer)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"seed": self.seed}


class _Intercept(_Term):
    def __init__(self, n_classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if n_classes < 2:
            raise ValueError(f"`n_classes` must be at least 2. Received: n_classes={n_classes}")
        self.n_classes = n_classes

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.n_classes - 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"n_classes": self.n_classes}


@keras.saving.register_keras_serializable(package="ontram_tf")
class SimpleIntercept(_Intercept):
    """The same ordered cutpoints for everybody: any input (batch, ...) -> (batch, K - 1)."""

    def build(self, input_shape: Shape) -> None:
        self.gamma = self._he_normal("gamma", (1, self.n_classes - 1))

    def call(self, inputs: Tensor) -> Tensor:
        return ops.broadcast_to(ordered(self.gamma), (ops.shape(inputs)[0], self.n_classes - 1))


@keras.saving.register_keras_serializable(package="ontram_tf")
class CumulativeIntercept(_Intercept):
    """Ordered cutpoints that depend on features: (batch, features) -> (batch, K - 1).

    A dense layer gives gamma. Its output is multiplied by `scale`, as in the thesis's code, which
    keeps exp(gamma) tame at the start. There may be one scale for each value of gamma.
    """

    def __init__(self, n_classes: int, scale: float | Sequence[float] = 0.1, **kwargs: Any) -> None:
        super().__init__(n_classes, **kwargs)
        self.scale = np.array(scale, "float32")
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Shape) -> None:
        self.kernel = self._he_normal("kernel", (input_shape[-1], self.n_classes - 1))
        self.bias = self.add_weight(name="bias", shape=(self.n_classes - 1,), initializer="zeros")

    def call(self, inputs: Tensor) -> Tensor:
        return ordered((ops.matmul(inputs, self.kernel) + self.bias) * self.scale)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"scale": self.scale.tolist()}


@keras.saving.register_keras_serializable(package="ontram_tf")
class LinearShift(_Term):
    """x'beta with no bias: (batch, predictors) -> (batch, 1). `beta` holds log odds ratios."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Shape) -> None:
        self.beta = self._he_normal("beta", (input_shape[-1], 1))

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(inputs, self.beta)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1)


@keras.saving.register_keras_serializable(package="ontram_tf")
class ComplexShift(_Term):
    """One learned number to subtract from the cutpoints: (batch, features) -> (batch, 1).

    `hidden` are the widths of dense ReLU layers before it. It has no bias of its own, which the
    cutpoints could not be told from.
    """

    def __init__(self, hidden: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden = tuple(hidden)
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Shape) -> None:
        widths = (input_shape[-1], *self.hidden)
        self.kernels = [
            self._he_normal(f"kernel{i}", s, i) for i, s in enumerate(pairwise(widths), 1)
        ]
        self.biases = [
            self.add_weight(name=f"bias{i}", shape=(width,), initializer="zeros")
            for i, width in enumerate(self.hidden, start=1)
        ]
        self.kernel = self._he_normal("kernel", (widths[-1], 1))

    def call(self, inputs: Tensor) -> Tensor:
        for kernel, bias in zip(self.kernels, self.biases, strict=True):
            inputs = ops.relu(ops.matmul(inputs, kernel) + bias)
        return ops.matmul(inputs, self.kernel)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], 1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"hidden": self.hidden}
