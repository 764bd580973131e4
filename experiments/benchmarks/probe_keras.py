"""The thesis network, with the machine's limit, or ResNet 18, in plain Keras layers."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# Without AVX-512, oneDNN takes seconds for each kernel gradient of a plain Conv3D.
if not Path("/proc/cpuinfo").exists() or "avx512f" not in Path("/proc/cpuinfo").read_text():
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from measuring import BATCH, CT_GRID, GRID, ms_per_volume, seconds

from ontram_tf import CumulativeIntercept, OrdinalNLL
from ontram_tf.nn.backend.device import cpu_has_bfloat16

FLOP_PER_VOLUME = 28.6e9


def plain_network() -> keras.Model:
    model = keras.Sequential([keras.Input((*GRID, 1))])
    for number, filters in enumerate((32, 32, 64, 64, 128)):
        model.add(layers.Conv3D(filters, 3, padding="same", activation="relu"))
        model.add(layers.BatchNormalization())
        model.add(layers.MaxPooling3D((2, 2, 2 if number else 1)))
    model.add(layers.Flatten())
    for _ in range(2):
        for layer in (layers.Dense(128, "relu"), layers.BatchNormalization(), layers.Dropout(0.3)):
            model.add(layer)
    model.add(CumulativeIntercept(7))
    return model


def plain_resnet() -> keras.Model:
    def conv(x: keras.KerasTensor, filters: int, size: int, stride: int) -> keras.KerasTensor:
        x = layers.Conv3D(filters, size, stride, "same", use_bias=False)(x)
        return layers.BatchNormalization()(x)

    volume = keras.Input((*CT_GRID, 1))
    x = layers.MaxPooling3D(3, 2, "same")(layers.ReLU()(conv(volume, 64, 7, 2)))
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // x.shape[-1]
        shortcut = conv(x, filters, 1, stride) if stride > 1 else x
        x = conv(layers.ReLU()(conv(x, filters, 3, stride)), filters, 3, 1)
        x = layers.ReLU()(x + shortcut)
    return keras.Model(volume, CumulativeIntercept(7)(layers.GlobalAveragePooling3D()(x)))


def measure(dtype: str, is_resnet: bool) -> Iterator[tuple[str, float]]:
    keras.config.set_dtype_policy("mixed_bfloat16" if dtype == "bfloat16" else dtype)
    model, y = plain_resnet() if is_resnet else plain_network(), np.arange(BATCH) % 7
    model.compile("adam", OrdinalNLL())
    x = np.random.default_rng(0).standard_normal((BATCH, *model.input_shape[1:]), "float32")
    yield f"Keras training, {dtype}", ms_per_volume(lambda: model.train_on_batch(x, y))
    if is_resnet:
        return
    yield f"Keras prediction, {dtype}", ms_per_volume(lambda: model.predict_on_batch(x))

    matrix = tf.cast(tf.random.normal((3072, 3072)), dtype)
    square = tf.function(lambda m: m @ m)
    flops = 2 * 3072**3 / seconds(lambda: square(matrix), repeats=9)
    yield f"limit, {dtype}", 1000 * FLOP_PER_VOLUME / flops


if __name__ == "__main__":
    dtypes = ["float32", "bfloat16"] if cpu_has_bfloat16() else ["float32"]
    is_resnet = "resnet18" in sys.argv
    print(json.dumps(dict(pair for dtype in dtypes for pair in measure(dtype, is_resnet))))
