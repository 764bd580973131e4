import numpy as np
import pytest

from ontram_tf.nn.rows import Rows


@pytest.mark.parametrize(("n", "size"), [(33, 32), (65, 32), (5, 2), (2, 32)])
def test_every_patient_trains_once_and_never_alone(n, size):
    rows = Rows(np.zeros((n, 1)), np.zeros(n), np.ones(n), None, np.arange(n))
    batches = [batch.positions for batch in rows.batches(size, np.random.default_rng(0))]
    assert sorted(np.concatenate(batches)) == list(range(n))
    assert min(map(len, batches)) >= 2
