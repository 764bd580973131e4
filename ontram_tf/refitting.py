"""Effects with intervals that allow for gaps, groups and images, from arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ontram_tf import inputs
from ontram_tf.data.imputation import MissForest
from ontram_tf.errors import InputError
from ontram_tf.estimator import ONTRAM
from ontram_tf.stats import cross_fitting
from ontram_tf.stats.design import Design
from ontram_tf.stats.folds import drawn_folds
from ontram_tf.stats.inference import Analysis
from ontram_tf.stats.outcomes import Outcomes


def estimate_effects(
    model: ONTRAM,
    X: Any,
    y: Any,
    *,
    images: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    folds: int = 5,
    on_fold: Callable[[ONTRAM], None] = lambda _: None,
) -> pd.DataFrame:
    """The coefficients of `model`'s linear shift, with 95% intervals, as in coefficients.csv.

    `model` need not be fitted, and is not changed. Gaps in `X` are imputed several times. An image
    model is trained on each of `folds`, passed to `on_fold`, and then cross-fitted.
    """
    if not model.terms.has_intervals:
        raise InputError(f"{model.model} has no linear shift that is fitted by maximum likelihood.")
    n = inputs.check_same_patients(X=X, y=y, images=images, weights=sample_weight, groups=groups)
    frame = inputs.as_frame(X)
    levels, bounds = inputs.encode_outcome(y, model.levels, model.ranges)
    outcomes = Outcomes(bounds, inputs.check_weights(sample_weight, n), len(levels))
    groups = None if groups is None else inputs.check_groups(groups)
    if len(empty := frame.columns[frame.isna().all()]):
        raise InputError(f"Predictor {empty[0]!r} is empty.")
    if frame.isna().any(axis=None) and np.any(outcomes.weights % 1):
        raise InputError("Beside gaps, `sample_weight` must hold whole numbers.")
    filled = frame.ffill().bfill()  # It only names the levels and places the knots.
    design = model.learn_design(filled, outcomes.weights)
    factors = {name: pd.CategoricalDtype(own) for name, own in design.columns.items() if own}
    frame = frame.assign(**{k: frame[k].map(str, na_action="ignore") for k in factors}).astype(
        factors
    )

    columns = None
    if model.terms.reads_images:
        inputs.check_images(images, model.model)
        rng = np.random.default_rng(model.random_state)
        codes = drawn_folds(outcomes.lowest, groups, folds, int(rng.integers(2**31))).codes
        parts = []
        for fold in range(folds):
            test, validation = codes == fold, codes == (fold + 1) % folds
            seed, own = int(rng.integers(2**31)), frame
            if with_gaps := frame.columns[frame.isna().any()].tolist():
                imputer = MissForest(cover=with_gaps, random_state=seed)
                own = imputer.fit(frame[~test & ~validation]).transform(frame)
            fitted = clone(model).set_params(levels=levels, aliased="drop", random_state=seed)
            weights = outcomes.weights * ~test
            fitted.fit(own, y, images=images, sample_weight=weights, validation=validation)
            on_fold(fitted)
            parts.append(image_columns(fitted, own, images, test))
        columns = np.concatenate(parts)[np.argsort(np.argsort(codes, kind="stable"))]
    table = analysis(model, frame, design, outcomes, levels, groups, columns).coefficients()
    table.insert(0, "model", model.model)
    return table


def image_columns(model: ONTRAM, frame: pd.DataFrame, images: Any, test: np.ndarray) -> np.ndarray:
    """What a fitted model's network says of the `test` rows, which it has not seen."""
    return model.ensemble_.image_columns(images, model.design_.main_effects().coded(frame), test)


def analysis(
    model: ONTRAM,
    frame: pd.DataFrame,
    design: Design,
    outcomes: Outcomes,
    levels: list[Any],
    groups: np.ndarray | None,
    out_of_fold: np.ndarray | None,
) -> Analysis:
    """`frame` has its gaps, and `out_of_fold` is every patient's `image_columns`."""
    adjusters = None
    if out_of_fold is not None:
        x = design.main_effects().coded(frame, with_gaps=True)
        adjusters = cross_fitting.adjusters(out_of_fold, x)
    formula = model.formula
    return Analysis(
        frame,
        design,
        outcomes,
        levels,
        link=formula.link,
        nonproportional=formula.nonproportional,
        groups=groups,
        adjusters=adjusters,
        with_profile=formula.intervals == "profile",
        seed=model.random_state,
    )
