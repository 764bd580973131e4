"""Who is in a study: filters, exclusions, joins, groups, and what is said of those left out."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ontram_tf import InputError, workflow


def reasons(prepared):
    return dict(prepared.cohort.exclusions.to_numpy())


def test_filters_and_exclusions_reach_the_files_and_the_report(make_study, patients):
    table = patients[0].assign(event=["TIA"] * 6 + ["stroke"] * 53 + [None])
    include = {"event": "Stroke", "age": {"min": 55}}
    report = workflow.run(make_study(table, include=include, exclude={"p20": "moved"})).report
    left_out = pd.read_csv(report.with_name("exclusions.csv")).set_index("id")["reason"]
    young = table["id"][table["age"].lt(55) & table["event"].eq("stroke")]
    assert left_out.to_dict() == {
        **dict.fromkeys(table["id"][:6], "event is not Stroke"),
        **dict.fromkeys(young, "age below 55"),
        "P20": "moved",
        "P60": "event unknown",
    }
    compared = pd.read_csv(report.with_name("left_out.csv")).query("predictor == 'age'")
    is_out = table["id"].isin(left_out.index)
    assert list(compared["median"]) == [
        table["age"][~is_out].median(),
        table["age"][is_out].median(),
    ]
    assert "moved" in report.read_text() and "Missing, left out" in report.read_text()
    assert "p20" not in report.with_name("study.json").read_text().lower()


def test_a_handful_left_out_are_not_described(make_study, patients):
    table = patients[0].assign(age=lambda t: t["age"].mask(t["id"] == "P5", 43.21))
    report = workflow.run(make_study(table, exclude={"P5": "withdrew"})).report
    assert "43.21" not in report.read_text() + report.with_name("left_out.csv").read_text()


def test_a_filter_can_choose_one_of_a_patients_admissions(make_study, patients):
    table = pd.concat([patients[0].assign(stay=1), patients[0][:9].assign(stay=2, grade=7)])
    assert len(workflow.prepare(make_study(table, include={"stay": 1})).cohort.ids) == 60


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"exclude": {"P99": "moved"}}, "names 'P99'"),
        ({"include": {"sex": ["F", "Male"]}}, "never has 'Male'"),
        ({"include": {"age": {"minimum": 18}}}, "'minimum'"),
        ({"include": {"age": {"min": 200}}}, "no patient is left .60 age below 200"),
        ({"group": "sex"}, "2 groups are too few for 3 folds"),
        ({"external": {"folds": 4}}, "cannot set 'folds'"),
        ({"images": {"path": "{id}", "shape": [999, 999, 999]}}, "grid voxels.*limit"),
    ],
)
def test_a_slip_in_the_cohorts_settings_is_named(changes, message, make_study):
    with pytest.raises(InputError, match=message):
        workflow.prepare(make_study(**changes))


def test_groups_stay_whole_in_folds_of_like_size(make_study, patients):
    table = patients[0].assign(site=np.random.default_rng(0).integers(12, size=60))
    folds = workflow.prepare(make_study(table, group="site")).cohort.folds.codes
    assert table.assign(fold=folds).groupby("site")["fold"].nunique().eq(1).all()
    assert np.bincount(folds).min() >= 15
    with pytest.raises(InputError, match="splits a 'site'"):
        workflow.prepare(make_study(table.assign(f=table.index % 3), group="site", folds="f"))


def test_scans_are_found_through_another_column_which_reaches_no_result(make_study, patients):
    table, masks = patients
    by_id = workflow.prepare(make_study(table, masks, "plain"))
    table = table.assign(accession=[f"ACC{n}" for n in range(59, 0, -1)] + [""])
    images = {"path": "{accession}.nii", "modality": "mask", "shape": [8, 8, 4]}
    study = make_study(table, masks, images=images)
    for patient, accession in zip(table["id"], table["accession"], strict=True):
        study.with_name(f"{patient}.nii").rename(study.with_name(f"{accession or 'ACC0'}.nii"))
    prepared = workflow.prepare(study)
    assert prepared.patients.volumes[""].digests == by_id.patients.volumes[""].digests[:59]
    assert reasons(prepared) == {"P60": "no scan", "": "scan without a row in the table"}

    make_study(table.replace("ACC1", "ACC2"), images=images)
    with pytest.raises(InputError, match="line '59', '60' share their 'accession'"):
        workflow.prepare(study)


def test_prepare_lists_every_problem_of_table_and_scans_at_once(make_study, patients):
    table, masks = patients
    masks[[3, 8]] = np.nan
    table = table.astype(str).replace({"id": {"P2": "P1"}})
    table.loc[20, "age"], table.loc[30, "grade"] = "89+", "9"
    study = make_study(table, masks)
    expected = r"(?s)5 problems.*'P1' more than once.*'9'.*'89\+'.*'P4'.*NaN.*'P9'.*\[exclude\]"
    with pytest.raises(InputError, match=expected):
        workflow.prepare(study)
    assert "P9" in study.with_name("volumes").joinpath("study-quality.html").read_text()


def test_real_exports_leave_no_identifier_anywhere(make_study, patients, data, tmp_path):
    scanners = ["philips-dwi", "siemens-enhanced", "siemens-mosaic", "ge-dwi", "transfer-syntaxes"]
    for number, name in enumerate([*scanners, "ge-head-ct"], start=1):
        shutil.copytree(data / "dicom" / name, tmp_path / f"pacs/P{number}_CANARY")
    table = patients[0][:6].assign(grade=[0, 1] * 3, name="CANARY", born="1901-02-03")
    images = {"path": "../pacs/{id}_*", "shape": [16, 16, 8], "series_of": {"P5": 3}}
    with pytest.raises(InputError, match="'P6': the scan has no series") as refused:
        workflow.prepare(study := make_study(table, images=images, predictors=["age"]))
    written = [file.read_bytes() for file in study.with_name("volumes").iterdir()]
    for text in (str(refused.value).encode(), *written):
        assert b"CANARY" not in text and b"19010203" not in text
    sheet = study.with_name("volumes").joinpath("study-quality.html").read_text()
    assert "geometric mean of 12 volumes at b = 1000" in sheet and "trace image" in sheet
    assert sheet.index("unusual") < sheet.index("<strong>P1<")
