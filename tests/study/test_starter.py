import re
import tomllib

import numpy as np
import pytest

from ontram_tf import InputError, workflow


@pytest.fixture
def registry(patients, tmp_path):
    table = patients[0].rename(columns={"id": "Patient ID", "age": "Age", "grade": "mRS 90d"})
    table = table.assign(
        Name=[f"Canary {n}" for n in range(60)],
        Born=[f"1901-02-{n % 28 + 1:02}" for n in range(60)],
        NIHSS=np.where(table.index == 4, 99, table.index % 17),
        Cause=table.index % 5 + 1,
        **{"mRS before": 0, 'Größe "cm"': table.index + 140},
    ).astype({"Age": object})
    table.loc[2, "Age"], table.loc[7, "mRS 90d"] = "89+", 9
    table.to_excel(file := tmp_path / "registry.xlsx", index=False, startrow=2)
    return file


def test_it_points_out_codes_and_mixed_columns_and_names_nobody(registry):
    written = workflow.init(registry)
    text, notes = written.file.read_text(encoding="utf-8"), " ".join(written.warnings)
    settings = tomllib.loads(text)
    assert (settings["id"], settings["predictors"]) == ("Patient ID", ["Age", "sex", "NIHSS"])
    assert settings["outcome"] == {"column": "mRS 90d", "levels": [*range(7)], "missing": [9]}
    assert settings["missing"] == {"NIHSS": [99]}
    assert "'Age' mixes numbers with '89+'" in notes and "'Cause' holds codes" in notes
    assert "Canary" not in text and "1901" not in text


def test_the_file_runs_once_its_checks_are_switched_on_and_is_never_replaced(registry):
    study = workflow.init(registry).file
    text = re.sub(r'# (?=Age = {|"Größe|"Cause|Cause =)', "", study.read_text(encoding="utf-8"))
    study.write_text(text, encoding="utf-8")
    predictors = workflow.prepare(study).cohort.predictors
    assert predictors.shape == (59, 5) and predictors["Cause"].dtype == "category"
    with pytest.raises(InputError, match="exists"):
        workflow.init(registry)


@pytest.mark.parametrize("name", ["t.csv", "t.dta"])
def test_the_order_of_text_levels_is_left_to_the_user(name, patients, tmp_path):
    words = patients[0]["grade"].map({0: "good", 1: "fair", 2: "poor"}).astype("category")
    table = patients[0].assign(grade=words)
    (table.to_csv if name == "t.csv" else table.to_stata)(tmp_path / name)
    with pytest.raises(InputError, match=r"outcome\.levels: Field required"):
        workflow.prepare(workflow.init(tmp_path / name, outcome="grade").file)
