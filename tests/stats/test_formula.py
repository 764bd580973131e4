"""Splines, interactions, partial proportional odds, ranges and diagnostics, against R's ordinal
and rms on SOOP."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from ontram_tf import ONTRAM, FitError, InputError, load, refitting
from ontram_tf.stats.diagnostics import diagnostics
from ontram_tf.stats.outcomes import Outcomes

COLUMNS = ["estimate", "std_error"]


def analysis(x, y, **formula):
    model, outcomes = ONTRAM(**formula), Outcomes.exactly(y, np.ones(len(y)), 7)
    design = model.learn_design(x, outcomes.weights)
    return refitting.analysis(model, x, design, outcomes, list(range(7)), None, None)


def test_a_spline_and_an_interaction_match_r(datasets, tmp_path):
    x, y, *_ = datasets["soop"]
    x, formula = x.drop(columns="priorstroke"), {"splines": {"age": 4}}
    formula["interactions"] = [("sex", "nihss")]
    ONTRAM(**formula).fit(x, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    table = model.summary().set_index("term")[6:]
    assert model.design_.knots == {"age": [39, 58, 72, 86]}
    assert list(table.index) == ["age", "age'", "age''", "sex[M]", "nihss", "sex[M]:nihss"]
    from_r = [
        [-0.01016716, 0.05406367, -0.13085720, 0.31815128, 0.12786501, -0.01207641],
        [0.01575686, 0.04193284, 0.17398667, 0.21974754, 0.01390254, 0.01813149],
    ]
    assert_allclose(table[COLUMNS].T, from_r, atol=1e-6)

    effects = analysis(x, y, **formula).effects({"nihss": 5}).query("analysis == 'adjusted'")
    effects = effects.set_index("contrast")[COLUMNS]
    assert_allclose(effects.loc["86 against 58"], [0.8876878, 0.2337017], atol=1e-6)
    assert_allclose(effects.loc["per 5, where sex is F"], [0.639325, 0.0695127], atol=1e-6)


def test_partial_proportional_odds_match_r(datasets):
    x, y, *_ = datasets["soop"]
    model = ONTRAM(nonproportional=["nihss"]).fit(x[["age", "nihss", "sex"]], y)
    table = model.summary().set_index("term")[COLUMNS]
    from_r = {  # R adds its nominal effects to the cutpoints, so their sign is the other.
        "4|5": (5.0348008, 0.4466287),
        "nihss at 0|1": (0.0931499, 0.0191392),
        "nihss at 4|5": (0.1512123, 0.0153530),
        "sex[M]": (0.1542286, 0.1440732),
    }
    assert_allclose(table.loc[list(from_r)], list(from_r.values()), atol=1e-6)
    crossing = model.predict_proba(x[:1].assign(nihss=42))
    assert crossing.min() >= 0 and crossing.sum() == pytest.approx(1)


def test_the_test_of_proportional_odds_and_the_vif_match_r(datasets):
    table = diagnostics(analysis(*datasets["soop"][:2]))
    assert_allclose(table["statistic"], [3.4367, 1.3363, 10.0562, 1.5780], atol=1e-4)
    assert_allclose(table["vif"], [1.0116635, 1.0110005, 1.0007427, 1.0013590], atol=1e-6)
    assert list(table["df"]) == [5] * 4


@pytest.mark.parametrize("name", ["POLR", "SI-LSx"])
def test_ranges_give_the_maximum_of_the_interval_likelihood(name, datasets):
    x, y, *_ = datasets["soop"]
    x, coarse = x[["nihss"]], (y <= 2) & (np.arange(len(y)) % 2 == 0)
    low, high = np.where(coarse, 0, y).astype(int), np.where(coarse, 2, y).astype(int)

    def nll(theta):
        cuts, shift = np.r_[-np.inf, theta[:6], np.inf], theta[6] * x["nihss"].to_numpy()
        return -np.log(expit(cuts[high + 1] - shift) - expit(cuts[low] - shift)).sum()

    with np.errstate(all="ignore"):
        found = minimize(nll, ONTRAM().fit(x, y).summary()["estimate"], method="SLSQP", tol=1e-13)
    model = ONTRAM(name, levels=range(7), ranges={"0-2": (0, 2)}, random_state=0)
    model.fit(x, y.astype(object).mask(coarse, "0-2"))
    assert_allclose(model.summary()["estimate"], found.x, atol=1e-4)


@pytest.mark.parametrize(
    ("link", "name", "exponent"),
    [("cloglog", "hazard ratio", -1), ("loglog", "reverse hazard ratio", 1)],
)
def test_an_effect_is_the_ratio_that_it_is_named(link, name, exponent, datasets):
    x, y, *_ = datasets["mr_clean"]
    model = ONTRAM(link=link).fit(x[["group"]], y)
    cdf = model.predict_proba(pd.DataFrame({"group": [0, 1]})).cumsum(axis=1)[:, :-1]
    untreated, treated = np.log(1 - cdf if exponent < 0 else cdf)
    row = model.summary().iloc[-1]
    assert row["effect_name"] == name and np.isnan(row["odds_ratio"])
    assert_allclose(treated / untreated, row["effect"])
    assert row["effect_low"] < row["effect"] < row["effect_high"]


def test_a_fixed_model_predicts_by_its_coefficients(patients):
    x, y = patients[0][["age"]], 1 * (patients[0]["grade"] > 0)
    model = ONTRAM("fixed", coefficients={"0|1": 7, "age": 0.1}).fit(x, y)
    assert_allclose(model.predict_proba(x)[:, 1], expit(0.1 * x["age"] - 7))
    assert model.summary()["ci_low"].isna().all()


def test_the_tuned_regression_shrinks_the_exact_one(datasets):
    x, y, *_ = datasets["soop_binary"]
    exact = ONTRAM().fit(x, y).summary().set_index("term")["estimate"]
    tuned = ONTRAM("LR", trials=5, random_state=0).fit(x, y).summary().set_index("term")
    assert 0.7 < tuned["estimate"]["nihss"] / exact["nihss"] < 1.05
    assert tuned["ci_low"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"splines": {"sex": 3}}, "'sex' is a factor"),
        ({"splines": {"weight": 3}}, "'weight'.* no predictor"),
        ({"model": "SI-LSx", "nonproportional": ["age"]}, "for POLR"),
        ({"interactions": [("age", "age")]}, "with itself"),
        ({"link": "log"}, "link"),
        ({"levels": [0, 1, 2], "ranges": {"low": (1, 0)}}, "a lower and a higher"),
        ({"model": "LR"}, "two levels"),
        ({"model": "fixed"}, r"'0\|1', '1\|2', 'age'"),
    ],
)
def test_a_bad_formula_is_named(options, message, patients):
    with pytest.raises(InputError, match=message):
        ONTRAM(**options).fit(patients[0][["age", "sex"]], patients[0]["grade"])


def test_cutpoints_that_cross_give_no_test_and_no_fit(data):
    talos = pd.read_csv(data / "tables/talos.csv")
    x, y = talos[["rtreat", "diabetes"]], talos["mrs_6"]  # No diabetic has an mRS of 3.
    tests = diagnostics(analysis(x, y)).set_index("predictor")
    assert np.isnan(tests["p_value"]["diabetes"])
    with pytest.raises(FitError, match="cutpoints cross"):
        ONTRAM(nonproportional=["diabetes"]).fit(x, y)


def test_a_contrast_with_an_absent_reference_is_not_estimable(patients):
    table = patients[0].assign(site=pd.Categorical(list("ABC") * 20))
    x = table[["site"]].assign(age=table["age"].mask(table["site"] == "A"))
    outcomes = Outcomes.exactly(table["grade"], np.ones(60), 3)
    design = ONTRAM().learn_design(x.bfill(), outcomes.weights)
    found = refitting.analysis(ONTRAM(), x, design, outcomes, [0, 1, 2], None, None).effects({})
    complete = found.query("analysis == 'complete cases'").set_index("term")["estimate"]
    exact = ONTRAM().fit(x.dropna(), table["grade"][x["age"].notna()]).summary()["estimate"]
    assert complete[["site[B]", "site[C]"]].isna().all()
    assert complete["age"] == pytest.approx(exact.iloc[-1])
