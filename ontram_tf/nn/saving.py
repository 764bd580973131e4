"""Keras models to and from `.keras` files."""

from pathlib import Path

import keras

from ontram_tf.errors import InputError


def load_network(path: Path) -> keras.Model:
    """Load in safe mode. Importing `ontram_tf.nn` has registered our layers by now."""
    try:
        return keras.saving.load_model(path.resolve(), safe_mode=True)
    except (TypeError, ValueError) as error:
        if "safe_mode" not in str(error):
            raise
        raise InputError(
            "The model holds code, such as a Lambda layer, so it is not loaded."
        ) from None
