"""A finished study's models on new patients and on an external cohort."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ontram_tf import ONTRAM, InputError, load, workflow

pytestmark = pytest.mark.usefixtures("without_report")
XS = ["age", "sex"]


def probabilities(file, model="POLR"):
    return pd.read_csv(file).query("model == @model").filter(like="p_").to_numpy()


@pytest.fixture
def predict(make_study, tmp_path):
    folder = workflow.run(make_study()).report.parent
    (folder.parent / "table.csv").unlink()

    def run(table):
        table.to_excel(tmp_path / "new.xlsx", index=False)
        return workflow.predict(folder, tmp_path / "new.xlsx", tmp_path / "new.csv")

    return run


def test_a_new_patient_gets_the_same_alone_or_in_a_batch(predict, patients):
    table = patients[0]
    new = table[:5].drop(columns="grade").iloc[:, ::-1].assign(age=[60, np.nan, 70, 80, 75])
    batch = probabilities(predict(new.assign(sex=["m", "F", None, "F", "M"])).file)
    exact = ONTRAM().fit(table[XS], table["grade"])
    assert_allclose(batch[0], exact.predict_proba(new[:1].assign(sex="M"))[0])
    assert_allclose(probabilities(predict(new[1:2].assign(sex="F")).file)[0], batch[1])


def test_an_unseen_category_is_refused_and_a_wrong_unit_flagged(predict, patients):
    with pytest.raises(InputError, match="'sex' has 'X'"):
        predict(patients[0].assign(sex="X"))
    assert "'age' lies outside" in predict(patients[0].assign(age=840)).warnings[0]


def test_predict_replaces_no_other_file(predict, patients, tmp_path):
    (tmp_path / "new.csv").write_text("my notes")
    with pytest.raises(InputError, match="holds something else"):
        predict(patients[0])


def test_an_external_cohort_is_predicted_by_models_that_never_saw_it(
    make_study, patients, tmp_path
):
    table, masks = patients
    table, theirs = table.assign(site=["A"] * 45 + ["B"] * 15), np.arange(60) >= 45
    settings = {
        "include": {"site": "A"},
        "models": ["POLR", "CIb-LSx"],
        "exclude": {"P60": "moved"},
    }
    study = make_study(table, masks, external={"include": {"site": "B"}}, **settings)
    folder, theirs[-1] = workflow.run(study).report.parent, False

    file = folder / "external/predictions.csv"
    exact = ONTRAM().fit(table[XS][:45], table["grade"][:45])
    assert_allclose(probabilities(file), exact.predict_proba(table[theirs]))
    members = map(load, folder.glob("models/CIb-LSx*.ontram"))
    ensemble = np.mean([m.predict_proba(table[theirs], images=masks[theirs]) for m in members], 0)
    assert_allclose(probabilities(file, "CIb-LSx"), ensemble, atol=1e-6)

    shutil.move(folder, moved := tmp_path / "moved")
    table[theirs].to_csv(tmp_path / "new.csv")
    new = workflow.predict(
        moved, tmp_path / "new.csv", tmp_path / "p.csv", images=[study.with_name("{id}.nii")]
    )
    assert_allclose(probabilities(new.file, "CIb-LSx"), ensemble, atol=1e-6)
    again = workflow.evaluate(new.file, tmp_path / "scores").metrics["value"]
    assert_allclose(again, pd.read_csv(moved / "external/metrics.csv")["value"], atol=1e-6)


def test_a_training_patient_in_the_external_cohort_is_named(make_study, patients, tmp_path):
    table, masks = patients
    table[38:].to_csv(tmp_path / "other.csv")
    external = {"table": "../other.csv"}
    with pytest.raises(InputError, match="external patients 'P39', 'P40' are in the study's own"):
        workflow.prepare(make_study(table[:40], external=external))
    own_ids = external | {"own_ids": True}
    assert len(workflow.prepare(make_study(table[:40], external=own_ids)).external.cohort.ids) == 22
    with pytest.raises(InputError, match="scan of a training patient: 'P39 = P39'"):
        workflow.prepare(make_study(table[:40], masks, external=own_ids))


def test_a_later_period_can_be_the_external_cohort(make_study, patients):
    table = patients[0].assign(year=2015 + patients[0].index // 10)
    later = {"include": {"year": {"min": 2020}}}
    prepared = workflow.prepare(make_study(table, include={"year": {"max": 2019}}, external=later))
    assert (len(prepared.cohort.ids), len(prepared.external.cohort.ids)) == (50, 10)


def test_external_patients_never_get_the_studys_own_masks(make_study):
    images = {"path": "a/{id}", "channels": {"lesion": {"path": "m/{id}.nii", "modality": "mask"}}}
    external = {"table": "b.csv", "own_ids": True, "images": {"path": "b/{id}"}}
    with pytest.raises(InputError, match=r"images\.channels\.lesion\.path"):
        workflow.prepare(make_study(images=images, external=external))


def test_other_patients_keep_their_groups_and_frequencies(make_study, patients, tmp_path):
    table = patients[0].assign(site=np.arange(60) % 12, n=1 + np.arange(60) % 2)
    parts = {"include": {"site": {"max": 7}}, "external": {"include": {"site": {"min": 8}}}}
    study = make_study(table, group="site", weights="n", **parts)
    folder = workflow.run(study).report.parent
    assert pd.read_csv(folder / "external/metrics.csv")["method"].str.contains("groups").all()
    for absent in ([], ["site", "n"]):
        table.drop(columns=absent).to_csv(tmp_path / "new.csv")
        new = pd.read_csv(workflow.predict(folder, tmp_path / "new.csv", tmp_path / "p.csv").file)
        assert ({"cluster", "frequency"} <= set(new)) != bool(absent)
