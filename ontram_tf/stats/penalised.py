"""The penalised logistic regression of Oliveira et al. (2023), tuned by Bayesian search."""

from statistics import fmean

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from ontram_tf.errors import InputError
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.folds import stratified_folds

_INNER_FOLDS = 5


def fit_penalised(problem: Problem, trials: int, rng: np.random.Generator) -> np.ndarray:
    """The cutpoint and slopes under the penalty and tolerance of best cross-validated F1."""
    try:
        import optuna
    except ImportError:
        raise InputError("The model LR needs Optuna. Install the extra `ct`.") from None
    x, y, weights = problem.x, problem.outcomes.lowest, problem.outcomes.weights
    if np.bincount(y).min() < 2:
        raise InputError("The model LR needs two training patients at each level.")
    folds = stratified_folds(y, _INNER_FOLDS, rng)

    def fitted(settings: dict[str, float], rows: np.ndarray) -> LogisticRegression:
        options = {
            "alpha": 1 / settings["C"],
            "tol": settings["tol"],
            "l1_ratio": settings["l1_ratio"],
        }
        model = LogisticRegression(solver="saga", max_iter=100_000, random_state=0, **options)
        return model.fit(x[rows], y[rows], weights[rows])

    def f1(settings: dict[str, float], rows: np.ndarray) -> float:
        predicted = fitted(settings, ~rows).predict(x[rows])
        return f1_score(y[rows], predicted, sample_weight=weights[rows], zero_division=0)

    space = {
        "C": optuna.distributions.FloatDistribution(0.001, 3),
        "tol": optuna.distributions.FloatDistribution(1e-5, 0.1),
        "l1_ratio": optuna.distributions.CategoricalDistribution([0, 1]),
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=int(rng.integers(2**31)))
        search = optuna.create_study(direction="maximize", sampler=sampler)
        for _ in range(trials):
            trial = search.ask(space)
            search.tell(trial, fmean(f1(trial.params, folds == k) for k in np.unique(folds)))
    finally:
        optuna.logging.set_verbosity(verbosity)
    best = fitted(search.best_params, np.ones(len(y), bool))
    return np.append(-best.intercept_, best.coef_)
