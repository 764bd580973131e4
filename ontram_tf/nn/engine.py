"""One compiled model per architecture, which every member borrows, so that none is retraced."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor

from ontram_tf.nn import augmentation
from ontram_tf.nn.architecture import Architecture
from ontram_tf.nn.backend import device, graph
from ontram_tf.nn.loss import OrdinalNLL
from ontram_tf.nn.rows import Rows
from ontram_tf.settings import Augmentation

# Prediction runs in float32; small batches bound its memory and cost no speed.
_VOXELS_PER_PREDICTION = 2**21


class Engine:
    def __init__(self, architecture: Architecture) -> None:
        self.model = architecture.build(np.random.default_rng(0))
        self._loss = OrdinalNLL(dtype=architecture.dtype)
        self._batch_size = max(1, _VOXELS_PER_PREDICTION // int(np.prod(architecture.image_shape)))

        # The few weights of the linear shift have an Adam of their own, to have their own rate.
        variables = self.model.trainable_variables
        shift = [variable for variable in variables if variable.path == "shift/beta"]
        self._groups = [[v for v in variables if v.path != "shift/beta"], shift]
        self._optimizers = [keras.optimizers.Adam() for _ in self._groups]
        for optimizer, group in zip(self._optimizers, self._groups, strict=True):
            optimizer.build(group)

        inputs, per_row = self.model.input, Tensor((None,), architecture.dtype)
        self._transform = graph.compiled(lambda x: self.model(x, training=False), inputs)
        self._step = graph.compiled(self._descend, inputs, per_row, per_row)
        flat = Tensor((None,), architecture.dtype)
        self.loss_and_gradient_at = graph.compiled(self._at, flat, inputs, per_row, per_row)

    def state(self) -> list[np.ndarray]:
        return state_of(self.model)

    def restore(self, state: Sequence[np.ndarray]) -> None:
        restore(self.model, state)

    def start_adam(self, learning_rate: float, shift_learning_rate: float) -> None:
        rates = (learning_rate, shift_learning_rate)
        for optimizer, rate in zip(self._optimizers, rates, strict=True):
            for variable in optimizer.variables:
                variable.assign(np.zeros(variable.shape, variable.dtype))
            optimizer.learning_rate = rate

    def step(self, batch: Rows, ranges: Augmentation | None, rng: np.random.Generator) -> float:
        """One step of Adam. Returns the batch's mean of weight times NLL."""
        inputs: dict[str, Any] = batch.inputs()
        if ranges is not None:
            draws = augmentation.draw(ranges, len(batch), inputs["image"].shape[1:4], rng)
            inputs["image"] = augmentation.apply(inputs["image"], draws)
        return float(self._step(inputs, batch.labels, batch.weights))

    def transform(self, rows: Rows) -> np.ndarray:
        """h, of shape (n, K - 1)."""
        batches = rows.batches(self._batch_size)
        return np.concatenate([self._transform(batch.inputs()).numpy() for batch in batches])

    def _gradients(
        self, variables: Sequence[keras.Variable], x: dict[str, Tensor], y: Tensor, w: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        return graph.value_and_gradients(
            lambda: self._loss(y, self.model(x, training=True), w), variables
        )

    def _descend(self, x: dict[str, Tensor], y: Tensor, w: Tensor) -> Tensor:
        loss, gradients = self._gradients(self._groups, x, y, w)
        for optimizer, part, group in zip(self._optimizers, gradients, self._groups, strict=True):
            if group:
                optimizer.apply(part, group)
        return loss

    def _at(
        self, flat: Tensor, x: dict[str, Tensor], y: Tensor, w: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Set all weights from one vector; return the loss and its gradient as one vector."""
        variables = self.model.trainable_variables
        ends = np.cumsum([np.prod(variable.shape) for variable in variables])
        for variable, start, end in zip(variables, [0, *ends], ends, strict=False):
            variable.assign(keras.ops.reshape(flat[start:end], variable.shape))
        loss, gradients = self._gradients(variables, x, y, w)
        return loss, keras.ops.concatenate([keras.ops.ravel(part) for part in gradients])


def engine_for(architecture: Architecture) -> Engine:
    return _engine(architecture, device.kernels(), threading.get_ident())


@lru_cache(maxsize=8)
def _engine(architecture: Architecture, _kernels: device.Kernels, _thread: int) -> Engine:
    return Engine(architecture)


def state_of(model: keras.Model) -> list[np.ndarray]:
    """The weights, the running statistics and the state of dropout's generators."""
    return [variable.numpy() for variable in model.variables]


def restore(model: keras.Model, state: Sequence[np.ndarray]) -> None:
    for variable, value in zip(model.variables, state, strict=True):
        variable.assign(value)
