"""Runs that are repeated, extended, interrupted or in each other's way."""

import errno
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock

from ontram_tf import FitError, InputError, workflow

pytestmark = pytest.mark.usefixtures("without_report")


def fits(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("models/*")}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("*.csv") if file.stem != "history"}


def test_a_finished_fit_is_never_redone(make_study, tmp_path):
    workflow.run(make_study(models=["SI-LSx"]), out := tmp_path / "out")
    first = fits(out)
    workflow.run(make_study(models=["SI-LSx"]), out)
    assert fits(out) == first
    workflow.run(make_study(models=["POLR", "SI-LSx"], members=2), out)
    assert first.items() < fits(out).items()


def test_a_model_with_a_new_predictor_can_be_added_but_not_dropped(make_study, tmp_path):
    workflow.run(make_study(predictors=["age"]), out := tmp_path / "out")
    first, own = fits(out), {"Both": {"terms": "POLR", "predictors": ["age", "sex"]}}
    workflow.run(make_study(predictors=["age"], models=["POLR", "Both"], model=own), out)
    assert first.items() < fits(out).items()
    with pytest.raises(InputError, match="'models'"):
        workflow.run(make_study(predictors=["age"]), out)


def test_after_a_divergence_the_remedy_keeps_the_other_fits(make_study, patients, tmp_path):
    def study(rate):
        training = {"epochs": 2, "batch_size": 10, "learning_rate": rate}
        return make_study(*patients, models=["POLR", "CIb"], training=training)

    with pytest.raises(FitError, match=r"CIb, fold 1, member 1: .*diverged"):
        workflow.run(study(1e6), out := tmp_path / "out")
    first = fits(out)
    workflow.run(study(1e-3), out)
    assert first and first.items() < fits(out).items()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: {"seed": 1}, r"other settings \('seed'\)"),
        (lambda table: {"predictors": ["age"]}, "'predictors'"),
        (lambda table: {"models": ["SI-LSx"]}, "'models'"),
        (lambda table: {"table": table.replace({"age": {71: 72}})}, "other data"),
    ],
)
def test_other_inputs_never_overwrite_results(change, message, make_study, patients, tmp_path):
    workflow.run(make_study(), out := tmp_path / "out")
    before = contents(out), fits(out), (out / "study.json").read_text()
    with pytest.raises(InputError, match=message):
        workflow.run(make_study(**change(patients[0])), out)
    assert (contents(out), fits(out), (out / "study.json").read_text()) == before


def test_a_changed_scan_is_never_mixed_with_old_fits(make_study, patients, tmp_path):
    table, masks = patients
    workflow.run(make_study(table, masks, models=["CIb"]), tmp_path / "out")
    masks[0, 0, 0, 0] = 1
    with pytest.raises(InputError, match="other data"):
        workflow.run(make_study(table, masks, models=["CIb"]), tmp_path / "out")


def test_somebody_elses_files_are_left_alone(make_study, tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.raises(InputError, match=r"'metrics\.csv' from elsewhere"):
        workflow.run(make_study(), tmp_path)


def test_a_folder_in_use_is_refused(make_study, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="in use"):
        workflow.run(make_study(), tmp_path)


def test_a_full_disk_leaves_no_part_of_a_file(make_study, tmp_path, monkeypatch):
    study, out = make_study(), tmp_path / "out"
    workflow.run(study, tmp_path / "unbroken")
    for successes in (2, 12):  # During the fits, and during the result files.
        room = iter(range(successes))

        def fsync(_, room=room):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr("os.fsync", fsync)
            workflow.run(study, out)
        assert not list(out.rglob(".partial*"))
    workflow.run(study, out)
    assert contents(out) == contents(tmp_path / "unbroken")


def heed_ctrl_c():
    """A shell's background job, which the tests may be, passes on that SIGINT is ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_killed_and_interrupted_runs_resume_to_the_same_results(make_study, patients, tmp_path):
    study, out = make_study(*patients, models=["POLR", "CIb-LSx"], members=2), tmp_path / "out"
    command = [sys.executable, "-m", "ontram_tf", "run", study, "--out", out]
    for stop, after, status in (
        (signal.SIGINT, "POLR_fold-3*", 130),
        (signal.SIGKILL, "CIb_*", -9),
    ):
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
        ) as process:
            while process.poll() is None and not list(out.glob(f"models/{after}.json")):
                time.sleep(0.02)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    finished = {name: when for name, when in fits(out).items() if name.endswith(".json")}
    workflow.run(study, out)
    workflow.run(study, tmp_path / "unbroken")
    assert finished.items() < fits(out).items()
    assert contents(out) == contents(tmp_path / "unbroken")
