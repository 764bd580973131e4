import numpy as np
from numpy.testing import assert_allclose
from scipy import ndimage

from ontram_tf.nn.augmentation import apply, draw
from ontram_tf.settings import Augmentation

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
        apply(volumes(), draws), volumes()[..., 0], *draws, strict=True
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
