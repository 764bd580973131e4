"""Whole studies, judged by their result files."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from ontram_tf import ONTRAM, MissForest, load, workflow
from ontram_tf.stats.terms import THESIS_MODELS as MODELS

pytestmark = pytest.mark.usefixtures("without_report")


def run(study):
    folder = workflow.run(study).report.parent
    return folder, {file.stem: pd.read_csv(file) for file in folder.glob("*.csv")}


def test_the_result_files_agree_with_the_saved_models(make_study, patients):
    table, masks = patients
    folder, files = run(make_study(table, masks, models=MODELS, members=2))
    x, y = table[["age", "sex"]], table["grade"]

    is_refit = files["coefficients"]["method"].str.startswith("cross-fitted")
    assert list(files["coefficients"][is_refit].dropna(subset="ci_low")["term"]) == [
        "age",
        "sex[M]",
    ]
    coefficients = files["coefficients"][~is_refit].fillna({"effect_name": ""}).set_index("model")
    exact = ONTRAM().fit(x, y).summary().set_index("model")
    assert_frame_equal(coefficients.loc["POLR"], exact, check_dtype=False)
    assert files["polr_comparison"]["difference"].abs().max() < 1e-5

    by_member = files["coefficients_by_member"].query("model == 'CIb-LSx'")
    assert len(by_member) == 3 * 2 * 2
    assert_allclose(
        coefficients["estimate"]["CIb-LSx"], by_member.groupby("term")["estimate"].mean()
    )
    assert coefficients["ci_low"]["CIb-LSx"].isna().all()

    predictions = files["predictions"].query("model == 'CIb-LSx'").filter(like="p_").to_numpy()
    tested = files["folds"]["fold"] == 2
    members = [load(file) for file in folder.glob("models/CIb-LSx_fold-2_*.ontram")]
    ensemble = np.mean([m.predict_proba(x[tested], images=masks[tested]) for m in members], axis=0)
    assert_allclose(predictions[tested], ensemble, atol=1e-6)
    nll = files["metrics"].set_index(["model", "metric"])["value"]["CIb-LSx", "nll"]
    assert nll == pytest.approx(-np.log(predictions[np.arange(60), y]).mean())
    assert len(files["history"].query("model == 'CIb'")) == 3 * 2 * 2
    assert len(files["comparisons"]) == 10 * 8


def everything_learnt(folder, fold):
    """All weights, running statistics, scalings and forests of one fold's models."""
    (imputer,) = map(MissForest.load, folder.glob(f"models/MissForest_fold-{fold}_*.npz"))
    learnt = {"imputer": [imputer.starts_, *(forest.nodes for _, forest in imputer.steps_)]}
    for name in MODELS:
        (model,) = map(load, folder.glob(f"models/{name}_fold-{fold}_*.ontram"))
        learnt[name] = [model.design_.means, model.design_.scales, model.summary()["estimate"]]
        learnt[name] += [weight for network in model.networks_ for weight in network.get_weights()]
    return {name: b"".join(np.asarray(a).tobytes() for a in own) for name, own in learnt.items()}


def test_nothing_of_a_test_fold_reaches_its_models(make_study, patients):
    table, masks = patients
    table = table.assign(fold=np.arange(60) % 3 + 1, age=table["age"].mask(table.index % 7 == 0))
    settings = {"models": MODELS, "folds": "fold", "lesion_volume": False}
    before, _ = run(make_study(table, masks, "before", **settings))

    tested = table["fold"] == 1
    table.loc[tested, "grade"] = 2 - table["grade"]
    table.loc[tested, "age"] += 30
    table.loc[tested, "sex"] = "F"
    masks[tested] = 1 - masks[tested]
    after, _ = run(make_study(table, masks, "after", **settings))

    assert everything_learnt(before, 1) == everything_learnt(after, 1)
    # The test can see a leak: fold 2 trains on those patients, and every part of it changes.
    old, new = everything_learnt(before, 2), everything_learnt(after, 2)
    assert all(old[part] != new[part] for part in old)


def test_row_and_column_order_change_no_result(make_study, patients):
    table = patients[0].assign(age=lambda t: t["age"].mask(t.index % 9 == 0))
    _, plain = run(make_study(table, folder="plain"))
    _, shuffled = run(make_study(table.sample(frac=1, random_state=0).iloc[:, ::-1]))
    for name in plain:
        assert_frame_equal(plain[name], shuffled[name])
    assert plain["analysis_table"]["age"].notna().all()
    assert plain["coefficients"]["method"].str.contains("12 imputations").all()


def test_a_category_or_level_of_one_patient_is_survived_and_reported(make_study, patients):
    table = patients[0].assign(
        sex=lambda t: t["sex"].mask(t.index == t["grade"].eq(1).idxmax(), "X")
    )
    table.loc[table["grade"].idxmax(), "grade"] = 3
    outcome = {"column": "grade", "levels": [0, 1, 2, 3, 4]}
    folder, files = run(make_study(table, outcome=outcome, models=["POLR", "SI-LSx"]))
    warnings = " ".join(json.loads((folder / "study.json").read_text())["warnings"])
    assert "'sex[X]' is constant" in warnings and "level '3', '4'" in warnings
    assert np.isfinite(files["metrics"]["value"]).all()
    assert_allclose(files["predictions"].filter(like="p_").sum(axis=1), 1)


def test_frequencies_reach_the_fit_and_the_scores(make_study, patients):
    table = patients[0].assign(n=np.arange(60) % 3 + 1)
    _, files = run(make_study(table, weights="n", id=None))
    exact = ONTRAM().fit(table[["age", "sex"]], table["grade"], sample_weight=table["n"]).summary()
    assert_allclose(files["coefficients"]["std_error"], exact["std_error"])
    p = files["predictions"].filter(like="p_").to_numpy()[np.arange(60), table["grade"]]
    assert files["metrics"]["value"][0] == pytest.approx(np.average(-np.log(p), weights=table["n"]))


def test_a_model_of_ones_own_has_its_own_predictors(make_study):
    own = {"Age only": {"terms": "POLR", "predictors": ["age"]}}
    _, files = run(make_study(models=["POLR", "Age only"], model=own))
    terms = files["coefficients"].query("model == 'Age only'")["term"]
    assert_array_equal(terms, ["0|1", "1|2", "age"])
