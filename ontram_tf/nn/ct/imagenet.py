"""Frozen 2D encoders with timm's ImageNet weights.

Each batch norm is folded into the convolution before it, so it can never run in training mode.
"""

from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from ontram_tf.errors import InputError
from ontram_tf.nn.backend.padding import padded
from ontram_tf.nn.ct.base import Layer, registered, strided
from ontram_tf.nn.ct.conv_norm import EPSILON
from ontram_tf.nn.ct.encoders import ENCODERS
from ontram_tf.settings.networks import IMAGENET

Weights = dict[str, np.ndarray]

_MEAN, _SD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # red, green, blue


@registered
class FrozenConv(Layer):
    """A 2D convolution, a bias, any shortcut and an activation, whose weights cannot learn.

    The kernel is (size, size, channels, filters), or (size, size, channels, 1) if `depthwise`.
    """

    def __init__(
        self, shape: tuple[int, ...], stride: int, activation: str, depthwise: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.shape, self.stride = tuple(shape), stride
        self.activation, self.depthwise = activation, depthwise

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        filters = self.shape[2 if self.depthwise else 3]
        self.kernel = self.add_weight(self.shape, "zeros", trainable=False, name="kernel")
        self.bias = self.add_weight((filters,), "zeros", trainable=False, name="bias")

    def call(self, inputs: Tensor, shortcut: Tensor = None) -> Tensor:
        x, mode = padded(inputs, self.shape[0], self.stride)
        if self.depthwise:
            y = ops.depthwise_conv(x, self.kernel, self.stride, mode) + self.bias
        else:  # In 3D, since without AVX-512 oneDNN is 200 times slower on one picture in 2D.
            strides = (1, self.stride, self.stride)
            y = ops.conv(x[:, None], self.kernel[None], strides, mode)[:, 0] + self.bias
        return keras.activations.get(self.activation)(y if shortcut is None else y + shortcut)

    def compute_output_shape(self, inputs_shape: tuple[int, ...]) -> tuple[int, ...]:
        return strided(inputs_shape, self.stride, self.bias.shape[0])


def encode(pictures: Tensor, encoder: str, file: Path) -> Tensor:
    """The feature maps of grey `pictures` (n, rows, columns, 1), whose values are 0..1."""
    weights = _read(file, *IMAGENET[encoder])
    to_colour = {"rgb.weight": (1 / _SD).reshape(3, 1, 1, 1), "rgb.bias": -_MEAN / _SD}
    x = _conv(to_colour, pictures, "rgb")
    if "efficientnet" in encoder:
        return _efficientnet(x, weights)

    def conv(
        x: Tensor, name: str, *sizes: int, relu: bool = True, shortcut: Tensor = None
    ) -> Tensor:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        return _conv(weights, x, name, norm, "relu" if relu else "linear", sizes[2], shortcut)

    return ENCODERS[encoder.removeprefix("imagenet-")](x, conv)


def _read(file: Path, model: str, kernel_weights: int) -> Weights:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    remedy = f"Replace it with the file of timm/{model}."
    try:
        weights = load_file(file)
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{file} cannot be read: {error}.", remedy=remedy) from None
    # A deeper model's file has every name that a shallower one asks for, and would load.
    size = sum(each.size for each in weights.values() if each.ndim == 4)
    if size != kernel_weights or "bn1.running_var" not in weights:
        raise InputError(f"{file} holds the weights of another model.", remedy=remedy)
    return weights


def _conv(
    weights: Weights,
    x: Tensor,
    name: str,
    norm: str = "",
    activation: str = "linear",
    stride: int = 1,
    shortcut: Tensor = None,
) -> Tensor:
    kernel, bias = weights[f"{name}.weight"].transpose(2, 3, 1, 0), weights.get(f"{name}.bias")
    if norm:
        parts = ("weight", "bias", "running_mean", "running_var")
        gamma, beta, mean, variance = (weights[f"{norm}.{part}"].astype(float) for part in parts)
        scale = gamma / np.sqrt(variance + EPSILON)
        kernel, bias = kernel * scale, beta - mean * scale
    if depthwise := name.endswith("_dw"):
        kernel = kernel.swapaxes(2, 3)
    layer = FrozenConv(kernel.shape, stride, activation, depthwise, name=name.replace(".", "_"))
    y = layer(x, shortcut=shortcut)
    layer.set_weights([kernel, bias])
    return y


def _efficientnet(x: Tensor, weights: Weights) -> Tensor:
    """Depths, widths and kernel sizes follow from the weights."""
    x = _conv(weights, x, "conv_stem", "bn1", "silu", 2)
    for stage, stride in enumerate((1, 2, 2, 2, 1, 2, 1)):
        x = _inverted_block(x, weights, f"blocks.{stage}.0", stride, shortcut=None)
        for name in (f"blocks.{stage}.{block}" for block in count(1)):
            if f"{name}.conv_dw.weight" not in weights:
                break
            x = _inverted_block(x, weights, name, 1, shortcut=x)
    return _conv(weights, x, "conv_head", "bn2", "silu")


def _inverted_block(
    x: Tensor, weights: Weights, name: str, stride: int, shortcut: Tensor
) -> Tensor:
    conv, norms = partial(_conv, weights), (f"{name}.bn{number}" for number in count(1))
    if expands := f"{name}.conv_pwl.weight" in weights:
        x = conv(x, f"{name}.conv_pw", next(norms), "silu")
    x = conv(x, f"{name}.conv_dw", next(norms), "silu", stride)
    gate = keras.layers.GlobalAveragePooling2D(keepdims=True, dtype="float32")(x)
    gate = conv(gate, f"{name}.se.conv_reduce", activation="silu")
    gate = conv(gate, f"{name}.se.conv_expand", activation="sigmoid")
    x = keras.layers.Multiply(dtype="float32")([x, gate])
    projection = "conv_pwl" if expands else "conv_pw"
    return conv(x, f"{name}.{projection}", next(norms), shortcut=shortcut)
