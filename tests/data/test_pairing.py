"""JPGs exported from real scans, with the faults that the thesis met planted in them."""

import numpy as np
import pytest

from ontram_tf import read_scan
from ontram_tf.data.slices import pairing
from ontram_tf.data.slices.stacks import axial_slices, picture_files, read_pictures
from ontram_tf.data.synthetic.pictures import export

SIZE = 96
OTHER_SEQUENCES = {"philips-dwi": {"volume": 0}, "siemens-enhanced": {"modality": "adc"}}


@pytest.fixture(scope="module")
def heads(data):
    """Each scanner's DWI, and another sequence of the same head."""
    return {
        name: [axial_slices(read_scan(data / "dicom" / name, **how), SIZE) for how in ({}, other)]
        for name, other in OTHER_SEQUENCES.items()
    }


@pytest.fixture
def as_jpg(tmp_path_factory):
    def through_files(slices, gains=1):
        folder = tmp_path_factory.mktemp("jpg")
        export(slices, folder, np.full(len(slices), np.percentile(slices, 99.5)) / gains)
        return read_pictures(picture_files(folder), SIZE)

    return through_files


@pytest.mark.parametrize("name", OTHER_SEQUENCES)
@pytest.mark.parametrize(
    ("order", "flags"),
    [
        (lambda n: n, []),
        (lambda n: n[::-1], [pairing.REVERSED]),
        (lambda n: np.delete(n, [0, 11, 12]), [pairing.MISSING]),
        (lambda n: np.delete(n, 20)[::-1], [pairing.REVERSED, pairing.MISSING]),
        (lambda n: np.array(sorted(n, key=str)), [pairing.SHUFFLED]),
    ],
)
def test_each_picture_finds_its_slice_in_any_order(order, flags, name, heads, as_jpg):
    dwi, other = heads[name]
    shown = order(np.arange(len(dwi)))
    found = pairing.pair(as_jpg(dwi[shown]), dwi, [other])
    assert found.flags == flags
    assert found.is_paired.all() and np.array_equal(found.nearest, shown)


@pytest.mark.parametrize("name", OTHER_SEQUENCES)
def test_a_wrong_stack_is_named_and_gives_no_label(name, heads, as_jpg):
    dwi, other = heads[name]
    (stranger,) = (own[0] for each, own in heads.items() if each != name)
    for slices, beside, flag in [
        (stranger, [other], pairing.OTHER_PATIENT),
        (other, [other], pairing.OTHER_SEQUENCE),
        (other, [], pairing.OTHER_SEQUENCE),
    ]:
        found = pairing.pair(as_jpg(slices), dwi, beside)
        assert found.flags == [flag] and not found.is_paired.any()


@pytest.mark.parametrize("name", OTHER_SEQUENCES)
def test_a_brighter_slice_and_a_mirrored_stack_are_flagged(name, heads, as_jpg):
    dwi = heads[name][0]
    gains = np.where(np.arange(len(dwi)) == 15, 1.3, 1)
    assert pairing.pair(as_jpg(dwi, gains), dwi).flags == [pairing.JUMPS]
    assert pairing.pair(as_jpg(dwi[:, :, ::-1]), dwi).flags == [pairing.TURNED]


def test_a_picture_whose_slice_is_absent_takes_no_neighbours(heads, as_jpg):
    dwi = heads["siemens-enhanced"][0]
    found = pairing.pair(as_jpg(np.delete(dwi, [9, 11], axis=0)), np.delete(dwi, 10, axis=0))
    assert np.flatnonzero(~found.is_paired).tolist() == [9]
