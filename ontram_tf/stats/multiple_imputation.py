"""Draws of the missing terms given all the others and the outcome, for intervals.

The terms are imputed as they enter the model, under a joint normal distribution ("transform, then
impute"), so that a spline or an interaction is not drawn toward zero.
"""

from collections.abc import Iterator

import numpy as np

from ontram_tf.stats.outcomes import Outcomes

_FEWEST, _MOST = 10, 50
_BURN_IN, _APART = 20, 8  # steps of the Gibbs sampler
_OUTCOME_CLASSES = 10


def imputations(
    x: np.ndarray, outcomes: Outcomes, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Completed copies of the standardised `x`: one for each percent of incomplete rows."""
    from statsmodels.imputation.bayes_mi import BayesGaussMI

    values, codes = np.unique(outcomes.bounds, axis=0, return_inverse=True)
    classes = min(len(values), _OUTCOME_CLASSES)
    indicators = np.eye(classes)[codes * classes // len(values), 1:]
    data = np.hstack([x, indicators - indicators.mean(axis=0)])
    sampler = BayesGaussMI(data, cov_prior=1e-3 * np.eye(data.shape[1]), rng=rng)
    # The sampler's own grouping confuses some patterns, such as columns 1 and 5 with 2 and 3.
    patterns, of_row = np.unique(np.isnan(x), axis=0, return_inverse=True)
    sampler.patterns = [np.flatnonzero(of_row == i) for i in np.flatnonzero(patterns.any(axis=1))]

    count = np.clip(np.ceil(100 * np.isnan(x).any(axis=1).mean()), _FEWEST, _MOST)
    for steps in [_BURN_IN] + [_APART] * (int(count) - 1):
        for _ in range(steps):
            sampler.update()
        yield sampler.data[:, : x.shape[1]].copy()
