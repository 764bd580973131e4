"""One ensemble member of each neural model: where it starts, and how it is trained."""

from dataclasses import replace

import keras
import numpy as np

from ontram_tf.nn.architecture import Architecture, beta_of, network_of
from ontram_tf.nn.engine import Engine, engine_with, restore
from ontram_tf.nn.rows import Rows
from ontram_tf.nn.terms import ComplexShift, CumulativeIntercept, LinearShift, ordered, unordered
from ontram_tf.nn.training import History, converge, run_epoch, stop_early, validate
from ontram_tf.settings import Training
from ontram_tf.settings.training import OF_THE_THESIS
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.likelihood import cutpoints_of
from ontram_tf.stats.linear_fit import LinearFit
from ontram_tf.stats.terms import Terms

TABLE_ONLY = "table only"
# How much of CIb's term a warm start may keep: all of it, as in the thesis, down to none.
_IMAGE_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)


def fit_table_member(
    problem: Problem, settings: Training, rng: np.random.Generator, history: History
) -> np.ndarray:
    """Train SI-LSx from random weights. Returns the cutpoints, then beta."""
    rows, n_classes = Rows.of(problem.x, None, problem.outcomes), problem.outcomes.n_classes
    architecture = Architecture(Terms.parse("SI-LSx"), n_classes, problem.x.shape[1], problem.link)
    model = architecture.build(rng)
    if problem.link != "logit":  # Thinner tails would make a random start all but impossible.
        model.set_weights([weight / 10 for weight in model.get_weights()])
    engine = engine_with(architecture, model)
    for stage in settings.stages:
        engine.start_adam(stage.learning_rate, stage.learning_rate)
        for _ in range(stage.epochs):
            history.add(run_epoch(engine, rows, stage.batch_size or len(rows), None, rng))
    if not settings.stages:
        converge(engine, rows, history)
    cutpoints = ordered(engine.model.get_layer("cutpoints").gamma).numpy().ravel()
    return np.concatenate([cutpoints, beta_of(engine.model)])


def fit_network_member(
    architecture: Architecture,
    rows: Rows,
    validation: Rows,
    table_fit: LinearFit,
    parent: keras.Model | None,
    settings: Training,
    rng: np.random.Generator,
    history: History,
) -> tuple[keras.Model, dict[str, float | str]]:
    """Train from the exact fit of the linear terms, and from a `parent`'s image term if given.

    Returns the model and how its training went.
    """
    model = architecture.build(rng)
    engine = engine_with(architecture, model)
    _start_at(engine, table_fit, architecture.network, settings.start_noise, rng)
    start = TABLE_ONLY if "LSx" in architecture.terms else "frequencies"
    if parent is not None:
        start = _mix_in(engine, parent, validation)
    if settings.balance_classes:
        rows, validation = _balanced(rows), _balanced(validation)
    best_epoch, val_loss = stop_early(engine, rows, validation, settings, rng, history)
    restore(model, engine.state())
    return model, {"start": start, "best_epoch": best_epoch, "val_loss": val_loss}


def _start_at(
    engine: Engine, fit: LinearFit, network: str, noise: float, rng: np.random.Generator
) -> None:
    """Make the model equal to `fit`, so that the other terms learn only what it leaves."""
    at_mean = fit.predict(np.zeros((1, len(fit.beta))))[0]
    gamma = unordered(cutpoints_of(np.maximum(at_mean, 1e-6), engine.link))
    for layer in engine.model.layers:
        if layer.name == "cutpoints":
            layer.gamma.assign(gamma[None])
        elif isinstance(layer, LinearShift):
            layer.beta.assign(rng.normal(fit.beta, noise)[:, None])
        elif isinstance(layer, ComplexShift):
            layer.kernel.assign(0 * layer.kernel)
        elif isinstance(layer, CumulativeIntercept):
            # The thesis's head keeps its random kernel, which its small scale makes harmless.
            layer.set_weights([layer.kernel * float(network in OF_THE_THESIS), gamma / layer.scale])


def _mix_in(engine: Engine, parent: keras.Model, validation: Rows) -> str:
    """Set the best mix of CIb's and POLR's cutpoints, judged on the validation rows.

    The table is centred, so its shift does not count the outcome's level a second time. Image and
    table both carry the stroke's severity, though, so their plain sum often overshoots.
    """
    network_of(engine.model).set_weights(network_of(parent).get_weights())
    head = engine.model.get_layer("intercept")
    (kernel, bias), table_bias = parent.get_layer("intercept").get_weights(), head.bias.numpy()

    def mix(share: float) -> tuple[float, ...]:
        head.set_weights([share * kernel, share * bias + (1 - share) * table_bias])
        return validate(engine, validation)

    share = min(_IMAGE_SHARES, key=mix)
    mix(share)
    return f"table + {share:g} x image" if share else TABLE_ONLY


def _balanced(rows: Rows) -> Rows:
    """Each class weighs the same."""
    weights = rows.weights / np.bincount(rows.labels[:, 0], rows.weights)[rows.labels[:, 0]]
    return replace(rows, weights=weights / weights.mean())
