"""What the layers of these networks share: registration, configuration and starting weights."""

import inspect
from typing import Any

import keras

registered = keras.saving.register_keras_serializable(package="ontram_tf")


class Layer(keras.layers.Layer):
    """A float32 layer that keeps each argument of its constructor under the argument's name."""

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)

    def get_config(self) -> dict[str, Any]:
        own = inspect.signature(type(self).__init__).parameters.keys() - {"self", "dtype", "kwargs"}
        return super().get_config() | {name: getattr(self, name) for name in sorted(own)}


def uniform(fan_in: int, seed: int | None) -> dict[str, keras.Initializer]:
    """PyTorch's starting weights, which the paper used, as the options of a Keras layer."""
    limit, seeds = fan_in**-0.5, (seed, None if seed is None else seed ^ 1)
    kernel, bias = (keras.initializers.RandomUniform(-limit, limit, each) for each in seeds)
    return {"kernel_initializer": kernel, "bias_initializer": bias}


def dense(fan_in: int, units: int, activation: str | None, seed: int | None, name: str) -> Any:
    options = uniform(fan_in, seed)
    return keras.layers.Dense(units, activation, dtype="float32", name=name, **options)


def strided(shape: tuple[int, ...], stride: int, channels: int) -> tuple[int, ...]:
    """The shape of a map after a padded window has passed over it."""
    return (shape[0], *(-(-size // stride) for size in shape[1:-1]), channels)


def require_one_of(name: str, value: str, *valid: str) -> str:
    if value not in valid:
        raise ValueError(f"`{name}` must be one of {valid}. Received: {name}={value!r}")
    return value
