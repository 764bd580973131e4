"""An ONTRAM as one functional Keras model, whose output is h."""

from dataclasses import dataclass

import keras
import numpy as np

from ontram_tf.nn.networks import image_network
from ontram_tf.nn.terms import CumulativeIntercept, LinearShift, SimpleIntercept


@dataclass(frozen=True)
class Architecture:
    """All that decides a model's graph. Without a network, the intercept is simple."""

    n_classes: int
    n_columns: int
    network: str | None = None
    image_shape: tuple[int, ...] = ()

    @property
    def dtype(self) -> str:
        # A table-only model is meant to reach the exact maximum, which takes float64.
        return "float32" if self.network else "float64"

    def build(self, rng: np.random.Generator) -> keras.Model:
        """A new model with the inputs "image" and "table", where it reads them."""
        seeds = rng.integers(2**31, size=3).tolist()
        table = keras.Input((self.n_columns,), name="table", dtype=self.dtype)
        if self.network:
            inputs = {"image": keras.Input(self.image_shape, name="image")}
            features = image_network(self.network, self.image_shape, seeds[0])(inputs["image"])
            h = CumulativeIntercept(self.n_classes, seed=seeds[1], name="intercept")(features)
        else:
            inputs = {"table": table}
            intercept = SimpleIntercept(
                self.n_classes, seed=seeds[1], dtype=self.dtype, name="intercept"
            )
            h = intercept(table)
        if self.n_columns:
            inputs["table"] = table
            h = h - LinearShift(seed=seeds[2], dtype=self.dtype, name="shift")(table)
        return keras.Model(inputs, h, name="ontram")

    @classmethod
    def of(cls, model: keras.Model) -> "Architecture":
        """The architecture of an image model that `build` made."""
        return cls(
            n_classes=model.output_shape[1] + 1,
            n_columns=len(beta_of(model)),
            network=network_of(model).name,
            image_shape=tuple(model.input["image"].shape[1:]),
        )


def network_of(model: keras.Model) -> keras.Model:
    return next(layer for layer in model.layers if isinstance(layer, keras.Model))


def beta_of(model: keras.Model) -> np.ndarray:
    """The linear shift's weights, which are none where the model reads no table."""
    if "table" not in model.input:
        return np.empty(0)
    return model.get_layer("shift").beta.numpy().astype(float).ravel()
