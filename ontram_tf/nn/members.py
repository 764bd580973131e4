"""One ensemble member of each neural model: where it starts, and how it is trained."""

from dataclasses import dataclass

import keras
import numpy as np

from ontram_tf.nn.architecture import Architecture, beta_of, network_of
from ontram_tf.nn.engine import Engine, engine_for, restore, state_of
from ontram_tf.nn.rows import Rows
from ontram_tf.nn.terms import ordered, unordered
from ontram_tf.nn.training import History, converge, mean_nll, run_epoch, stop_early
from ontram_tf.settings import Training
from ontram_tf.stats.exact import LinearFit, Problem
from ontram_tf.stats.likelihood import cutpoints_of

# How much of CIb's term a warm start may keep: all of it, as in the thesis, down to none.
_IMAGE_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)


@dataclass(frozen=True)
class WarmStart:
    """What CIb-LSx starts from: a trained CIb, and POLR on the same rows."""

    image_model: keras.Model
    table_fit: LinearFit


def fit_table_member(
    problem: Problem, settings: Training, rng: np.random.Generator, history: History
) -> np.ndarray:
    """Train SI-LSx from random weights. Returns the cutpoints, then beta."""
    rows = Rows(problem.x, problem.labels, problem.weights, None, np.arange(len(problem.x)))
    architecture = Architecture(problem.n_cutpoints + 1, problem.x.shape[1])
    engine = engine_for(architecture)
    engine.restore(state_of(architecture.build(rng)))
    for stage in settings.stages:
        engine.start_adam(stage.learning_rate, stage.learning_rate)
        for _ in range(stage.epochs):
            history.add(run_epoch(engine, rows, stage.batch_size or len(rows), None, rng))
    if not settings.stages:
        converge(engine, rows, history)
    cutpoints = ordered(engine.model.get_layer("intercept").gamma).numpy().ravel()
    return np.concatenate([cutpoints, beta_of(engine.model) if rows.table.size else []])


def fit_image_member(
    rows: Rows,
    validation: Rows,
    n_classes: int,
    warm_start: WarmStart | None,
    settings: Training,
    rng: np.random.Generator,
    history: History,
) -> tuple[keras.Model, dict[str, float | str]]:
    """Train CIb, or CIb-LSx from `warm_start`. Returns the model and how its training went."""
    shape = (*rows.images.shape[1:], 1)[:4]
    architecture = Architecture(n_classes, rows.table.shape[1], settings.network, shape)
    model, engine = architecture.build(rng), engine_for(architecture)
    engine.restore(state_of(model))
    if warm_start is None:
        # The head learns slowly, so it starts at the class frequencies, not at 0, 1, 2, ...
        counts = np.bincount(rows.labels, rows.weights, n_classes)
        head = engine.model.get_layer("intercept")
        head.bias.assign(unordered(cutpoints_of(counts + 0.5)) / head.scale)
        start = "random"
    else:
        start = _start_warm(engine, warm_start, validation, settings.start_noise, rng)
    best_epoch, val_loss = stop_early(engine, rows, validation, settings, rng, history)
    restore(model, engine.state())
    return model, {"start": start, "best_epoch": best_epoch, "val_loss": val_loss}


def transform(model: keras.Model, rows: Rows) -> np.ndarray:
    """An image member's h, of shape (n, K - 1)."""
    engine = engine_for(Architecture.of(model))
    engine.restore(state_of(model))
    return engine.transform(rows)


def _start_warm(
    engine: Engine, start: WarmStart, validation: Rows, noise: float, rng: np.random.Generator
) -> str:
    """Set the best mix of CIb's and POLR's cutpoints, judged on the validation rows.

    The table is centred, so its shift does not count the outcome's level a second time. Image and
    table both carry the stroke's severity, though, so their plain sum often overshoots.
    """
    network_of(engine.model).set_weights(network_of(start.image_model).get_weights())
    beta = start.table_fit.beta
    head = engine.model.get_layer("intercept")
    kernel, bias = start.image_model.get_layer("intercept").get_weights()
    at_mean = start.table_fit.predict(np.zeros((1, len(beta))))[0]
    table_bias = unordered(cutpoints_of(at_mean)) / head.scale
    if len(beta):
        engine.model.get_layer("shift").beta.assign(rng.normal(beta, noise)[:, None])

    def mix(share: float) -> float:
        head.set_weights([share * kernel, share * bias + (1 - share) * table_bias])
        return mean_nll(engine.transform(validation), validation)

    share = min(_IMAGE_SHARES, key=mix)
    mix(share)
    return f"table + {share:g} x image" if share else "table only"
