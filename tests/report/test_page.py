import csv

from ontram_tf import workflow
from ontram_tf.csv_files import read_csv
from ontram_tf.report.page import write_report


def test_users_text_stays_text_and_no_patient_is_shown(make_study, patients):
    levels = ["-", "+", "=1+1"]
    table = patients[0].assign(
        id=lambda t: "=SECRET" + t["id"],
        sex=lambda t: t["sex"].map({"F": "None", "M": r"<script>$\x$"}),
        grade=lambda t: t["grade"].map(dict(enumerate(levels))),
    )
    report = workflow.run(make_study(table, outcome={"column": "grade", "levels": levels})).report
    page = report.read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and "None against" in page
    assert "SECRET" not in page and ">nan" not in page
    for file in report.parent.glob("*.csv"):
        cells = {cell for row in csv.reader(file.read_text().splitlines()) for cell in row}
        assert not any(cell.startswith(("=", "+", "-|")) for cell in cells), file
    assert set(read_csv(report.with_name("predictions.csv"))["observed"]) == set(levels)


def test_the_page_is_made_from_result_files_alone(make_study):
    study = make_study(outcome={"column": "grade", "levels": [0, 1, 2], "cut": 1})
    report = workflow.run(study).report
    page = report.read_text()
    report.unlink()
    for file in (study, study.with_name("table.csv"), *report.parent.glob("models/*")):
        file.unlink()
    assert write_report(report.parent).read_text() == page
    assert "LogReg" in page and "above 1 against up to 1" in page
    assert "ynthetic" not in page and "http" not in page.split("base64")[0]
