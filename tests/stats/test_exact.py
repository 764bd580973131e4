"""POLR, through the estimator, against R's ordinal::clm."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ontram_tf import ONTRAM, InputError, OntramWarning


@pytest.mark.parametrize(
    ("name", "link"),
    [(name, "logit") for name in ("housing", "wine", "soop", "soop_binary", "ist")]
    + [("housing", link) for link in ("probit", "cloglog", "loglog")],
)
def test_matches_r(name, link, datasets, data):
    x, y, levels, weights = datasets[name]
    reference = pd.read_csv(data / "reference/ordinal_fits.csv")
    reference = reference.query("dataset == @name and link == @link").set_index("term")
    model = ONTRAM(levels=levels, link=link, intervals="profile").fit(x, y, sample_weight=weights)
    ours = model.summary()
    ours.index = ours["term"].str.replace(r"[][]", "", regex=True)
    assert sorted(ours.index) == sorted(reference.index)
    columns = ["estimate", "std_error"]
    assert_allclose(ours.loc[reference.index, columns], reference[columns], atol=1e-6, rtol=0)
    profiles = reference[["profile_low", "profile_high"]].dropna()
    # R interpolates its profile with a spline, which is good to about four digits.
    assert_allclose(ours.loc[profiles.index, ["ci_low", "ci_high"]], profiles, atol=2e-4)
    assert model.table_fit_.log_likelihood == pytest.approx(reference["loglik"].iloc[0], abs=1e-6)


def test_a_level_that_nobody_has_keeps_its_column_and_changes_no_estimate(data):
    talos = pd.read_csv(data / "tables/talos.csv")
    x = talos[["rtreat", "diabetes"]]
    with pytest.warns(OntramWarning, match="level '5'"):
        model = ONTRAM(levels=range(7)).fit(x, talos["mrs_6"])
    table = model.summary().set_index("term")
    from_r = {"4|5": 3.6074648882, "5|6": 3.6074648882, "rtreat[Placebo]": -0.6754877145}
    assert_allclose(table["estimate"][list(from_r)], list(from_r.values()), atol=1e-6)
    assert table["std_error"]["diabetes[yes]"] == pytest.approx(0.3931166733, abs=1e-6)
    probabilities = model.predict_proba(x)
    assert probabilities.shape == (200, 7) and probabilities.min() > 0
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("name", ["soop", "soop_binary"])
def test_a_worse_nihss_has_an_odds_ratio_above_one(name, datasets):
    x, y, levels, _ = datasets[name]
    table = ONTRAM(levels=levels).fit(x, y).summary().set_index("term")
    assert table["odds_ratio_low"]["nihss"] > 1
    assert np.isnan(table["odds_ratio"]["0|1"])


@pytest.mark.parametrize("unit", [31_557_600, 1e-9])
def test_units_only_rescale_an_effect(unit, patients):
    table, _ = patients
    x, y = table[["age", "sex"]], table["grade"]
    plain = ONTRAM().fit(x, y).summary()
    scaled = ONTRAM().fit(x.assign(age=x["age"] * unit), y).summary()
    factor = np.where(plain["term"] == "age", unit, 1)
    for column in ("estimate", "std_error"):
        assert_allclose(scaled[column] * factor, plain[column], rtol=1e-7)
    assert_allclose(scaled["p_value"], plain["p_value"], rtol=1e-7)


def test_frequency_weights_equal_repeated_rows(patients):
    table, _ = patients
    weights = np.arange(len(table)) % 4
    repeated = table.loc[table.index.repeat(weights)]
    weighted = ONTRAM().fit(table[["age", "sex"]], table["grade"], sample_weight=weights)
    expanded = ONTRAM().fit(repeated[["age", "sex"]], repeated["grade"])
    pd.testing.assert_frame_equal(weighted.summary(), expanded.summary())


@pytest.mark.parametrize(("model", "seed"), [("POLR", 0), *(("SI-LSx", seed) for seed in range(8))])
def test_separation_is_named_and_gets_no_interval(model, seed, patients):
    table, _ = patients
    x = table[["age"]].assign(coma=table.index.isin(table.query("grade == 2").index[:3]))
    with pytest.warns(OntramWarning, match="Separation: 'coma'"):
        summary = ONTRAM(model, random_state=seed).fit(x, table["grade"]).summary()
    summary = summary.set_index("term")
    assert summary["estimate"]["coma"] == np.inf
    assert summary.loc["coma", ["std_error", "ci_low", "p_value"]].isna().all()
    assert summary.drop("coma")["std_error"].between(0, 5).all()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"site": 1}, "'site' is constant"),
        ({"site": "A"}, "'site' is constant"),
        ({"months": lambda x: 12 * x["age"]}, "'months' is determined by 'age'"),
        ({"female": lambda x: x["sex"] == "F"}, r"'female' is determined by 'sex\[M\]'"),
    ],
)
def test_a_redundant_column_is_named(extra, message, patients):
    table, _ = patients
    with pytest.raises(InputError, match=message):
        ONTRAM().fit(table[["age", "sex"]].assign(**extra), table["grade"])


@pytest.mark.filterwarnings("ignore::ontram_tf.OntramWarning")
def test_too_few_patients_end_in_separation_not_in_a_crash():
    rng, separated = np.random.default_rng(0), 0
    for _ in range(300):
        x, y = 1.0 * (rng.random((14, 12)) < 0.3), rng.integers(7, size=14)
        separated += ONTRAM(aliased="drop").fit(x, y).table_fit_.separated.any()
    assert separated > 250
