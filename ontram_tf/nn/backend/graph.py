"""Compiled functions, gradients and assertions."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf


def compiled(function: Callable[..., Any], *inputs: Any, fused: bool = False) -> Callable[..., Any]:
    """Trace `function` once for all batch sizes. `inputs` are (nests of) `keras.KerasTensor`."""
    signature = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), inputs)
    return tf.function(function, input_signature=signature, autograph=False, jit_compile=fused)


def xla(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fuse `function` into few passes over memory. On a CPU, keep convolutions out of it."""
    # Layers of one shape share a compilation. One function for all would be reported as retracing.
    for_shapes = cache(lambda _: tf.function(function, jit_compile=True, autograph=False))

    def call(*arguments: Any) -> Any:
        shapes = str([getattr(each, "shape", each) for each in keras.tree.flatten(arguments)])
        return for_shapes(shapes)(*arguments)

    return call


def value_and_gradients(
    function: Callable[[], tf.Tensor], variables: Sequence[keras.Variable]
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    with tf.GradientTape() as tape:
        value = function()
    return value, tape.gradient(value, variables)


def gradient_at(function: Callable[[tf.Tensor], tf.Tensor], x: np.ndarray) -> np.ndarray:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(tensor := tf.constant(x))
        value = function(tensor)
    return tape.gradient(value, tensor).numpy()


def require(condition: tf.Tensor, message: str) -> None:
    """Raise `message` when the graph runs, unless all of `condition` holds."""
    tf.debugging.Assert(tf.reduce_all(condition), [message])
