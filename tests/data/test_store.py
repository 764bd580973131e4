import numpy as np
import pytest

from ontram_tf import InputError
from ontram_tf.data.store import build_store
from ontram_tf.data.synthetic.heads import draw_head, write_dicom


@pytest.fixture
def scans(tmp_path):
    for seed, patient in enumerate("ABC"):
        write_dicom(
            tmp_path / patient, draw_head((12, 12, 6), 20, np.random.default_rng(seed)), patient
        )
    return {patient: tmp_path / patient for patient in "ABC"}


def test_dwi_is_standardised_and_only_changed_scans_are_redone(scans, tmp_path):
    before = build_store(tmp_path / "store", scans, "dwi", (8, 8, 4))
    assert before.shape == (3, 8, 8, 4)
    assert (before[1].mean(), before[1].std()) == pytest.approx((0, 1), abs=1e-5)
    written = before.files[0].stat().st_mtime_ns
    write_dicom(scans["B"], draw_head((12, 12, 6), 0, np.random.default_rng(1)), "B")
    after = build_store(tmp_path / "store", scans, "dwi", (8, 8, 4))
    assert np.equal(before.digests, after.digests).tolist() == [True, False, True]
    assert after.files[0].stat().st_mtime_ns == written


def test_all_problems_are_listed_at_once(scans, tmp_path):
    for patient in "AC":
        (scans[patient] / "003.dcm").unlink()
    with pytest.raises(InputError, match=r"(?s)2 of 3.*Patient 'A'.*Patient 'C'"):
        build_store(tmp_path / "store", scans, "dwi", (8, 8, 4))
