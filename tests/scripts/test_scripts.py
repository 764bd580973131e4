"""The scripts of data_prep/ and experiments/, through their command lines."""

import json
import re
import runpy
import shutil
import sys

import pandas as pd
import pytest

from ontram_tf import InputError, workflow
from ontram_tf.data.synthetic.ct import write_ct_cohort
from ontram_tf.settings.networks import weights_file
from ontram_tf.study.study_file import read_study

pytestmark = pytest.mark.usefixtures("without_report")


@pytest.fixture
def script(root, monkeypatch):
    def run(name, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(root / name), run_name="__main__")
        assert ended.value.code == status

    return run


def prepend(study, settings):
    study.write_text(f"{settings}\n{study.read_text()}")


def test_a_cohort_like_the_thesiss_runs_all_three_outcomes(script, tmp_path):
    raw, cohort, grid = tmp_path / "raw", tmp_path / "cohort", ["--shape", 8, 8, 4]
    script("data_prep/synthetic.py", raw, "--patients", 120, *grid)
    table = pd.read_csv(raw / "patients.csv")
    table.assign(event=1 * (table["event"] == "Stroke")).ffill().to_csv(raw / "registry.csv")
    script("data_prep/thesis.py", raw / "registry.csv", raw / "dicom", cohort, *grid)
    prepend(cohort / "study.toml", 'models = ["POLR"]')

    mrs = table["mrs"].ffill()
    outcomes = {"event": table["event"], "mrs_binary": 1 * (mrs > 2), "mrs_ordinal": mrs}
    for name, observed in outcomes.items():
        script(f"experiments/{name}.py", cohort)
        assert pd.read_csv(cohort / name / "predictions.csv")["observed"].eq(observed).all()
    script("experiments/event.py", cohort, "--published", "--members", 2)
    settings = json.loads((cohort / "event-published/study.json").read_text())["settings"]
    assert (settings["stratify"], settings["members"]) == ("cut", 2)


@pytest.mark.parametrize(
    ("name", "cib", "cib_lsx", "last_stage", "noise"),
    [
        ("event", (250, 5e-4, 8), (200, 1e-4, 32), (800, 0.1, None), 0.1),
        ("mrs_binary", (250, 5e-4, 32), (200, 1e-5, 32), (1000, 0.1, None), 0.1),
        ("mrs_ordinal", (250, 1e-4, 32), (200, 5e-5, 32), (1000, 0.01, None), 0.01),
    ],
)
def test_published_settings_replace_a_cohorts_own(
    name, cib, cib_lsx, last_stage, noise, root, make_study
):
    def adam(settings):
        return settings.epochs, settings.learning_rate, settings.batch_size

    published = runpy.run_path(str(root / f"experiments/{name}.py"))["PUBLISHED"]
    study = read_study(make_study(), published)
    combined = study.training_of("CIb-LSx")
    assert (adam(study.training_of("CIb")), adam(combined)) == (cib, cib_lsx)
    assert adam(study.training_of("SI-LSx").stages[-1]) == last_stage
    assert (combined.start_noise, combined.augmentation, combined.patience) == (
        noise,
        "thesis",
        200,
    )


def test_ist_gives_rs_fit_and_is_not_taken_for_an_mrs(script, data, tmp_path, capsys):
    script("data_prep/ist.py", data / "tables/ist.csv", tmp_path)
    prepend(tmp_path / "study.toml", 'models = ["POLR"]')
    script("experiments/mrs_ordinal.py", tmp_path)
    ours = pd.read_csv(tmp_path / "mrs_ordinal/coefficients.csv")["estimate"]
    reference = pd.read_csv(data / "reference/ordinal_fits.csv").query("dataset == 'ist'")
    assert list(ours) == pytest.approx(list(reference["estimate"]), abs=1e-6)
    script("experiments/mrs_binary.py", tmp_path, status=2)
    assert "[4, 3, 2, 1]" in capsys.readouterr().err


