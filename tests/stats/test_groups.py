"""Intervals for patients in hospitals, judged by simulation and by a jackknife of real refits."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit, ndtr

from ontram_tf import ONTRAM, workflow
from ontram_tf.stats.intervals import score_tables
from ontram_tf.stats.scores import Predictions


def hospitals(rng, count, n=500):
    """Predictor and noise each share a tenth of their variance within a hospital.

    The noise stays logistic, so the true log odds ratio is 0.5 across hospitals too.
    """
    site = np.append(np.arange(count), rng.choice(count, n - count, p=rng.dirichlet([4] * count)))
    x, z = 0.1**0.5 * rng.normal(size=(2, count))[:, site] + 0.9**0.5 * rng.normal(size=(2, n))
    treated = rng.permutation(count)[site] % 2
    y = np.digitize(0.5 * x + 0.5 * treated + logit(ndtr(z)), [-1, 0, 1])
    return pd.DataFrame({"x": x, "treated": treated}), y, site


def coverage(count, replicates):
    """Of a treatment given by hospital: allowing for hospitals, and not."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(replicates):
        x, y, site = hospitals(rng, count)
        rows = (ONTRAM().fit(x, y, groups=groups).summary().iloc[-1] for groups in (site, None))
        covered.append([row["ci_low"] < 0.5 < row["ci_high"] for row in rows])
    return np.mean(covered, axis=0)


@pytest.mark.parametrize("count", [6, 20])
def test_an_odds_ratios_interval_covers_where_the_usual_one_does_not(count):
    by_group, usual = coverage(count, replicates=300)
    assert by_group > 0.925 and usual < 0.85


def test_the_error_is_that_of_refitting_without_each_hospital():
    x, y, site = hospitals(np.random.default_rng(1), 20)
    refits = [ONTRAM().fit(x[site != s], y[site != s]).summary()["estimate"] for s in range(20)]
    ours = ONTRAM().fit(x, y, groups=site).summary()["std_error"].iloc[-1]
    assert ours == pytest.approx(np.std(refits, axis=0)[-1] * 19**0.5, rel=0.02)


def test_a_scores_interval_is_the_t_interval_of_the_hospitals_means():
    rng, site = np.random.default_rng(0), np.arange(400) % 8
    p = rng.uniform(0.2, 0.9, 8)[site]
    model = Predictions(np.zeros(400, int), np.transpose([p, 1 - p]), 0)
    nll = score_tables({"model": model}, np.ones(400), site)[0].iloc[0]
    reach = 2.364624 * np.std(-np.log(p[:8]), ddof=1) / 8**0.5
    assert nll["ci_high"] - nll["value"] == pytest.approx(reach, rel=0.05)


def test_a_studys_group_reaches_its_intervals_and_evaluate(make_study, patients, tmp_path):
    report = workflow.run(
        make_study(patients[0].assign(site=np.arange(60) % 9), group="site")
    ).report
    metrics = pd.read_csv(report.with_name("metrics.csv"))
    assert "jackknife of 9 groups" in report.with_name("coefficients.csv").read_text()
    assert metrics["method"].str.contains("groups").all() and "whole\ngroups" in report.read_text()
    again = workflow.evaluate(report.with_name("predictions.csv"), tmp_path / "again").metrics
    assert list(again["ci_low"]) == pytest.approx(list(metrics["ci_low"]))


def test_an_effect_that_rests_on_one_hospital_gets_no_interval():
    x, y, site = hospitals(np.random.default_rng(0), 10)
    table = ONTRAM().fit(x.assign(treated=1 * (site == 3)), y, groups=site).summary()
    assert list(table["ci_low"].isna()[-2:]) == [False, True]
    assert "one group" in table["method"].iloc[-1]
