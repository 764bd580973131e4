import numpy as np
import pytest

from ontram_tf.data.resize import resize


@pytest.mark.parametrize("depth", range(24, 47))
def test_a_constant_stays_constant(depth):
    np.testing.assert_allclose(resize(np.full((5, 9, depth), 7), (8, 4, 30)), 7, rtol=1e-6)


def test_integers_are_interpolated_not_rounded():
    assert resize(np.array([[[0, 1]]]), (1, 1, 3)).ravel().tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("corner", range(5))
def test_a_small_lesion_keeps_its_volume(corner):
    mask = np.zeros((20, 20, 20))
    mask[(slice(corner, corner + 3),) * 3] = 1
    assert resize(mask, (4, 4, 4)).sum() * 5**3 == pytest.approx(27)
