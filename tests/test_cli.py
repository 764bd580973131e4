import pandas as pd
import pytest

LIGHT = """
import sys
from ontram_tf.cli import main
try:
    main()
finally:
    assert not {"keras", "tensorflow", *%r} & set(sys.modules)
"""


def test_help_loads_no_heavy_library(python):
    assert "evaluate" in python("-c", LIGHT % ["numpy", "pandas"], "--help").stdout


def test_a_polr_study_and_evaluate_never_load_tensorflow(python, make_study, tmp_path):
    printed = python("-c", LIGHT % [], "run", make_study(), "--out", tmp_path / "a").stdout
    assert str(tmp_path / "a/report.html") in printed
    python("-c", LIGHT % [], "evaluate", tmp_path / "a/predictions.csv", "--out", tmp_path / "b")
    assert (tmp_path / "b/figures/roc.pdf").exists()


def test_importing_changes_nothing_global(python):
    script = """
import os, keras
before = dict(os.environ)
from ontram_tf import *
assert dict(os.environ) == before and keras.config.dtype_policy().name == "float32"
print(len(image_network("thesis", (8, 8, 4, 1)).layers))
"""
    assert int(python("-c", script).stdout) > 5


@pytest.mark.parametrize(
    ("table", "named"), [("absent.csv", "absent.csv"), ("study.toml", "study.toml")]
)
def test_bad_input_ends_with_status_2_and_no_traceback(table, named, python, make_study):
    study = make_study()
    study.write_text(study.read_text().replace("table.csv", table))
    message = python("-m", "ontram_tf", "run", study, status=2).stderr
    assert named in message and "Traceback" not in message


def test_the_demo_runs_its_models_and_says_synthetic(python, tmp_path):
    done = python("-m", "ontram_tf", "demo", "--out", tmp_path)
    assert "synthetic" in done.stdout and " left" in done.stderr
    nll = pd.read_csv(tmp_path / "results/metrics.csv").query("metric == 'nll'")
    assert list(nll["model"]) == ["POLR", "SI-LSx", "CIb", "CIb-LSx", "SI-LSx-CSb"]
    assert (nll["value"] < 1.75).all()
    page = (tmp_path / "results/report.html").read_text()
    assert "Synthetic data" in page and page.count("data:image/png") == 10
    assert len(list(tmp_path.glob("results/figures/*.pdf"))) == 10
