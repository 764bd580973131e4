import shutil

import nibabel as nib
import numpy as np
import pydicom
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform
from numpy.testing import assert_allclose, assert_array_equal

from ontram_tf import InputError, read_scan
from ontram_tf.data.synthetic.heads import write_dicom

VOLUME = np.random.default_rng(0).integers(1, 1000, (10, 12, 8)).astype("uint16")


@pytest.fixture
def scan(tmp_path):
    write_dicom(tmp_path / "scan", VOLUME, "A")
    return tmp_path / "scan"


def nifti(tmp_path, volume, affine=None):
    nib.save(
        nib.Nifti1Image(volume, np.eye(4) if affine is None else affine), tmp_path / "v.nii.gz"
    )
    return tmp_path / "v.nii.gz"


@pytest.mark.parametrize(
    ("folder", "shape"),
    [
        ("philips-dwi", (112, 112, 32)),
        ("siemens-enhanced", (72, 72, 39)),
        ("siemens-mosaic", (48, 82, 82)),
        ("ge-dwi", (256, 256, 2)),
    ],
)
def test_real_scanner_output_gives_one_anonymous_ras_volume(folder, shape, data):
    image = read_scan(data / "dicom" / folder)
    assert image.shape == shape
    assert nib.aff2axcodes(image.affine) == ("R", "A", "S")
    assert b"CANARY" not in image.to_bytes()


def dicoms(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and pydicom.misc.is_dicom(file))
    return [header for header in map(pydicom.dcmread, files) if "PixelData" in header]


def test_philips_gives_the_geometric_mean_of_its_twelve_weighted_volumes(data):
    slices = [d for d in dicoms(data / "dicom/philips-dwi") if d.DiffusionBValue > 500]
    heights = sorted({d.ImagePositionPatient[2] for d in slices})
    middle = [d for d in slices if d.ImagePositionPatient[2] == heights[10]]
    values = np.array([d.pixel_array * d.RescaleSlope + d.RescaleIntercept for d in middle])
    expected = (values.prod(axis=0) ** (1 / 12)).T[::-1, ::-1]
    ours = read_scan(data / "dicom/philips-dwi").get_fdata()[:, :, 10]
    assert len(middle) == 12
    assert_allclose(ours / ours.max(), expected / expected.max(), atol=1e-5)


def test_siemens_gives_its_trace_series(data):
    folder = data / "dicom/siemens-enhanced"
    traces = [d.pixel_array for d in dicoms(folder) if "TRACEW" in d.SeriesDescription]
    darkest = min(traces, key=np.mean)  # Weighting takes signal away.
    assert_allclose(np.sort(read_scan(folder).get_fdata(), None), np.sort(darkest, None))


def test_names_nesting_copies_and_stray_files_change_nothing(scan):
    (scan / "deep/er").mkdir(parents=True)
    for number, file in zip([5, 2, 7, 1, 8, 3, 6, 4], sorted(scan.glob("*.dcm")), strict=True):
        header = pydicom.dcmread(file)
        header.InstanceNumber = 9 - header.InstanceNumber
        header.save_as(scan / f"deep/er/IM{number}")
        file.unlink()
    shutil.copy(scan / "deep/er/IM3", scan / "again")
    (scan / "notes.txt").write_text("exported on Monday")
    assert_array_equal(read_scan(scan).dataobj, VOLUME)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda scan: (scan / "004.dcm").unlink(), "slice"),
        (lambda scan: (f := scan / "008.dcm").write_bytes(f.read_bytes()[:-50]), "cut short"),
        (lambda scan: write_dicom(scan / "other", VOLUME, "B"), "2 patients"),
        (lambda scan: write_dicom(scan, 0 * VOLUME + 5, "A"), "same value"),
        (lambda scan: [file.unlink() for file in scan.iterdir()], "could not be read"),
        (lambda scan: (scan / "008.dcm").write_bytes(b""), "cut short"),
        (lambda scan: (f := scan / "001.dcm").write_bytes(f.read_bytes()[:500]), "cut short"),
    ],
)
def test_a_damaged_export_is_refused(damage, message, scan):
    damage(scan)
    with pytest.raises(InputError, match=message):
        read_scan(scan)


@pytest.mark.parametrize("axes", ["LPS", "PIR", "SAL"])
def test_orientation_changes_no_volume(axes, tmp_path):
    turn = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes))
    stored = nib.Nifti1Image(VOLUME, np.eye(4)).as_reoriented(turn)
    assert_array_equal(read_scan(nifti(tmp_path, stored.dataobj, stored.affine)).dataobj, VOLUME)


def test_left_and_right_are_never_guessed(tmp_path):
    nib.save(nib.Nifti1Image(VOLUME, None), tmp_path / "none.nii")
    with pytest.raises(InputError, match="no orientation"):
        read_scan(tmp_path / "none.nii")