def test_soop_gives_rs_fit_and_its_odd_half_is_scored(script, data, tmp_path):
    script("data_prep/soop.py", data / "soop", tmp_path)
    prepend(tmp_path / "study.toml", 'models = ["POLR"]')
    script("experiments/mrs_binary.py", tmp_path)
    ours = pd.read_csv(tmp_path / "mrs_binary/coefficients.csv").query("model == 'POLR'")[
        "estimate"
    ]
    reference = pd.read_csv(data / "reference/ordinal_fits.csv").query("dataset == 'soop_binary'")
    assert list(ours) == pytest.approx(list(reference["estimate"]), abs=1e-6)
    script("experiments/soop_odd_half.py", tmp_path / "mrs_binary")
    ids = pd.read_csv(tmp_path / "mrs_binary/odd-half/predictions.csv")["id"].drop_duplicates()
    assert 280 < len(ids) < 340 and (ids.str.removeprefix("sub-").astype(int) % 2).all()


def test_the_dicom_validation_carries_labels_over_and_trains_on_both_forms(script, tmp_path):
    script("data_prep/synthetic.py", tmp_path, "--patients", 20, "--shape", 48, 48, 4, "--pictures")
    labels = pd.read_csv(tmp_path / "slice_labels.csv")
    first, second, third = labels["id"].unique()[:3]
    shutil.rmtree(tmp_path / "jpg" / first)
    shutil.copytree(tmp_path / "jpg" / second, tmp_path / "jpg" / first)
    (tmp_path / "jpg" / third / "2.jpg").unlink()

    inputs = [tmp_path / name for name in ("slice_labels.csv", "jpg/{id}", "dicom/{id}", "out")]
    script("experiments/dicom_validation.py", *inputs, "--size", 8, "--epochs", 1, "--synthetic")
    flags = set(pd.read_csv(tmp_path / "out/flags.csv").itertuples(index=False))
    assert {(first, "another patient"), (third, "missing slices")} <= flags
    carried = pd.read_csv(tmp_path / "out/slice_labels.csv").dropna(subset="dicom_slice")
    both = carried.merge(labels, left_on=["id", "dicom_slice"], right_on=["id", "slice"])
    assert both["label_x"].equals(both["label_y"].astype(both["label_x"].dtype))
    assert first not in set(both["id"]) and both["label_y"].sum() > 5
    assert len(pd.read_csv(tmp_path / "out/fold_metrics.csv")) == 2 * 5 * 5
    assert (tmp_path / "out/figures/dicom_validation.pdf").exists()


def test_the_ct_scripts_reach_their_tables(script, tmp_path):
    write_ct_cohort(tmp_path, 60, registered=True)
    scans = [str(tmp_path / f"scans/{{id}}/{modality}.nii.gz") for modality in ("ncct", "cta")]
    study = workflow.declare_ct_study(tmp_path, tmp_path / "patients.csv", *scans)
    unregistered = re.sub("(modality = .*)", r"\1\nregistration = false", study.read_text())
    study.write_text(f"synthetic = true\n{unregistered}")
    try:
        weights_file("imagenet-efficientnet-b0-mip-before", "download")
    except InputError as error:
        pytest.skip(str(error))

    def run(name, table, *models):
        script(f"experiments/ct_{name}.py", tmp_path, "--quick", *(f"--only={m}" for m in models))
        found = pd.read_csv(tmp_path / f"ct_{name}-quick/paper/{table}.csv")
        assert set(found["data"]) == {"synthetic"}
        return found

    assert len(run("image_only", "multiple_instance", "custom2d-mil-max")) == 2
    assert list(tmp_path.glob("ct_image_only-quick/explanations/*/slices.png"))
    detector = run("occlusion", "occlusion", "imagenet-efficientnet-b0-mip-before")
    assert detector.set_index("metric")["value"]["auc"] > 0.6
    tests = run("hybrid", "paired_tests_auc", "LR 5vars SN", "ASTRAL")
    assert (tests["p_value"] > tests["p_value_uncorrected"]).all() and len(tests) == 1


def test_the_coverage_simulation_resumes(script, tmp_path):
    for replicates in (2, 3):
        options = ["--only", "6 hospitals", "--replicates", replicates]
        script("experiments/interval_coverage.py", tmp_path, *options)
    assert list(pd.read_csv(tmp_path / "coverage.csv")["replicates"]) == [3, 3]
