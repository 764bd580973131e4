"""Draws of the missing terms given all the others and the outcome, for intervals.

The terms are imputed as they enter the model, under a joint normal distribution ("transform, then
impute"), so that a spline or an interaction is not drawn toward zero. That would overstate a rare
category's effect, so each category is then drawn anew from a logistic regression.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from ontram_tf.stats.outcomes import Outcomes

_FEWEST, _MOST = 10, 50
_BURN_IN, _APART = 20, 8  # steps of the Gibbs sampler
_OUTCOME_CLASSES = 10


def imputations(
    x: np.ndarray, outcomes: Outcomes, categories: Sequence[np.ndarray], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Completed copies of the standardised `x`: one for each percent of incomplete rows.

    Each of `categories` marks the columns that code one categorical predictor.
    """
    from statsmodels.imputation.bayes_mi import BayesGaussMI

    gaps = np.isnan(x)
    values, codes = np.unique(outcomes.bounds, axis=0, return_inverse=True)
    classes = min(len(values), _OUTCOME_CLASSES)
    indicators = np.eye(classes)[codes * classes // len(values), 1:]
    data = np.hstack([x, indicators - indicators.mean(axis=0)])
    sampler = BayesGaussMI(data, cov_prior=1e-3 * np.eye(data.shape[1]), rng=rng)
    # The sampler's own grouping confuses some patterns, such as columns 1 and 5 with 2 and 3.
    patterns, of_row = np.unique(gaps, axis=0, return_inverse=True)
    sampler.patterns = [np.flatnonzero(of_row == i) for i in np.flatnonzero(patterns.any(axis=1))]
    # Under proportional odds, a category's log odds are close to linear in the outcome's rank.
    rank = rankdata(outcomes.bounds.mean(axis=1))
    rank = (rank - rank.mean()) / rank.std()

    count = np.clip(np.ceil(100 * gaps.any(axis=1).mean()), _FEWEST, _MOST)
    for steps in [_BURN_IN] + [_APART] * (int(count) - 1):
        for _ in range(steps):
            sampler.update()
        completed = sampler.data[:, : x.shape[1]].copy()
        for own in categories:
            if (missing := gaps[:, own].any(axis=1)).any():
                given = np.column_stack([rank, completed[:, ~own]])
                completed[np.ix_(missing, own)] = _draw(x[~missing][:, own], given, missing, rng)
        yield completed


def _draw(
    known: np.ndarray, given: np.ndarray, missing: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A `known` row for each missing one. Random weights carry the model's uncertainty."""
    kinds, labels = np.unique(known, axis=0, return_inverse=True)
    if len(kinds) == 1:
        return kinds
    model = LogisticRegression(alpha=0.1, solver="newton-cholesky")
    model.fit(given[~missing], labels, rng.exponential(size=len(labels)))
    return kinds[rng.multinomial(1, model.predict_proba(given[missing])).argmax(axis=1)]
