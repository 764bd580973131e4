"""A training step of our ResNet 18, without augmentation, as its peers are timed."""

import json

import keras
import numpy as np
from measuring import BATCH, ms_per_volume

from ontram_tf import CumulativeIntercept, OrdinalNLL, image_network

CT_GRID = (91, 109, 91)

if __name__ == "__main__":
    network = image_network("resnet18", (*CT_GRID, 1), seed=0)
    model = keras.Model(network.input, CumulativeIntercept(7)(network.output))
    model.compile("adam", OrdinalNLL())
    x = np.random.default_rng(0).standard_normal((BATCH, *CT_GRID, 1), "float32")
    y = np.arange(BATCH) % 7
    print(json.dumps({"our training": ms_per_volume(lambda: model.train_on_batch(x, y))}))
