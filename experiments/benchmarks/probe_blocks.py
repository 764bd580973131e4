"""A training step of our Keras blocks on any backend, such as JAX on a GPU, in ms per volume."""

import json
import timeit

import keras
import numpy as np

from ontram_tf import CumulativeIntercept, OrdinalNLL, image_network

BATCH = 32
GRIDS = {"thesis": (128, 128, 30), "resnet18": (91, 109, 91)}


def measure(name: str, policy: str) -> float:
    keras.config.set_dtype_policy(policy)
    network = image_network(name, (*GRIDS[name], 1), seed=0)
    model = keras.Model(network.input, CumulativeIntercept(7)(network.output))
    model.compile("adam", OrdinalNLL(dtype="float32"))
    x = np.random.default_rng(0).standard_normal((BATCH, *GRIDS[name], 1), "float32")
    times = timeit.repeat(lambda: model.train_on_batch(x, np.arange(BATCH) % 7), number=1, repeat=8)
    return 1000 * min(times[1:]) / BATCH


if __name__ == "__main__":
    policies = ("float32", "mixed_bfloat16")
    print(json.dumps({f"{name}, {p}": measure(name, p) for name in GRIDS for p in policies}))
