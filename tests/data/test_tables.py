import numpy as np
import pytest

from ontram_tf import InputError
from ontram_tf.data.tables import read_table
from ontram_tf.data.tables.columns import Column

CLEAN = "id,größe,smoker\n007,1.75,yes\n008,,no\n009,1.6,yes\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def column(tmp_path, content, name, **settings):
    (file := tmp_path / "t.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return Column.read(read_table(file, ["id", name]), name, **settings)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
        "Registry export, 2020\n\n" + CLEAN.replace("\n008", "\n,,\n008") + "\n\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace(",,", ",N/A,").replace("yes\n008", "YES\n008"),
        CLEAN.replace("smoker", "Smoker"),
        'id,größe,smoker,note\n007,1.75,yes,"two\nlines, ""quoted"""\n008,?,no,\n009,1.6,yes,\n',
        "sep=;\n" + EUROPEAN,
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content, tmp_path):
    np.testing.assert_equal(
        column(tmp_path, content, "größe").predictor().tolist(), [1.75, np.nan, 1.6]
    )
    smoker = column(tmp_path, content, "smoker").predictor()
    assert smoker.cat.codes.tolist() == [1, 0, 1]
    assert read_table(tmp_path / "t.csv", ["id"])["id"].tolist() == ["007", "008", "009"]


def test_a_few_texts_among_numbers_ask_for_a_recode(tmp_path):
    ages = "id,age\n1,70\n2,89+\n3,55\n"
    with pytest.raises(InputError, match=r"(?s)'age'.*'89\+'.*line 3.*\"89\+\" = 89"):
        column(tmp_path, ages, "age").predictor()
    assert column(tmp_path, ages, "age", recode={"89+": 89}).predictor().tolist() == [70, 89, 55]


def test_a_number_that_is_mostly_not_done_is_no_factor(tmp_path):
    with pytest.raises(InputError, match=r"should hold numbers.*n\.d\."):
        column(tmp_path, "id,nihss\n1,4\n2,7\n3,12\n" + "4,n.d.\n" * 5, "nihss").predictor()


def test_a_missing_code_may_have_the_tables_decimal_mark(tmp_path):
    glucose = column(tmp_path, "id;g\n1;5,5\n2;99,9\n", "g", missing=["99,9"])
    assert glucose.predictor().isna().tolist() == [False, True]


def test_none_is_a_category_and_codes_can_be_factors(tmp_path):
    table = "id,drug,cause\n1,None,2\n2,Aspirin,10\n3,None,1\n"
    assert list(column(tmp_path, table, "drug").predictor().cat.categories) == ["Aspirin", "None"]
    assert list(column(tmp_path, table, "cause").predictor(2).cat.categories) == ["2", "1", "10"]


def test_a_code_for_unknown_is_suspected_until_declared(tmp_path):
    table = "id,age\n1,70\n2,999\n3,25\n4,99\n5,90\n"
    assert column(tmp_path, table, "age").suspected_codes() == ["999"]
    assert column(tmp_path, table, "age", missing=[999]).predictor().isna().sum() == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,age\n1,70\n2,1,5\n", "line '3'"),
        ("id,age,age\n1,2,3\n", "two columns called 'age'"),
        ("id,ages\n1,2\n", "Did you mean 'ages'"),
        ("id,age\n", "no rows"),
        ('id,age,note\n1,70,"woke up\n2,60,\n3,50,\n', "stray quote"),
        ('id\tnote\tage\n1\t"\t70\n2\t"\t60\n', "stray quote"),
        ("id\tage\n1\t12.345\n2\t950\n", "may group thousands"),
        (b"PK\3\4\0\0\xff\xfe\x81\0", "not a text table"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        column(tmp_path, content, "age")


@pytest.mark.parametrize(
    "cells", ["1.234,5\n2;12.000", "1 234,5\n2;12\N{NO-BREAK SPACE}000", "1'234.5\n2;12'000\n3;0.5"]
)
def test_grouped_thousands_are_read_where_they_are_unambiguous(cells, tmp_path):
    assert column(tmp_path, f"id;ml\n1;{cells}\n", "ml").numbers().tolist()[:2] == [1234.5, 12000]


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "t.csv").write_bytes("id,płeć\n1,żeńska\n".encode("cp1250"))
    assert read_table(tmp_path / "t.csv", encoding="windows-1250")["płeć"].tolist() == ["żeńska"]


@pytest.mark.parametrize("template", ["Canary {}", "{}.02.1901", "1901-02-{}"])
def test_no_message_quotes_a_column_of_names_or_dates(template, tmp_path):
    rows = "".join(f"{n},{template.format(n)}\n" for n in range(1, 29))
    private = column(tmp_path, f"id,x\n{rows}", "x")
    for read in (private.predictor, private.numbers, lambda: private.indices([0, 1], "")):
        with pytest.raises(InputError) as refused:
            read()
        assert "Canary" not in str(refused.value) and "1901" not in str(refused.value)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([0, 4, 31, 888, 999], {"888", "999"}),
        ([0, 1, 8, 9], {"8", "9"}),
        ([3.5, 20, 999.9], {"999.9"}),
        ([30, 70, 77, 88, 97, 98, 99], set()),
        (range(10), set()),
    ],
)
def test_one_code_for_unknown_hides_no_other(values, codes, tmp_path):
    rows = "".join(f"1,{value}\n" for value in values)
    assert set(column(tmp_path, f"id,x\n{rows}", "x").suspected_codes()) == codes


def test_one_answer_in_two_codings_is_no_factor_of_four_levels(tmp_path):
    with pytest.raises(InputError, match="mixes words with numbers"):
        column(tmp_path, "id,x\n1,0\n2,1\n" + "3,yes\n4,no\n" * 3, "x").predictor()
    assert column(tmp_path, "id,x\n1,M\n2,male\n3,female\n", "x").abbreviations() == ["M"]


def test_a_lone_sign_in_utf8_is_not_taken_for_windows_text(tmp_path):
    ages = "id,age\n1,≥90\n" + "2,70\n" * 50
    assert column(tmp_path, ages, "age", recode={"≥90": 90}).predictor().max() == 90
