"""One compiled model per architecture, which every member borrows, so that none is retraced."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor

from ontram_tf.nn import augmentation
from ontram_tf.nn.architecture import Architecture, network_of
from ontram_tf.nn.backend import device, graph
from ontram_tf.nn.loss import OrdinalNLL
from ontram_tf.nn.rows import Rows
from ontram_tf.settings import Augmentation
from ontram_tf.stats.links import LINKS

# Prediction runs in float32; small batches bound its memory and cost no speed.
_VOXELS_PER_PREDICTION = 2**21


class Engine:
    def __init__(self, architecture: Architecture) -> None:
        self.model = architecture.build(np.random.default_rng(0))
        self.link = LINKS[architecture.link]
        self._loss = OrdinalNLL(link=architecture.link, ranges=True, dtype=architecture.dtype)
        self._batch_size = max(1, _VOXELS_PER_PREDICTION // int(np.prod(architecture.image_shape)))

        # What does not depend on the image has an Adam of its own, to have its own rate.
        own = [layer for layer in self.model.layers if layer.name in ("cutpoints", "shift")]
        shift = [variable for layer in own for variable in layer.trainable_variables]
        image = [v for v in self.model.trainable_variables if not any(v is s for s in shift)]
        self._groups = [image, shift]
        self._optimizers = [keras.optimizers.Adam(epsilon=architecture.epsilon) for _ in range(2)]
        for optimizer, group in zip(self._optimizers, self._groups, strict=True):
            optimizer.build(group)
        self._decay = keras.Variable(0.0, trainable=False, dtype=architecture.dtype)

        inputs, flat = self.model.input, Tensor((None,), architecture.dtype)
        batch = inputs, Tensor((None, 2), architecture.dtype), flat
        # Without convolutions, a step is many tiny operations, which XLA makes one.
        compiled = partial(graph.compiled, fused=architecture.is_light)
        self._transform = compiled(lambda x: self.model(x, training=False), inputs)
        self._features = graph.compiled(lambda x: network_of(self.model)(x["image"]), inputs)
        self._step = compiled(self._descend, *batch)
        self.loss_and_gradient_at = graph.compiled(self._at, flat, *batch)

    def state(self) -> list[np.ndarray]:
        return state_of(self.model)

    def restore(self, state: Sequence[np.ndarray]) -> None:
        restore(self.model, state)

    def start_adam(
        self, learning_rate: float, shift_learning_rate: float, decay: float = 0
    ) -> None:
        self._decay.assign(decay)
        rates = (learning_rate, shift_learning_rate)
        for optimizer, rate in zip(self._optimizers, rates, strict=True):
            for variable in optimizer.variables:
                variable.assign(np.zeros(variable.shape, variable.dtype))
            optimizer.learning_rate = rate

    def slow_down(self, factor: float) -> None:
        for optimizer in self._optimizers:
            optimizer.learning_rate = optimizer.learning_rate * factor

    def step(self, batch: Rows, ranges: Augmentation | None, rng: np.random.Generator) -> float:
        """One step of Adam. Returns the batch's mean of weight times NLL."""
        inputs: dict[str, Any] = batch.inputs()
        if ranges is not None:
            draws = augmentation.draw(ranges, len(batch), inputs["image"].shape[1:4], rng)
            inputs["image"] = augmentation.apply(inputs["image"], draws)
        return float(self._step(inputs, batch.labels, batch.weights))

    def transform(self, rows: Rows) -> np.ndarray:
        """h, of shape (n, K - 1)."""
        return self._in_batches(self._transform, rows)

    def features(self, rows: Rows) -> np.ndarray:
        """What the image network hands to its head."""
        return self._in_batches(self._features, rows)

    def _in_batches(self, function: Callable[..., Tensor], rows: Rows) -> np.ndarray:
        batches = rows.batches(self._batch_size)
        return np.concatenate([function(batch.inputs()).numpy() for batch in batches])

    def _gradients(
        self, variables: Sequence[keras.Variable], x: dict[str, Tensor], y: Tensor, w: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        return graph.value_and_gradients(
            lambda: self._loss(y, self.model(x, training=True), w), variables
        )

    def _descend(self, x: dict[str, Tensor], y: Tensor, w: Tensor) -> Tensor:
        loss, gradients = self._gradients(self._groups, x, y, w)
        graph.xla(self._update)(gradients)  # One pass over the weights, where Keras makes a dozen.
        return loss

    def _update(self, gradients: list[list[Tensor]]) -> None:
        # The decay joins the gradient, as in PyTorch's Adam. The cutpoints' bias has none.
        decayed = [
            gradient if variable.path == "intercept/bias" else gradient + self._decay * variable
            for gradient, variable in zip(gradients[0], self._groups[0], strict=True)
        ]
        for optimizer, part, group in zip(
            self._optimizers, [decayed, gradients[1]], self._groups, strict=True
        ):
            if group:
                optimizer.apply(part, group)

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


def engine_with(architecture: Architecture, model: keras.Model) -> Engine:
    """The engine of `architecture`, holding the weights of `model`."""
    engine = engine_for(architecture)
    engine.restore(state_of(model))
    return engine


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
