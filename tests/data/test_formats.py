"""Real extracts, saved in each ordinary way, give the clean file's coefficients."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from ontram_tf import ONTRAM, InputError, workflow
from ontram_tf.data.tables import read_table
from ontram_tf.data.tables.columns import Column

STUDIES = {
    "soop": {
        "predictors": ["age", "sex", "nihss", "priorstroke"],
        "outcome": {"column": "gs_rankin_6isdeath", "levels": list(range(7))},
        "recode": {"age": {"89+": 89}},
    },
    "ist": {
        "predictors": ["AGE", "SEX", "RSBP", "RCONSC"],
        "outcome": {"column": "OCCODE", "levels": [4, 3, 2, 1], "missing": [0, 9]},
    },
}
WORDS = ["none", "slight", "mild", "moderate", "marked", "severe", "dead", "", "", "unknown"]


def workbook(table, file):
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"Notes": ["exported on Monday"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Stroke registry"


def coded(table):
    """Text as codes with labels, and a labelled outcome, as a statistics package keeps them."""
    labels = {table.columns[-1]: {code: word for code, word in enumerate(WORDS) if word}}
    for name, column in table.select_dtypes("str").items():
        codes, levels = column.factorize(sort=True)
        table = table.assign(**{name: np.where(codes < 0, np.nan, codes + 1)})
        labels[name] = dict(enumerate(levels, start=1))
    return table, labels


def spss(table, file):
    table, labels = coded(table)
    codes = dict.fromkeys(table.columns, (-9,))
    pyreadstat.write_sav(
        table.fillna(-9),
        file,
        variable_value_labels=labels,
        missing_ranges={k: list(v) for k, v in codes.items()},
    )


def stata(table, file):
    table, labels = coded(table)
    table.to_stata(file, write_index=False, value_labels=labels, version=118)


SAVERS = {
    "german.csv": lambda t, f: t.to_csv(f, sep=";", decimal=",", encoding="cp1252", na_rep="#NV"),
    "unicode.txt": lambda t, f: t.to_csv(f, sep="\t", encoding="utf-16", index=False),
    "book.xlsx": workbook,
    "frame.parquet": lambda t, f: t.convert_dtypes().to_parquet(f),
    "registry.sav": spss,
    "registry.dta": stata,
}


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("cohort", STUDIES)
def test_each_format_gives_the_clean_files_coefficients(cohort, name, data, tmp_path):
    def fitted(file):
        study = workflow.declare_study(tmp_path / file.stem, {"table": str(file), **settings})
        patients = workflow.prepare(study).cohort
        return ONTRAM().fit(patients.predictors, patients.labels).summary()

    settings = STUDIES[cohort]
    source = data / {"soop": "soop/participants.tsv", "ist": "tables/ist.csv"}[cohort]
    table = pd.read_csv(source, sep=None, engine="python", nrows=600)
    table = table[[*settings["predictors"], settings["outcome"]["column"]]]
    table = table.dropna(subset=settings["predictors"])
    table.to_csv(clean := tmp_path / "clean.csv", index=False)
    SAVERS[name](table, tmp_path / name)
    assert_frame_equal(fitted(tmp_path / name), fitted(clean))


@pytest.fixture
def labelled(tmp_path):
    def read(codes, labels, **settings):
        table = pd.DataFrame({"x": np.array(codes, float)})
        pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels={"x": labels})
        return Column.read(read_table(tmp_path / "t.sav"), "x", **settings)

    return read


def test_labels_name_the_levels_in_the_order_of_their_codes(labelled):
    labels = {1: "small", 2: "large", 9: "not asked"}
    for missing in (9, "not asked"):
        size = labelled([2, 1, 9], labels, missing=[missing]).predictor()
        assert size.cat.codes.tolist() == [1, 0, -1]
        assert list(size.cat.categories) == ["small", "large"]
    assert labelled([2, 1], labels, like=[0]).predictor().tolist() == [2, 1]


def test_a_code_labelled_unknown_never_passes_as_a_number(labelled):
    with pytest.raises(InputError, match="should hold numbers, but has 'unknown'"):
        labelled([3, 40, 12, 99], {99: "unknown"}).predictor()


def test_codes_that_are_one_off_their_labels_shift_no_level(labelled):
    assert labelled([1, 3], {1: "0", 2: "1", 3: "2"}, like=[0, 1, 2]).numbers().tolist() == [0, 2]
    with pytest.raises(InputError, match="either number"):
        labelled([1, 2], {1: "0 - well", 2: "1 - ill"}, like=[0, 1, 2])


def test_statas_own_gaps_and_short_floats(tmp_path):
    table = pd.DataFrame({"x": pd.Series([1.0, "a"], dtype=object)})
    pyreadstat.write_dta(table, tmp_path / "a.dta", missing_user_values={"x": ["a"]})
    pd.DataFrame({"x": np.float32([99.9, 5.1])}).to_stata(tmp_path / "b.dta")
    assert read_table(tmp_path / "a.dta")["x"].tolist() == ["1", ""]
    assert read_table(tmp_path / "b.dta")["x"].tolist() == ["99.9", "5.1"]


def test_a_workbook_mixes_true_and_typed_numbers_and_two_sheets_need_a_choice(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "glucose"], ["007", 5.5], [8, "6,1"]):
        book.active.append(row)
    book.copy_worksheet(book.active)
    book.save(file := tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"'Sheet', 'Sheet Copy'.*`sheet`"):
        read_table(file, ["id"])
    table = read_table(file, ["id"], sheet="Sheet")
    assert table["id"].tolist() == ["007", "8"]
    assert Column.read(table, "glucose").numbers().tolist() == [5.5, 6.1]


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_unpacked(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"XFD1048576.*limit"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".sav", ".dta"])
def test_a_file_that_is_not_what_its_suffix_says_is_named(suffix, tmp_path):
    (file := tmp_path / f"wrong{suffix}").write_text("id,age\n1,70\n")
    with pytest.raises(InputError, match=file.name):
        read_table(file)
