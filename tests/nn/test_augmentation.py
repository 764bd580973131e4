from typing import get_args

import numpy as np
from numpy.testing import assert_allclose
from scipy import ndimage

from ontram_tf.nn.augmentation import apply, draw
from ontram_tf.settings import AUGMENTATIONS, Augmentation
from ontram_tf.settings.augmentation import AugmentationName

GRID = (12, 10, 7)
STILL = {"zoom": (1, 1), "rotation": (0, 0, 0), "shift": (0, 0, 0), "flip": False, "blur": 0}


def volumes(n=16):
    return np.random.default_rng(0).normal(size=(n, *GRID, 1)).astype("float32")


def drawn(n=16, **ranges):
    return draw(Augmentation(**ranges), n, GRID, np.random.default_rng(1))


def test_without_ranges_nothing_changes():
    assert_allclose(apply(volumes(), drawn(**STILL)), volumes(), atol=1e-5)


def test_a_flip_mirrors_left_and_right_in_some_volumes():
    draws = drawn(**STILL | {"flip": True})
    flipped = draws.matrix[:, 0, 0] < 0
    expected = np.where(flipped[:, None, None, None, None], volumes()[:, ::-1], volumes())
    assert 0 < flipped.sum() < 16
    assert_allclose(apply(volumes(), draws), expected, atol=1e-5)


def test_all_five_together_match_scipy():
    draws, centre = drawn(blur=0.6), (np.array(GRID) - 1) / 2
    for ours, volume, matrix, shift, kernel in zip(
        apply(volumes(), draws), volumes()[..., 0], *draws[:3], strict=True
    ):
        background = volume.min()
        for axis in range(3):
            volume = ndimage.convolve1d(volume, kernel, axis, mode="constant", cval=background)
        offset = centre - matrix @ (centre + shift)
        expected = ndimage.affine_transform(
            volume, matrix, offset, order=1, mode="grid-constant", cval=background
        )
        assert_allclose(ours[..., 0], expected, atol=1e-4)


def test_draws_fill_the_ranges_of_the_thesis():
    draws = draw(Augmentation(), 2000, (128, 128, 30), np.random.default_rng(0))
    zoom = np.abs(np.linalg.det(draws.matrix)) ** (-1 / 3)
    assert_allclose([zoom.min(), zoom.max()], [0.7, 1.4], atol=0.01)
    assert_allclose(np.abs(draws.shift).max(axis=0), [20, 20, 5], rtol=0.01)


def test_every_name_has_its_ranges():
    assert set(get_args(AugmentationName)) == set(AUGMENTATIONS)


def test_a_ct_gets_one_of_four_changes_or_none_with_equal_chances():
    brains = np.maximum(volumes(2000), 0)
    draws = draw(AUGMENTATIONS["ct"], 2000, GRID, np.random.default_rng(0))
    mirrored = np.linalg.det(draws.matrix) < 0
    rotated = (np.abs(draws.matrix) != np.eye(3)).any(axis=(1, 2))
    warped, noisy = (part.reshape(2000, -1).any(axis=1) for part in (draws.warp, draws.noise))
    changes = np.array([mirrored, rotated, warped, noisy])
    assert changes.sum(axis=0).max() == 1
    assert_allclose(changes.mean(axis=1), 0.2, atol=0.03)

    changed, untouched = np.array(apply(brains, draws)), ~changes.any(axis=0)
    assert np.array_equal(changed[untouched], brains[untouched])
    assert np.array_equal(changed[mirrored], brains[mirrored, ::-1])
    assert_allclose(
        (changed - brains)[noisy], (draws.noise[..., None] * (brains > 0))[noisy], atol=1e-6
    )


def test_draws_fill_the_ranges_of_the_ct_paper():
    draws = draw(AUGMENTATIONS["ct"], 2000, GRID, np.random.default_rng(0))
    millimetres = np.abs(draws.warp).max(axis=(0, 2, 3, 4)) * (182, 218, 182) / GRID
    assert_allclose(millimetres, 7.5, rtol=0.01)
    assert np.argwhere(draws.warp.any(axis=(0, 1))).min(axis=0).tolist() == [2, 2, 0]
    units = 100 * draws.noise.reshape(2000, -1)
    assert_allclose([units.mean(1).min(), units.mean(1).max()], [-5, 5], rtol=0.05)
    assert_allclose(units.std(1).max(), 2, rtol=0.1)


def test_an_elastic_deformation_matches_scipy():
    draws, voxels = drawn(4, **STILL, elastic=(0.3, 0.2, 0.1)), np.indices(GRID)
    among_points = 1 + 4 * (voxels + 0.5) / np.reshape(GRID, (3, 1, 1, 1))
    for ours, volume, warp in zip(apply(volumes(4), draws), volumes(4), draws.warp, strict=True):
        moves = [ndimage.map_coordinates(each, among_points, prefilter=False) for each in warp]
        expected = ndimage.map_coordinates(
            volume[..., 0], voxels + moves, order=1, mode="grid-constant", cval=volume.min()
        )
        assert_allclose(ours[..., 0], expected, atol=1e-4)


def test_a_single_slice_stays_in_its_plane():
    draws = draw(AUGMENTATIONS["ct"], 50, (12, 10, 1), np.random.default_rng(0))
    assert_allclose(draws.matrix[:, 2], np.tile([0, 0, 1], (50, 1)), atol=1e-7)
    assert not draws.warp[:, 2].any()
