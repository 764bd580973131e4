import time

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import axcodes2ornt, ornt_transform
from numpy.testing import assert_allclose, assert_array_equal
from pydicom.uid import CTImageStorage
from scipy.ndimage import affine_transform, center_of_mass
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from ontram_tf import InputError, OntramWarning, read_scan
from ontram_tf.data.channels import Source
from ontram_tf.data.ct import preprocess_ct, template
from ontram_tf.data.ct.extraction import coarsened
from ontram_tf.data.store import build_store
from ontram_tf.data.synthetic.ct_heads import draw_ct_heads, draw_pose, scanned, stripped
from ontram_tf.data.synthetic.heads import write_dicom
from ontram_tf.report.quality import write_quality_sheet
from ontram_tf.study.image_section import Images

SMALL = (23, 27, 23)
POSE = draw_pose(np.array([0.9, 0.95, 0.88]), np.random.default_rng(0))


@pytest.fixture(scope="module")
def real(data):
    return coarsened(read_scan(data / "dicom/ge-head-ct", "ncct"), 2)


@pytest.fixture(scope="module")
def unturned(real):
    return transform(real)


@pytest.fixture(scope="module")
def heads():
    """With an infarct and an occlusion on the left."""
    return draw_ct_heads(5, True, False, -1, np.random.default_rng(0))


@pytest.fixture(scope="module")
def scans(heads):
    return {name: scanned(head, POSE, 3, np.random.default_rng(0)) for name, head in heads.items()}


@pytest.fixture
def store(tmp_path):
    """Stores each patient's images, one for each channel, as `[images]` with `settings` would."""

    def build(patients, **settings):
        images, sources = Images.parse({"path": "{id}"} | settings, "test"), {}
        for patient, own in patients.items():
            for (name, _, channel), image in zip(images.every_channel, own, strict=True):
                nib.save(image, file := tmp_path / f"{patient} {name}.nii")
                source = Source(name, file, channel.wanted(None, "first"))
                sources.setdefault(patient, []).append(source)
        return build_store(tmp_path / "store", sources, images.grid, images.field_of_view)

    return build


def transform(image):
    return preprocess_ct(image, shape=SMALL).extra["registration"].to_template


def moved(image, change):
    return nib.Nifti1Image(np.asarray(image.dataobj), change @ image.affine)


def test_the_real_head_comes_out_stripped_and_aligned(data):
    start = time.process_time()
    image = preprocess_ct(read_scan(data / "dicom/ge-head-ct", "ncct"))
    assert time.process_time() - start < 30
    volume, expected = image.get_fdata(), template.load()[1] > 0.5
    assert apply_affine(image.affine, [(0, 0, 0), (45, 0, 0)]) == pytest.approx(
        np.array([(-90, -126, -72), (0, -126, -72)])
    )
    brain = volume > 0.02
    assert 2 * (brain & expected).sum() / (brain.sum() + expected.sum()) > 0.93
    assert 0.25 < np.median(volume[brain]) < 0.4 and (volume[brain] > 0.95).mean() < 0.005
    # In the scanner's own coordinates, the left occipital lobe has a dark patch.
    assert volume[33:41, 25:35, 36:40].mean() < volume[::-1][33:41, 25:35, 36:40].mean() - 0.05


@pytest.mark.parametrize(
    "degrees", [(30, 0, 0), (-30, 0, 0), (0, 30, 0), (0, 0, 30), (0, 0, -30), (-17, -17, 17)]
)
def test_known_rotations_of_the_real_head_are_recovered(degrees, real, unturned):
    """The head turns within the scanner's grid, so stripping and registration both start anew."""
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    centre = apply_affine(real.affine, np.divide(real.shape, 2))
    change, grid = from_matvec(turn, -turn @ centre), from_matvec(2.5 * np.eye(3), [-120] * 3)
    to_voxels = np.linalg.inv(change @ real.affine) @ grid
    units = affine_transform(real.dataobj, to_voxels, output_shape=(96,) * 3, order=1, cval=-1000)
    error = transform(nib.Nifti1Image(units, grid)) @ change @ np.linalg.inv(unturned)
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < 2


@pytest.mark.parametrize("kind", ["whole", "stripped", "sheared", "with a body"])
def test_a_known_pose_is_recovered(kind, heads, scans):
    image = scans["ncct"]
    if kind == "sheared":  # as a gantry's tilt leaves a NIfTI file
        shear = from_matvec(np.array([[1, 0, 0], [0, 1, 0.3], [0, 0, 1]]))
        image = moved(
            scanned(heads["ncct"], np.linalg.inv(shear) @ POSE, 3, np.random.default_rng(0)), shear
        )
    elif kind == "stripped":
        image = moved(stripped(heads["ncct"], (61, 73, 61), np.random.default_rng(0)), POSE)
    elif kind == "with a body":
        units = np.pad(image.dataobj, [(0, 0), (0, 0), (100, 0)], constant_values=40)
        units[..., 75:100] = -1000
        units[22:42, 25:45, 75:100] = 40
        image = nib.Nifti1Image(units, image.affine @ from_matvec(np.eye(3), [0, 0, -100]))
    points = apply_affine(template.AFFINE, np.argwhere(template.load()[1] > 0.5))
    errors = np.linalg.norm(apply_affine(transform(image) @ POSE, points) - points, axis=1)
    assert errors.max() < 2


