"""From a study file to a cohort: what is left out, and what is refused before any training."""

import numpy as np
import pytest

from ontram_tf import InputError, workflow

GRADE = {"column": "grade", "levels": [0, 1, 2]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"member": 2}, "'member'. Did you mean 'members'"),
        ({"training": {"epoch": 2}}, "training.*Did you mean 'epochs'"),
        ({"models": ["POLR", "SI-LSX"]}, "Did you mean 'SI-LSx'"),
        ({"model": {"Cib": {"epochs": 2}}}, "Did you mean 'CIb'"),
        ({"models": ["CIb"]}, r"needs an \[images\]"),
        ({"predictors": ["agee"]}, "no column 'agee'. Did you mean 'age'"),
        ({"predictors": ["age", "grade"]}, "'grade' is the ID, outcome or weight"),
        ({"missing": {"ages": [999]}}, "no column 'ages'"),
        ({"outcome": GRADE | {"levels": [0, 1]}}, "'grade' has '2'.*`missing`"),
        ({"outcome": GRADE | {"cut": 2}}, "cut 2 must be one of"),
        ({"folds": 2}, "folds: Input should be greater than or equal to 3"),
        ({"folds": 40}, "too few"),
        ({"weights": "sex", "predictors": ["age"]}, "'sex' should hold numbers"),
        ({"images": {"path": "{id}.nii"}}, "No scan matches"),
        ({"format": 2}, "format 2"),
    ],
)
def test_a_bad_study_file_is_refused_before_anything_is_written(changes, message, make_study):
    study = make_study(**changes)
    with pytest.raises(InputError, match=message):
        workflow.run(study, study.parent / "out")
    assert not (study.parent / "out").exists()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": lambda t: t["id"].replace("P2", "P1")}, "'P1' more than once"),
        ({"id": lambda t: t["id"].replace("P2", "")}, "no ID on line '3'"),
        ({"age": 70}, "'age' is constant"),
        ({"age": np.nan}, "'age' is empty"),
        ({"age": lambda t: 1 * (t["sex"] == "M")}, r"'sex\[M\]' is determined by 'age'"),
        ({"sex": lambda t: t["age"].mask(t.index < 2)}, "'sex' is determined by 'age'"),
        ({"grade": 1}, "single value"),
    ],
)
def test_a_bad_table_is_refused(columns, message, make_study, patients):
    with pytest.raises(InputError, match=message):
        workflow.prepare(make_study(patients[0].assign(**columns)))


def test_everybody_left_out_has_a_reason(make_study, patients):
    table, masks = patients
    table = table.assign(grade=table["grade"].mask(table["id"] == "P2", 9)).drop(2)
    prepared = workflow.prepare(make_study(table, masks[:-1], outcome=GRADE | {"missing": [9]}))
    assert dict(prepared.cohort.exclusions.to_numpy()) == {
        "P2": "missing outcome",
        "P3": "scan without a row in the table",
        "P60": "no scan",
    }
    assert (
        prepared.quality_sheets[0].read_text().count("<figure>") == len(prepared.cohort.ids) == 57
    )


def test_one_scan_under_two_ids_is_refused(make_study, patients):
    table, masks = patients
    masks[7] = masks[3]
    with pytest.raises(InputError, match="'P4 = P8'"):
        workflow.prepare(make_study(table, masks, images={"path": "{id}.nii", "shape": [8, 8, 4]}))


def test_folds_are_stratified_and_split_60_20_20(make_study):
    cohort = workflow.prepare(make_study(folds=5)).cohort
    test, validation = cohort.roles(4)
    assert (test.sum(), validation.sum()) == (12, 12)
    assert np.array_equal(validation, cohort.roles(0)[0])
    for level in range(3):
        assert np.ptp(np.bincount(cohort.folds.codes[cohort.labels == level])) <= 1


def test_a_cut_follows_the_declared_order(make_study, patients):
    cohort = workflow.prepare(make_study(outcome=GRADE | {"levels": [2, 1, 0], "cut": 1})).cohort
    assert cohort.levels == [0, 1]
    assert np.array_equal(cohort.labels, patients[0]["grade"] == 0)
