import pandas as pd
import pytest

from ontram_tf import InputError
from ontram_tf.data.matching import find_scans, locate, match_ids


def test_ids_that_a_spreadsheet_changed_are_joined():
    assert match_ids(["7", "8.0", "9"], ["007", "8", "10"]) == ({"7": "007", "8.0": "8"}, [])


def test_ambiguous_ids_are_refused(tmp_path):
    for name in ("07", "007"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="line '2' cannot be paired"):
        locate(tmp_path, "{id}", pd.Series({2: "7"}), pd.Index([2]))


def test_a_pattern_finds_ids_and_takes_brackets_literally(tmp_path):
    for name in ("a[1]/1/1_dwi.nii", "a[1]/2/3_dwi.nii", "a[1]/12/12_x.nii"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert list(find_scans(tmp_path, "a[1]/{id}/{id}_*.nii")) == ["1", "12"]


def test_a_wildcard_never_cuts_an_id_short(tmp_path):
    for name in ("P_1_dwi.nii", "P_12_dwi.nii"):
        (tmp_path / name).touch()
    assert set(find_scans(tmp_path, "{id}_*.nii", ["P", "P_1", "P_12"])) == {"P_1", "P_12"}
    with pytest.raises(InputError, match="separator"):
        find_scans(tmp_path, "{id}*.nii")


def test_a_stray_folder_gives_away_no_name(tmp_path):
    for name in ("1_Canary_Bob", "13_Canary_Ann", "14_Canary_Eve"):
        (tmp_path / name).touch()
    paths, strays = locate(tmp_path, "{id}_*", pd.Series({2: "1"}), pd.Index([2]))
    assert (paths, strays) == ({2: [tmp_path / "1_Canary_Bob"]}, ["", ""])
