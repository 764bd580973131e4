import numpy as np
import pandas as pd
import pytest

from ontram_tf import InputError, workflow

pytestmark = pytest.mark.usefixtures("without_report")


@pytest.fixture
def evaluate(tmp_path):
    def call(text, **options):
        (tmp_path / "p.csv").write_text(text)
        return workflow.evaluate(tmp_path / "p.csv", tmp_path / "scores", **options)

    return call


def test_a_studys_predictions_give_its_metrics(make_study, tmp_path):
    outcome = {"column": "grade", "levels": [2, 1, 0], "score_cut": 1}
    study = workflow.run(make_study(models=["POLR", "SI-LSx"], outcome=outcome)).report.parent
    workflow.evaluate(study / "predictions.csv", tmp_path / "again")
    for name in ("metrics.csv", "comparisons.csv"):
        assert (tmp_path / "again" / name).read_text() == (study / name).read_text()


def test_levels_follow_the_option_and_gaps_are_counted(evaluate):
    text = "observed;p_bad;p_good\nGood;0,2;0,8\nbad;0,6;0,4\nbad;0,4;0,6\nNA;0,5;0,5\n"
    finished = evaluate(text, levels=["good", "bad"])
    scores = finished.metrics.set_index("metric")["value"]
    assert scores["nll"] == pytest.approx(-np.log([0.8, 0.6, 0.4]).mean())
    assert (scores["sensitivity"], scores["specificity"], scores["auc"]) == (0.5, 1, 1)
    assert "1 rows" in finished.description["warnings"][0]


def test_models_are_paired_by_id_and_never_by_position(evaluate, tmp_path):
    text = "model,observed,p_0,p_1\na,0,.9,.1\na,1,.2,.8\nb,0,.7,.3\nb,1,.4,.6\n"
    assert len(evaluate(text).metrics) == 16
    assert pd.read_csv(tmp_path / "scores/comparisons.csv").empty


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("observed,p_0,p_1\n0,0.5,0.5\n1,50,50\n", "line '3'"),
        ("observed,p_0,p_1\n0,,1\n", "sum to 1"),
        ("observed,p_0,p_1\n2,0.5,0.5\n", "'2'.*p_<level>"),
        ("observed,p_1\n1,0.5\n", "a column p_<level> for each level"),
        ("observed,p_1,p_0\n1,0.5,0.5\n", "--levels"),
        ("id,observed,p_0,p_1\nA,0,1,0\nA,0,1,0\n", "'A' more than once"),
    ],
)
def test_what_are_no_predictions_is_refused(text, message, evaluate):
    with pytest.raises(InputError, match=message):
        evaluate(text)
