"""What a study gives a paper: effects, a treatment's bars, links, ranges and clinical scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ontram_tf import ONTRAM, InputError, thrive, workflow


def run(study):
    report = workflow.run(study).report
    return report, {file.stem: pd.read_csv(file) for file in report.parent.glob("*.csv")}


def test_mr_clean_gives_rs_common_odds_ratio_and_its_bars(make_study, data):
    settings = {"id": None, "predictors": ["sex"], "treatment": "group"}
    outcome = {"column": "mRS", "levels": list(range(7))}
    trial = pd.read_csv(data / "tables/mr_clean.csv")
    report, files = run(make_study(trial, outcome=outcome, **settings))
    effects = files["effects"].query("predictor == 'group'")[
        ["effect", "effect_low", "effect_high"]
    ]
    from_r = [[0.6015864, 0.4390543, 0.8242858], [0.6050231, 0.4415079, 0.8290972]]
    assert_allclose(effects, from_r, atol=1e-6)
    assert list(files["treatment"].query("arm == 1")["n"]) == [6, 21, 49, 43, 52, 13, 49]
    assert "1.66 (1.21 to 2.28) for a lower one" in report.read_text()
    assert report.with_name("figures").joinpath("treatment.pdf").exists()


def test_units_references_complete_cases_and_the_methods(make_study, patients):
    table = patients[0].assign(age=lambda t: t["age"].mask(t.index % 6 == 0))
    table.loc[1, "grade"] = np.nan
    settings = {"units": {"age": 10}, "factors": {"sex": "M"}, "link": "probit"}
    report, files = run(make_study(table, **settings))
    effects, complete = files["effects"].set_index(["analysis", "contrast"]), table.dropna()
    exact = ONTRAM(link="probit").fit(complete[["age", "sex"]], complete["grade"]).summary()
    expected = exact["estimate"][2:] * [10, -1]
    assert_allclose(effects["effect"]["complete cases"][["per 10", "F against M"]], expected)
    assert list(files["flow"]["rows"]) == [60, 1, 59]
    page = " ".join(report.read_text().split())
    assert "Latent shifts" in page and "dds ratio" not in page.replace("odds ratios", "")
    assert "probit link" in page and "imputed up to 17 times" in page


@pytest.mark.usefixtures("without_report")
def test_few_events_per_parameter_draw_a_warning(make_study):
    study = make_study(
        outcome={"column": "grade", "levels": [0, 1, 2], "cut": 1}, splines={"age": 4}
    )
    assert "events for 4 parameters" in " ".join(workflow.prepare(study).warnings)


def test_ranges_are_fitted_scored_and_read_back(make_study, patients, tmp_path):
    table = patients[0].astype({"grade": object})
    table.loc[(table["grade"] < 2) & (table.index % 3 == 0), "grade"] = "0-1"
    outcome = {"column": "grade", "levels": [0, 1, 2], "ranges": {"0-1": [0, 1]}, "score_cut": 1}
    report, files = run(make_study(table, outcome=outcome))
    exact = ONTRAM(levels=range(3), ranges=outcome["ranges"]).fit(
        table[["age", "sex"]], table["grade"]
    )
    assert_allclose(files["coefficients"]["estimate"], exact.summary()["estimate"])
    assert set(files["calibration"]["cut"]) == {1}
    again = workflow.evaluate(report.with_name("predictions.csv"), tmp_path / "again")
    assert_allclose(again.metrics["value"], files["metrics"]["value"])


@pytest.mark.usefixtures("without_report")
def test_a_clinical_score_is_a_model_and_its_bad_item_is_named(make_study, patients, tmp_path):
    table = patients[0].assign(
        nihss=np.arange(60) % 25, ill=np.where(np.arange(60) % 4, "no", "Yes")
    )
    diseases = dict.fromkeys(["hypertension", "diabetes", "atrial_fibrillation"], "ill")
    settings = {"models": ["THRIVE"], "clinical": {"age": "age", "nihss": "nihss", **diseases}}
    report, files = run(study := make_study(table, **settings))
    ill = dict.fromkeys(diseases, table["ill"] == "Yes")
    points = pd.DataFrame({"THRIVE": thrive(age=table["age"], nihss=table["nihss"], **ill)})
    exact = ONTRAM().fit(points, table["grade"])
    assert_allclose(files["coefficients"]["estimate"], exact.summary()["estimate"])
    new = workflow.predict(report.parent, study.with_name("table.csv"), tmp_path / "new.csv")
    assert_allclose(pd.read_csv(new.file).filter(like="p_"), exact.predict_proba(points))
    with pytest.raises(InputError, match=r"THRIVE, column 'nihss'.* between 0 and 42"):
        workflow.prepare(make_study(table.assign(nihss=table["nihss"] * 2), **settings))
    with pytest.raises(InputError, match=r"ASTRAL needs 'delay'"):
        workflow.prepare(make_study(table, **settings | {"models": ["ASTRAL"]}))