@pytest.mark.parametrize("axes", ["LAS", "PIR"])
def test_left_stays_left(axes, scans):
    turn = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes))
    plain = preprocess_ct(scans["ncct"].as_reoriented(turn)).get_fdata()
    assert (plain[::-1] - plain)[22:30, 54:64, 40:47].mean() > 0.1
    projection = preprocess_ct(scans["cta"].as_reoriented(turn), "cta", shape=(64, 76, 1)).dataobj
    assert projection[12:20, 30:50].max() < 0.4 and projection[::-1][12:20, 30:50].max() == 1


def test_a_flip_of_the_projection_mirrors_it_about_the_midline():
    healthy = draw_ct_heads(10, False, False, 1, rng := np.random.default_rng(0))["cta"]
    image = preprocess_ct(scanned(healthy, POSE, 2, rng), "cta")
    assert image.shape == (182, 218, 1)
    assert apply_affine(image.affine, [(0, 0, 0), (181, 0, 0)])[:, 0] == pytest.approx(
        [-90.5, 90.5]
    )
    assert center_of_mass(image.dataobj > 0.7)[0] == pytest.approx(90.5, abs=0.4)


def test_a_volume_is_the_same_alone_in_a_batch_and_on_any_threads(scans, store):
    # Files that differ only in their air are each converted, and at the same time.
    units, affine = np.asarray(scans["ncct"].dataobj), scans["ncct"].affine
    copies = {
        k: [nib.Nifti1Image(units + k * (units == -1000), affine, dtype="int16")] for k in range(4)
    }
    batch = store(copies, modality="ncct")
    assert len(set(batch.volumes.files)) == 4 and len(set(batch.volumes.digests)) == 1
    threads = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    try:
        for count in (1, 5):
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
            with threadpool_limits(min(count, 2)):
                assert_array_equal(preprocess_ct(scans["ncct"]).dataobj, batch.volumes[0])
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)


def test_a_mask_follows_its_scan_and_a_second_ct_finds_its_own_way(heads, scans, store):
    affine, place = scans["ncct"].affine, np.array([-30, 10, 20])
    world = apply_affine(affine, np.moveaxis(np.indices(scans["ncct"].shape), 0, -1))
    lesion = np.linalg.norm(world - apply_affine(POSE, place), axis=-1) < 12
    cta = moved(scans["cta"], from_matvec(np.eye(3), [20, 0, 0]))
    channels = {"lesion": {"modality": "mask"}, "cta": {"modality": "cta"}}
    patient = [scans["ncct"], nib.Nifti1Image(lesion.astype("uint8"), affine), cta]
    volume = store({"A": patient}, modality="ncct", channels=channels).volumes[0]
    assert apply_affine(template.AFFINE, center_of_mass(volume[..., 1])) == pytest.approx(
        place, abs=1
    )
    assert center_of_mass(volume[..., 2] > 0.05)[0] == pytest.approx(45, abs=0.3)


def test_the_field_of_view_changes_nothing(scans, store, tmp_path):
    patients = {"A": [scans["cta"]], "B": [scans["cta"].slicer[1:]]}
    for field in ("common", "own", (100, 100, 100)):
        stored = store(patients, modality="cta", shape=SMALL, projection=False, field_of_view=field)
        assert stored.volumes.shape == (2, *SMALL)
    assert len(list((tmp_path / "store").glob("*.npy"))) == 2


def test_unregistered_scans_keep_their_grid(heads, scans, store):
    brain = stripped(heads["ncct"], SMALL, np.random.default_rng(0))
    for image in (brain, scans["ncct"]):
        stored = store({"A": [image]}, modality="ncct", registration=False, shape=image.shape)
        assert_allclose(stored.volumes[0], image.get_fdata().clip(0, 100) / 100, atol=1e-5)
    patients = {"A": [stripped(heads["cta"], template.GRID, np.random.default_rng(0))]}
    stored = store(patients | {"B": [scans["cta"]]}, modality="cta", registration=False)
    registered = preprocess_ct(scans["cta"], "cta").dataobj
    assert np.corrcoef(stored.volumes[0].ravel(), registered.ravel())[0, 1] > 0.95
    assert "'B': the scan is not a stripped brain in the template's space" in stored.problems[0]