def test_several_volumes_need_b_values_or_a_choice(tmp_path):
    file = nifti(tmp_path, np.stack([9 * VOLUME, VOLUME, 4 * VOLUME], axis=-1))
    with pytest.raises(InputError, match="`volume`"):
        read_scan(file)
    assert_array_equal(read_scan(file, volume=1).dataobj, VOLUME)
    (tmp_path / "v.bval").write_text("0 1000 995")
    assert_allclose(read_scan(file).dataobj, 2 * VOLUME, rtol=1e-6)


@pytest.mark.parametrize("on", [0, 1, 255])
def test_masks_lie_between_zero_and_one(on, tmp_path):
    mask = read_scan(nifti(tmp_path, (VOLUME > 900) * np.uint8(on)), "mask")
    assert_array_equal(mask.dataobj, (VOLUME > 900) & bool(on))


def add_series(folder, volume, number, **tags):
    """A further series of patient A, with `tags` changed."""
    write_dicom(folder := folder / f"series {number} ü", volume, "A")
    for file in folder.iterdir():
        header = pydicom.dcmread(file)
        header.SeriesNumber, header.SeriesInstanceUID = number, f"1.2.{number}"
        header.update(tags)
        header.save_as(file)


def test_two_good_candidates_are_listed_and_chosen_by_description_or_number(scan):
    add_series(scan, VOLUME + 1, 2, SeriesDescription="Repeat DWI")
    add_series(scan, VOLUME + 2, 3, SeriesDescription="Repeat DWI ADC")
    with pytest.raises(
        InputError, match=r"2 series.*'1: Synthetic DWI', '2: Repeat DWI'.*`series`"
    ):
        read_scan(scan)
    for series in (2, "repeat", ["absent", "REPEAT DWI"]):
        assert_array_equal(read_scan(scan, series=series).dataobj, VOLUME + 1)
    assert_array_equal(read_scan(scan, "adc").dataobj, VOLUME + 2)


def test_the_first_visit_that_has_a_dwi_is_taken(scan):
    earlier = {"StudyDate": "19991231", "StudyInstanceUID": "1.3", "SeriesDescription": "Scout"}
    add_series(scan, VOLUME + 1, 2, StudyDate="20000301", StudyInstanceUID="1.4")
    add_series(scan, VOLUME + 2, 3, **earlier)
    assert_array_equal(read_scan(scan).dataobj, VOLUME)
    assert_array_equal(read_scan(scan, visit="last").dataobj, VOLUME + 1)


def test_visits_without_dates_are_never_guessed(scan):
    lesser = {"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION"]}
    add_series(scan, VOLUME + 1, 2, StudyDate="", StudyInstanceUID="1.4", **lesser)
    with pytest.raises(InputError, match="2 series"):
        read_scan(scan)


def test_the_tilted_ct_comes_out_even_untilted_and_in_hounsfield_units(data):
    image = read_scan(data / "dicom/ge-head-ct", "ncct")
    edges, units = image.affine[:3, :3], image.get_fdata()
    assert_allclose(edges.T @ edges, np.diag(image.header.get_zooms()) ** 2, atol=1e-3)
    # Its slices span 152 mm of table travel, at a tilt of 18.5 degrees.
    height = (image.shape[2] - 1) * image.header.get_zooms()[2]
    assert height == pytest.approx(151.94 * np.cos(np.radians(18.5)), abs=1)
    assert units.min() == -1024 and 20 < np.median(units[200:312, 250:350, 25:40]) < 45


def test_a_ct_that_lacks_slices_is_not_smoothed_over(data, tmp_path):
    headers = sorted(dicoms(data / "dicom/ge-head-ct"), key=lambda h: h.ImagePositionPatient[2])
    for number, header in enumerate(headers[:20] + headers[21:22] + headers[23:]):
        header.save_as(tmp_path / f"{number}.dcm")
    with pytest.raises(InputError, match="lacks a slice"):
        read_scan(tmp_path, "ncct")


def test_every_transfer_syntax_decodes_to_the_same_image(data):
    folder = data / "dicom/transfer-syntaxes"
    volumes = [read_scan(folder, "mri", series=n).get_fdata().ravel() for n in range(1, 10)]
    assert np.corrcoef(volumes).min() > 0.99


def test_a_huge_scan_is_refused_by_its_header(tmp_path):
    header = nib.Nifti1Image(VOLUME, np.eye(4)).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(InputError, match="more voxels than the limit"):
        read_scan(tmp_path / "huge.nii")


@pytest.mark.parametrize(
    ("tags", "wanted"),
    [
        ({"DiffusionBValue": 0}, {}),
        ({"SeriesDescription": "DWI b=0", "DiffusionBValue": None}, {}),
        ({"SeriesDescription": "DWI_ADC"}, {"series": "DWI"}),
        ({}, {"modality": "mask"}),
        ({"Modality": "CT", "ContrastBolusAgent": "Iohexol"}, {"modality": "ncct"}),
    ],
)
def test_a_series_of_another_kind_is_never_taken_for_want_of_a_better(tags, wanted, tmp_path):
    add_series(tmp_path, VOLUME, 2, **tags)
    with pytest.raises(InputError, match="has no series"):
        read_scan(tmp_path, **wanted)
