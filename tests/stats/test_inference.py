"""Multiple imputation, cross-fitting, calibration and paired tests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import t, ttest_1samp

from ontram_tf import ONTRAM, estimate_effects
from ontram_tf.stats.calibration import THRESHOLDS, calibration, net_benefit
from ontram_tf.stats.likelihood import average, probabilities
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.multiple_imputation import imputations
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.paired import fold_test
from ontram_tf.stats.scores import Predictions


def test_intervals_cover_where_gaps_depend_on_the_outcome():
    rng, rows = np.random.default_rng(0), []
    for seed in range(100):
        x = 1.0 * (rng.random(300) < 0.5)
        y = np.digitize(x + rng.logistic(size=300), [-0.5, 0.5, 1.5])
        frame = pd.DataFrame({"x": np.where(rng.random(300) < 0.05 + 0.1 * y, np.nan, x)})
        rows.append(estimate_effects(ONTRAM(random_state=seed), frame, y).iloc[-1])
    table = pd.DataFrame(rows)
    assert table["estimate"].mean() == pytest.approx(1, abs=0.07)
    assert table["std_error"].mean() == pytest.approx(table["estimate"].std(), rel=0.15)
    assert ((table["ci_low"] < 1) & (table["ci_high"] > 1)).mean() >= 0.9


def test_imputation_fills_every_pattern_and_changes_no_known_value():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((300, 6)) < 0.3, np.nan, rng.normal(size=(300, 6)))
    filled = next(imputations(x, Outcomes.exactly(np.arange(300) % 3, np.ones(300), 3), [], rng))
    assert np.isfinite(filled).all() and np.array_equal(filled[~np.isnan(x)], x[~np.isnan(x)])


def test_cross_fitting_removes_the_confounding_by_the_image():
    rng = np.random.default_rng(0)
    size, own = rng.normal(size=(2, 1000))
    x = pd.DataFrame({"x": 0.7 * size + 0.7 * own})
    y = np.digitize(0.7 * x["x"] + 1.5 * size + rng.logistic(size=1000), [-2, 0, 2])
    images = expit(size[:, None, None, None] + rng.normal(0, 0.2, (1000, 4, 4, 2)))
    model = ONTRAM("SI-LSx-CSb", network="compact", random_state=0)
    (row,) = estimate_effects(model, x, y, images=images, folds=3).itertuples()
    assert row.ci_low < 0.7 < row.ci_high < ONTRAM().fit(x, y).summary()["ci_low"].iloc[-1]


def test_calibration_matches_rs_glm():
    risk = (np.arange(40) + 0.5) / 40
    events = np.arange(1, 41) * 7 % 10 < 8 * risk + 1
    found = [
        (v, (high - v) / 1.959964) for _, v, _, high in calibration(risk, events, np.ones(40), None)
    ]
    assert_allclose(found, [(0.3008090, 0.3889889), (0.6285956, 0.2545053)], atol=1e-6)


def test_net_benefit_by_hand():
    risk, events = np.array([0.1, 0.3, 0.6, 0.9]), np.array([True, False, True, False])
    at = dict(zip(THRESHOLDS, net_benefit(risk, events, np.array([1, 1, 2, 1])), strict=True))
    assert (at[0.2], at[0.5], at[0.95]) == pytest.approx((2 / 5 - 2 / 5 / 4, 2 / 5 - 1 / 5, 0))


def test_the_corrected_test_widens_the_plain_one():
    gaps = np.random.default_rng(0).normal(0.5, 1, 10)
    plain, found = ttest_1samp(gaps, 0), fold_test(gaps)
    assert found["p_value_uncorrected"] == pytest.approx(plain.pvalue)
    assert found["p_value"] == pytest.approx(2 * t.sf(abs(plain.statistic) / 1.5, 9))


@pytest.mark.parametrize("link", LINKS.values(), ids=list(LINKS))
def test_a_transformation_ensemble_has_the_mean_h(link):
    h = np.sort(np.random.default_rng(0).normal(size=(3, 20, 4)))
    mixed = average(probabilities(h, link), "transformation", link)
    assert_allclose(mixed, probabilities(h.mean(axis=0), link))


def test_a_range_counts_only_where_it_is_known():
    p = np.array([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.2, 0.2, 0.6], [0.6, 0.3, 0.1]])
    lowest, highest = np.array([0, 2, 0, 1]), np.array([0, 2, 1, 2])
    scores = Predictions(lowest, p, 1, highest).scores(np.ones((4, 1)))
    assert scores["nll"] == pytest.approx(-np.log([0.5, 0.7, 0.4, 0.4]).mean())
    assert (scores["accuracy"], scores["specificity"], scores["sensitivity"]) == (1, 0.5, 1)


def test_a_category_is_imputed_as_one_of_its_levels():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.eye(3)[rng.integers(3, size=200), 1:], rng.normal(size=200)])
    x[::4, :2] = np.nan
    outcomes = Outcomes.exactly(np.arange(200) % 3, np.ones(200), 3)
    filled = next(imputations(x, outcomes, [np.array([True, True, False])], rng))
    assert set(map(tuple, filled[::4, :2])) == {(0, 0), (1, 0), (0, 1)}
