import os
import subprocess
import sys
import tomllib
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import tomli_w

from ontram_tf.process import configure_tensorflow

configure_tensorflow()
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ONTRAM_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"The public data are not in {folder}. Set ONTRAM_DATA.")
    return folder


@pytest.fixture(scope="session")
def datasets(data):
    """Name -> predictors, outcome, levels and weights, coded as in R's reference fits."""
    tables = {file.stem: pd.read_csv(file) for file in (data / "tables").glob("*.csv")}
    housing, wine, trial = tables["housing"], tables["wine"], tables["mr_clean"]
    ist = tables["ist"].query("OCCODE in [1, 2, 3, 4]")
    soop = pd.read_csv(data / "soop/participants.tsv", sep="\t")
    masks = {file.name for file in (data / "soop/lesions").iterdir()}
    soop = soop[("bwsr" + soop["participant_id"] + "_lesion.nii.gz").isin(masks)]
    soop = soop.assign(age=soop["age"].replace("89+", "89").astype(float))
    soop_x, mrs = soop[["age", "sex", "nihss", "priorstroke"]], soop["gs_rankin_6isdeath"]

    def ordered(frame, **levels):
        return frame.astype({name: pd.CategoricalDtype(each) for name, each in levels.items()})

    housing_x = ordered(
        housing[["Infl", "Type", "Cont"]],
        Infl=["Low", "Medium", "High"],
        Type=["Tower", "Apartment", "Atrium", "Terrace"],
        Cont=["Low", "High"],
    )
    ist_x = ordered(ist[["AGE", "SEX", "RSBP", "RDELAY", "RCONSC", "RXASP"]], RCONSC=list("FDU"))
    return {
        "housing": (housing_x, housing["Sat"], ["Low", "Medium", "High"], housing["Freq"]),
        "wine": (wine[["temp", "contact"]], wine["rating"], [1, 2, 3, 4, 5], None),
        "soop": (soop_x, mrs, list(range(7)), None),
        "soop_binary": (soop_x, (mrs > 2).astype(int), [0, 1], None),
        "ist": (ist_x, ist["OCCODE"], [4, 3, 2, 1], None),
        "ist_binary": (ist_x, (ist["OCCODE"] <= 2).astype(int), [0, 1], None),
        "mr_clean": (trial[["group", "sex"]], trial["mRS"], list(range(7)), None),
        "mr_clean_binary": (trial[["group", "sex"]], (trial["mRS"] > 2).astype(int), [0, 1], None),
    }


@pytest.fixture
def patients():
    """Sixty patients, and masks on a tiny grid whose lesion size drives the outcome."""
    rng, n = np.random.default_rng(0), 60
    size, age = rng.integers(1, 8, n), rng.normal(70, 10, n).round()
    masks = np.zeros((n, 8, 8, 4), "float32")
    for mask, length in zip(masks, size, strict=True):
        mask[:length, 2:6, 1:3] = rng.uniform(0.8, 1, (length, 4, 2))
    severity = 1.2 * (size - 4) + 0.08 * (age - 70) + rng.logistic(size=n)
    table = {
        "id": [f"P{number}" for number in range(1, n + 1)],
        "age": age,
        "sex": rng.choice(["F", "M"], n),
        "grade": np.digitize(severity, [-1.2, 1.2]),
    }
    return pd.DataFrame(table), masks


@pytest.fixture
def make_study(tmp_path, patients):
    """Writes a study of `patients`, or of another table and masks, and returns its file."""

    def make(table=patients[0], masks=None, folder="cohort", **changes):
        (folder := tmp_path / folder).mkdir(exist_ok=True)
        table.to_csv(folder / "table.csv", index=False)
        settings = tomllib.loads("""
            table = "table.csv"
            id = "id"
            predictors = ["age", "sex"]
            models = ["POLR"]
            folds = 3
            members = 1
            outcome = { column = "grade", levels = [0, 1, 2] }
            training = { epochs = 2, batch_size = 10 }
        """)
        if masks is not None:
            for patient, mask in zip(patients[0]["id"], masks, strict=False):
                nib.save(nib.Nifti1Image(mask, np.eye(4)), folder / f"{patient}.nii")
            settings["images"] = {"path": "{id}.nii", "modality": "mask", "shape": [8, 8, 4]}
        settings = {k: v for k, v in (settings | changes).items() if v is not None}
        (folder / "study.toml").write_text(tomli_w.dumps(settings))
        return folder / "study.toml"

    return make


@pytest.fixture
def without_report(monkeypatch):
    """Drawing is most of a tiny study's time."""
    monkeypatch.setattr(
        "ontram_tf.workflow.studies.write_report", lambda folder: folder / "report.html"
    )


@pytest.fixture(scope="session")
def python():
    """Runs a new interpreter, and requires the exit `status`."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done

    return run
