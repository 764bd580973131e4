import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy.ndimage import center_of_mass
from scipy.spatial.transform import Rotation

from ontram_tf import InputError
from ontram_tf.data.channels import Source
from ontram_tf.data.scans.wanted import Wanted
from ontram_tf.data.store import build_store
from ontram_tf.data.synthetic.heads import draw_head, write_dicom


@pytest.fixture
def scans(tmp_path):
    for seed, patient in enumerate("ABC"):
        head = draw_head((12, 12, 6), 20, np.random.default_rng(seed))
        write_dicom(tmp_path / patient, head, patient)
    return {patient: [Source("scan", tmp_path / patient, Wanted())] for patient in "ABC"}


@pytest.fixture
def ball(tmp_path):
    """A scan of a ball at a fixed place in the world, centred on `centre` with any geometry."""

    def source(modality, shape, voxel, degrees=0, centre=(0, 0, 0)):
        edges = Rotation.from_euler("xz", [degrees] * 2, degrees=True).as_matrix() * voxel
        affine = from_matvec(edges, centre - edges @ (np.array(shape) - 1) / 2)
        world = apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
        inside = np.linalg.norm(world - (-14, 6, 3), axis=-1) < 9
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.nii"
        nib.save(nib.Nifti1Image(inside.astype("uint8"), affine), file)
        return Source(modality, file, Wanted(modality=modality))

    return source


def test_dwi_is_standardised_and_only_changed_scans_are_redone(scans, tmp_path):
    before = build_store(tmp_path / "store", scans, (8, 8, 4)).volumes
    assert before.shape == (3, 8, 8, 4)
    assert (before[1].mean(), before[1].std()) == pytest.approx((0, 1), abs=1e-5)
    written = before.files[0].stat().st_mtime_ns
    write_dicom(tmp_path / "B", draw_head((12, 12, 6), 0, np.random.default_rng(1)), "B")
    after = build_store(tmp_path / "store", scans, (8, 8, 4)).volumes
    assert np.equal(before.digests, after.digests).tolist() == [True, False, True]
    assert after.files[0].stat().st_mtime_ns == written


def test_processes_store_what_threads_do(scans, tmp_path, monkeypatch):
    by_threads = build_store(tmp_path / "a", scans, (8, 8, 4))
    monkeypatch.setattr("ontram_tf.data.store._FILES_WORTH_PROCESSES", 0)
    assert build_store(tmp_path / "b", scans, (8, 8, 4)).facts == by_threads.facts


def test_every_failure_is_kept_beside_the_scans_that_work(scans, tmp_path):
    for patient in "AC":
        (tmp_path / patient / "003.dcm").unlink()
    stored = build_store(tmp_path / "store", scans, (8, 8, 4))
    assert (list(stored.failures), list(stored.facts), len(stored.volumes)) == (
        ["A", "C"],
        ["B"],
        1,
    )


def test_a_lesion_keeps_its_size_and_place_in_any_field_of_view(ball, tmp_path):
    scans = {
        "wide": [ball("mask", (80, 80, 60), (1, 1, 1))],
        "narrow": [ball("mask", (100, 50, 20), (0.5, 1, 1.5))],
    }
    stored = build_store(tmp_path / "store", scans, (20, 20, 15))
    assert stored.field_of_view == (80, 80, 60)
    for volume in (stored.volumes[0], stored.volumes[1]):
        assert volume.sum() * 4**3 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)
        assert center_of_mass(volume) == pytest.approx((6, 11, 7.75), abs=0.05)


@pytest.mark.parametrize("degrees", [0, 20, 180])
def test_channels_meet_on_one_grid_by_their_affines(degrees, ball, tmp_path):
    mask = ball("mask", (50, 44, 40), (1, 1, 1), degrees, centre=(-10, 2, 5))
    scans = {"A": [ball("dwi", (40, 40, 30), (2, 2, 2)), mask]}
    volumes = build_store(tmp_path / "store", scans, (20, 20, 15)).volumes
    dwi, lesion = np.moveaxis(volumes[0], -1, 0)
    assert volumes.shape == (1, 20, 20, 15, 2)
    assert center_of_mass(lesion) == pytest.approx(center_of_mass(dwi - dwi.min()), abs=0.1)
    assert lesion.sum() * 4**3 == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)


def test_a_mask_that_lies_off_its_scan_is_named(ball, tmp_path):
    far = ball("dwi", (20, 40, 30), (2, 2, 2), centre=(10, 0, 0))
    stored = build_store(
        tmp_path / "s", {"A": [far, ball("mask", (50,) * 3, (1, 1, 1))]}, (8, 8, 8)
    )
    assert "the mask lies mostly outside" in stored.problems[0]


def test_a_newer_store_is_refused(scans, tmp_path):
    (tmp_path / "store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        build_store(tmp_path, scans, (8, 8, 4))


def test_linked_series_are_followed(scans, tmp_path):
    for patient in scans:
        (tmp_path / "links" / patient).mkdir(parents=True)
        (tmp_path / "links" / patient / "dwi").symlink_to(tmp_path / patient)
    linked = {p: [Source("scan", tmp_path / "links" / p, Wanted())] for p in scans}
    direct = build_store(tmp_path / "a", scans, (8, 8, 4))
    assert build_store(tmp_path / "b", linked, (8, 8, 4)).facts == direct.facts


def test_a_channel_that_repeats_the_first_is_refused(ball, tmp_path):
    dwi = ball("dwi", (40, 40, 30), (2, 2, 2))
    scans = {"A": [dwi, Source("ADC", dwi.path, Wanted(modality="adc"))]}
    assert "the ADC repeats" in build_store(tmp_path / "store", scans, (8, 8, 8)).problems[0]
