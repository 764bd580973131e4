"""Encoders: each turns 2D or 3D images into feature maps, with the convolutions it is given."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import keras
from keras import KerasTensor as Tensor

from ontram_tf.nn.ct.conv_norm import ConvNorm
from ontram_tf.nn.ct.pooling import MaxPool

Seeds = Iterator[int | None]
Conv = Callable[..., Tensor]  # (x, name, filters, size, stride=1, relu=True, shortcut=None)


def from_scratch(seeds: Seeds, counted: Tensor = None) -> Conv:
    """Convolutions that learn, with batch statistics from the `counted` samples or from all."""

    def conv(x: Tensor, name: str, *sizes: Any, shortcut: Tensor = None, **options: Any) -> Tensor:
        options |= {"seed": next(seeds), "name": name.replace(".", "_")}
        return ConvNorm(*sizes, **options)(x, shortcut=shortcut, counted=counted)

    return conv


def inception(x: Tensor, conv: Conv, name: str, filters: int) -> Tensor:
    branches = [conv(x, f"{name}.conv1", filters, 1)]
    for size in (3, 5):
        narrowed = conv(x, f"{name}.narrow{size}", filters, 1)
        branches.append(conv(narrowed, f"{name}.conv{size}", filters, size))
    branches.append(conv(MaxPool(1, name=f"{name}_pool")(x), f"{name}.pooled", filters, 1))
    return keras.layers.Concatenate(dtype="float32", name=name)(branches)


def _custom(x: Tensor, conv: Conv) -> Tensor:
    for number, sizes in enumerate([(8, 5, 1), (16, 3, 2), (32, 3, 1), (64, 3, 2)], start=1):
        x = conv(x, f"conv{number}", *sizes, use_bias=True)
    return x


def _deepsymnet(x: Tensor, conv: Conv) -> Tensor:
    x = inception(x, conv, "inception1", 4)
    window = [min(2, size) for size in x.shape[1:-1]]
    x = keras.layers.AveragePooling3D(window, dtype="float32", name="halve")(x)
    for number in (2, 3, 4):
        x = inception(x, conv, f"inception{number}", 16)
    return x


def _resnet(x: Tensor, conv: Conv, depths: tuple[int, ...], bottleneck: bool) -> Tensor:
    """Its convolutions are named as in timm's files."""
    x = MaxPool(2, name="stem_pool")(conv(x, "conv1", 64, 7, 2))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            name, width = f"layer{stage + 1}.{block}", 64 * 2**stage
            stride = 2 if stage and not block else 1
            steps = [(width, 3, stride), (width, 3, 1)]
            if bottleneck:
                steps = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            shortcut, filters = x, steps[-1][0]
            if stride > 1 or x.shape[-1] != filters:
                shortcut = conv(x, f"{name}.downsample.0", filters, 1, stride, relu=False)
            for number, sizes in enumerate(steps, start=1):
                added = shortcut if number == len(steps) else None
                x = conv(x, f"{name}.conv{number}", *sizes, shortcut=added)
    return x


ENCODERS: dict[str, Callable[[Tensor, Conv], Tensor]] = {
    "custom2d": _custom,
    "custom3d": _custom,
    "deepsymnet": _deepsymnet,
    "resnet18": partial(_resnet, depths=(2, 2, 2, 2), bottleneck=False),
    "resnet34": partial(_resnet, depths=(3, 4, 6, 3), bottleneck=False),
    "resnet50": partial(_resnet, depths=(3, 4, 6, 3), bottleneck=True),
}
