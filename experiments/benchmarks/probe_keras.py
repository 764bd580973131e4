"""The thesis network in plain Keras layers without augmentation, and the machine's limit."""

import json
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from measuring import BATCH, GRID, ms_per_volume, seconds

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
    model.compile("adam", OrdinalNLL())
    return model


def measure(dtype: str) -> Iterator[tuple[str, float]]:
    keras.config.set_dtype_policy("mixed_bfloat16" if dtype == "bfloat16" else dtype)
    model, y = plain_network(), np.arange(BATCH) % 7
    x = np.random.default_rng(0).standard_normal((BATCH, *GRID, 1), "float32")
    yield f"Keras training, {dtype}", ms_per_volume(lambda: model.train_on_batch(x, y))
    yield f"Keras prediction, {dtype}", ms_per_volume(lambda: model.predict_on_batch(x))

    matrix = tf.cast(tf.random.normal((3072, 3072)), dtype)
    square = tf.function(lambda m: m @ m)
    flops = 2 * 3072**3 / seconds(lambda: square(matrix), repeats=9)
    yield f"limit, {dtype}", 1000 * FLOP_PER_VOLUME / flops


if __name__ == "__main__":
    dtypes = ["float32", "bfloat16"] if cpu_has_bfloat16() else ["float32"]
    print(json.dumps(dict(pair for dtype in dtypes for pair in measure(dtype))))
