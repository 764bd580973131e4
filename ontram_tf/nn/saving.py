"""Keras models to and from `.keras` files."""

from pathlib import Path

import keras


def load_network(path: Path) -> keras.Model:
    """Load in safe mode. Importing `ontram_tf.nn` has registered our layers by now."""
    return keras.saving.load_model(path.resolve(), safe_mode=True)