def test_every_bad_scan_is_named_in_one_pass(real, store):
    units = np.asarray(real.dataobj)
    blanked = np.where(np.arange(real.shape[2]) < 28, -1000, units)
    bad = {
        "top": (real.slicer[:, :, 28:], "misses much of the brain"),
        "base": (real.slicer[:, :, :28], "misses much of the brain"),
        "left": (real.slicer[:64], "misses much of the brain"),
        "padded": (nib.Nifti1Image(blanked, real.affine), "misses much of the brain"),
        "large": (moved(real, np.diag([2, 2, 2, 1])), "could not be registered"),
        "bone": (nib.Nifti1Image(np.sign(units) * 1000, real.affine), "shows no brain"),
        "shifted": (nib.Nifti1Image(units + 1024, real.affine), "not in Hounsfield units"),
    }
    patients = {name: [image] for name, (image, _) in bad.items()} | {"good": [real]}
    stored = store(patients, modality="ncct", shape=SMALL)
    assert list(stored.facts) == ["good"]
    for problem, (name, (_, message)) in zip(stored.problems, bad.items(), strict=True):
        assert problem.startswith(f"Patient {name!r}") and message in problem


@pytest.mark.parametrize("signs", [(-1, -1, 1, 1), (-1, 1, -1, 1), (1, -1, -1, 1)])
def test_a_head_the_wrong_way_round_never_passes_unremarked(signs, real, store):
    stored = store({"A": [moved(real, np.diag(signs))]}, modality="ncct", shape=SMALL)
    assert stored.failures or "doubtful" in stored.facts["A"].doubts[0]


def test_a_missing_extra_is_named(scans, store, monkeypatch):
    monkeypatch.setattr("ontram_tf.data.ct.template.find_spec", lambda _: None)
    (problem,) = store({"A": [scans["ncct"]]}, modality="ncct").problems
    assert "'A'" in problem and "pip install 'ontram-tf[ct]'" in problem


@pytest.mark.parametrize(
    ("modality", "shape", "views"), [("ncct", SMALL, 3), ("cta", (32, 38, 1), 1)]
)
def test_the_quality_sheet_outlines_and_flags(modality, shape, views, scans, store, tmp_path):
    short = scans[modality].slicer[:, :, :40]
    stored = store({"whole": [scans[modality]], "short": [short]}, modality=modality, shape=shape)
    write_quality_sheet(tmp_path / "sheet.html", [modality], stored)
    page = (tmp_path / "sheet.html").read_text()
    assert (page.count("image/png"), page.count("image/jpeg")) == (views, 2 * views)
    assert page.index(">short<") < page.index("was not scanned") < page.index(">whole<")
    with pytest.warns(OntramWarning, match="was not scanned"):
        preprocess_ct(short, modality, shape=shape)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"registration": True}, "`registration` needs"),
        ({"modality": "ncct", "projection": True}, "`projection` needs"),
        ({"modality": "cta", "shape": SMALL}, "ends in 1"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Images.parse({"path": "{id}"} | settings, "test")


def add_ct(folder, number, slices=12, **tags):
    """A series whose highest value is its number."""
    volume = np.indices((8, 8, slices)).sum(axis=0) % 2 * (1024 + number)
    write_dicom(folder := folder / str(number), volume.astype("uint16"), "A")
    plain = {
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "SeriesDescription": "Head",
        "SliceThickness": 5,
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    for file in folder.iterdir():
        header = pydicom.dcmread(file)
        header.SeriesNumber, header.SeriesInstanceUID = number, f"1.2.{number}"
        del header.DiffusionBValue
        header.update(plain | tags)
        if "ImageOrientationPatient" in tags:
            header.ImagePositionPatient = [0, header.InstanceNumber, 0]
        header.save_as(file)


CORONAL = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1]}
AGENT = {"ContrastBolusAgent": "Iohexol"}


@pytest.mark.parametrize(
    ("modality", "better", "worse"),
    [
        ("ncct", {"SliceThickness": 1}, {}),
        ("ncct", {}, {"SliceThickness": 1, "ConvolutionKernel": "H70h"}),
        ("ncct", {}, {"SliceThickness": 1, "ImageType": ["DERIVED", "SECONDARY"]}),
        ("ncct", {}, {"SliceThickness": 1, "slices": 4}),
        ("ncct", {}, {"SliceThickness": 1} | CORONAL),
        ("ncct", {}, {"SliceThickness": 1} | AGENT),
        ("cta", AGENT, {"SliceThickness": 1}),
        ("cta", {"SeriesDescription": "CTA head"}, {"SliceThickness": 1} | AGENT),
        ("cta", AGENT, {"SeriesDescription": "CTA MIP"}),
    ],
)
def test_the_better_series_is_taken(modality, better, worse, tmp_path):
    add_ct(tmp_path, 2, **worse)
    add_ct(tmp_path, 3, **better)
    assert read_scan(tmp_path, modality).get_fdata().max() == 3


@pytest.mark.parametrize(("modality", "tags"), [("ncct", CORONAL), ("cta", {})])
def test_no_axial_series_is_refused_unless_one_is_named(modality, tags, tmp_path):
    add_ct(tmp_path, 2, **tags)
    with pytest.raises(InputError, match=f"no series that could be the axial {modality}.*`series`"):
        read_scan(tmp_path, modality)
    assert read_scan(tmp_path, modality, series=2).get_fdata().max() == 2
