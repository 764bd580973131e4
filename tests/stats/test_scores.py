import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn import metrics

from ontram_tf.stats.intervals import score_tables, wilson
from ontram_tf.stats.scores import Predictions


def predictions(n=300, seed=0):
    """Nobody has, or is given, level 3 of 0..4. Many patients tie."""
    rng = np.random.default_rng(seed)
    p = rng.dirichlet([2, 2, 2, 0.01, 2], 40)[rng.integers(40, size=n)]
    labels = np.array([rng.choice(5, p=row) for row in p])
    return Predictions(np.where(labels == 3, 4, labels), p, cut=1)


def test_weighted_scores_match_scikit_learn():
    model = predictions()
    y, p, w = model.labels, model.probabilities, np.arange(300.0) % 3
    risk, best, weighted = p[:, 2:].sum(axis=1), p.argmax(axis=1), {"sample_weight": w}
    expected = {
        "nll": metrics.log_loss(y, p, labels=range(5), **weighted),
        "qwk": metrics.cohen_kappa_score(y, best, labels=range(5), weights="quadratic", **weighted),
        "accuracy": metrics.accuracy_score(y, best, **weighted),
        "auc": metrics.roc_auc_score(y > 1, risk, **weighted),
        "sensitivity": metrics.recall_score(y > 1, risk > 0.5, **weighted),
        "specificity": metrics.recall_score(y <= 1, risk <= 0.5, **weighted),
        "f1": metrics.f1_score(y > 1, risk > 0.5, **weighted),
    }
    scores = model.scores(w[:, None])
    assert {name: scores[name][0] for name in expected} == pytest.approx(expected)
    assert metrics.auc(*model.roc(w)) == pytest.approx(expected["auc"])


def test_rps_is_squared_and_divided_by_the_number_of_cuts():
    model = Predictions(np.array([1]), np.array([[0.2, 0.5, 0.3]]), cut=0)
    assert model.scores(np.ones((1, 1)))["rps"][0] == pytest.approx((0.2**2 + 0.3**2) / 2)


def test_wilson_matches_newcombes_example():
    assert wilson(81, 263) == pytest.approx((0.2552885, 0.3662096), abs=1e-7)


def test_the_nll_interval_is_the_reverse_percentile():
    loss = np.append(np.full(39, 0.1), 30)  # So skewed that the two methods are far apart.
    model = Predictions(np.zeros(40, int), np.c_[np.exp(-loss), 1 - np.exp(-loss)], cut=0)
    table = score_tables({"m": model}, np.ones(40))[0].set_index("metric")
    expected = bootstrap([loss], np.mean, method="basic", rng=0).confidence_interval
    assert tuple(table.loc["nll", ["ci_low", "ci_high"]]) == pytest.approx(expected, abs=0.01)
    assert np.isnan(table["value"]["auc"])


def test_frequencies_narrow_the_intervals_as_repeated_rows_do():
    model, repeats = predictions(), 4
    many = Predictions(model.labels.repeat(repeats), model.probabilities.repeat(repeats, 0), 1)
    weighted, repeated = (
        score_tables({"m": each}, weights)[0][["value", "ci_low", "ci_high"]]
        for each, weights in ((model, np.full(300, 4.0)), (many, np.ones(1200)))
    )
    np.testing.assert_allclose(weighted, repeated, atol=0.006)


def test_differences_are_paired():
    a = predictions()
    b = Predictions(a.labels, 0.98 * a.probabilities + 0.004, a.cut)
    scores, differences = (
        t.query("metric == 'nll'") for t in score_tables({"a": a, "b": b}, np.ones(300))
    )
    (row,) = differences.itertuples()
    assert (row.model, row.against) == ("b", "a")
    assert row.difference == pytest.approx(scores["value"].diff().iloc[1])
    assert row.ci_high - row.ci_low < (scores["ci_high"] - scores["ci_low"]).min() / 10
