"""The trainer: epochs of Adam with early stopping, and L-BFGS for the convex table model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ontram_tf.errors import FitError
from ontram_tf.nn.engine import Engine
from ontram_tf.nn.rows import Rows
from ontram_tf.settings import Augmentation, Training
from ontram_tf.stats.likelihood import log_probability, probabilities, with_open_ends
from ontram_tf.stats.scores import Predictions

Epoch = dict[str, float]


@dataclass
class History:
    """The epochs of one member, each passed on to `on_epoch` as it ends."""

    on_epoch: Callable[[Epoch], None] | None = None
    epochs: list[Epoch] = field(default_factory=list)
    _clock: float = field(default_factory=time.perf_counter)

    def add(self, loss: float, val_loss: float = np.nan) -> None:
        now, number = time.perf_counter(), len(self.epochs) + 1
        if not np.isfinite(loss):
            raise FitError(f"Training diverged in epoch {number}. Lower the learning rate.")
        epoch = {"epoch": number, "loss": loss, "val_loss": val_loss, "seconds": now - self._clock}
        self._clock = now
        self.epochs.append(epoch)
        if self.on_epoch:
            self.on_epoch(epoch)


def validate(engine: Engine, rows: Rows, monitor: str = "nll") -> tuple[float, ...]:
    """What the best epoch has least of: the NLL, which comes last, or first minus the F1."""
    h = engine.transform(rows)
    lower, upper = np.take_along_axis(with_open_ends(h), rows.labels + np.arange(2), axis=1).T
    nll = -float(np.average(log_probability(lower, upper, engine.link), weights=rows.weights))
    if not np.isfinite(nll):
        return np.inf, np.inf
    if monitor == "nll":
        return (nll,)
    halves = Predictions(rows.labels[:, 0], probabilities(h, engine.link), (h.shape[1] - 1) // 2)
    return -np.nan_to_num(halves.scores(np.ones((len(rows), 1)))["f1"][0]), nll


def run_epoch(
    engine: Engine,
    rows: Rows,
    batch_size: int,
    ranges: Augmentation | None,
    rng: np.random.Generator,
) -> float:
    """One pass over the shuffled rows. Returns their mean NLL on the way."""
    total = sum(engine.step(b, ranges, rng) * len(b) for b in rows.batches(batch_size, rng))
    return total / float(rows.weights.sum())


def stop_early(
    engine: Engine,
    rows: Rows,
    validation: Rows,
    settings: Training,
    rng: np.random.Generator,
    history: History,
) -> tuple[int, float]:
    """Train, and leave the engine at the epoch that validates best, which may be epoch 0.

    Returns that epoch and its NLL.
    """
    engine.start_adam(settings.learning_rate, settings.shift_learning_rate, settings.weight_decay)
    lowest, best_epoch, best = validate(engine, validation, settings.monitor), 0, engine.state()
    for epoch in range(1, settings.epochs + 1):
        loss = run_epoch(engine, rows, settings.batch_size, settings.augmentation_ranges, rng)
        score = validate(engine, validation, settings.monitor)
        history.add(loss, score[-1])
        if score < lowest:
            lowest, best_epoch, best = score, epoch, engine.state()
        if epoch - best_epoch >= settings.patience:
            break
        if settings.decay_every and epoch % settings.decay_every == 0:
            engine.slow_down(0.1)
    if not np.isfinite(lowest[-1]):
        raise FitError("No epoch had a finite validation loss. Lower the learning rate.")
    engine.restore(best)
    return best_epoch, lowest[-1]


def converge(engine: Engine, rows: Rows, history: History) -> None:
    """Minimise the Keras loss on the full batch. An epoch is one iteration of L-BFGS."""
    inputs, weights = rows.inputs(), rows.weights / rows.weights.mean()

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = engine.loss_and_gradient_at(flat, inputs, rows.labels, weights)
        return float(loss), gradient.numpy()

    def record(intermediate_result: OptimizeResult) -> None:
        history.add(intermediate_result.fun)

    start = np.concatenate(
        [variable.numpy().ravel() for variable in engine.model.trainable_weights]
    )
    n_cutpoints = engine.model.output_shape[1]
    result = minimize(
        loss_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        # A trial step must not shrink exp(gamma) to nothing, where the loss is infinite.
        bounds=[(-20, 20) if 0 < i < n_cutpoints else (None, None) for i in range(len(start))],
        callback=record,
        options={"ftol": 0, "gtol": 1e-10, "maxcor": 50, "maxiter": 5000},
    )
    _, gradient = loss_and_gradient(result.x)
    if not np.abs(gradient).max() < 1e-6:
        raise FitError(f"L-BFGS stopped short of the maximum: {result.message}")
