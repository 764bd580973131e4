"""What holds for any weights, order, units and orientation, on seeded random cases."""

import itertools
import zipfile

import keras
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ontram_tf import ONTRAM, CumulativeIntercept, InputError, MissForest, OrdinalNLL, load
from ontram_tf.data.channels import Source, assemble
from ontram_tf.data.scans.wanted import Wanted
from ontram_tf.stats.likelihood import probabilities


@pytest.mark.parametrize("seed", range(20))
def test_any_weights_give_ordered_cutpoints_and_probabilities_that_sum_to_one(seed):
    rng = np.random.default_rng(seed)
    n_classes, scale = int(rng.integers(2, 12)), 10 ** rng.uniform(-2, 2.5)
    layer, features = CumulativeIntercept(n_classes), rng.normal(size=(16, 5))
    layer.build(features.shape)
    layer.set_weights([scale * rng.normal(size=weight.shape) for weight in layer.weights])
    h = layer(features).numpy()
    p = probabilities(h)
    assert np.isfinite(h).all() and (np.diff(h) >= 0).all() and (p >= 0).all()
    assert_allclose(p.sum(axis=1), 1)
    loss = float(OrdinalNLL()(p.argmax(axis=1), h))
    assert loss == pytest.approx(-np.log(p.max(1)).mean(), abs=1e-4)


@pytest.mark.parametrize(("model", "seed"), [*(("POLR", s) for s in range(10)), ("SI-LSx", 0)])
def test_row_order_column_order_and_units_change_no_prediction(model, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
    y = np.digitize(x @ rng.normal(size=3) + rng.logistic(size=150), [-1, 0, 1])
    converted = (x + rng.uniform(-50, 50, 3)) * 10 ** rng.uniform(-8, 8, 3)
    x["site"] = converted["site"] = rng.choice(["A", "B", "C"], 150)
    rows, columns = rng.permutation(150), rng.permutation(4)
    plain = ONTRAM(model, random_state=0).fit(x, y).predict_proba(x)
    other = ONTRAM(model, random_state=0).fit(converted.iloc[rows, columns], y[rows])
    assert_allclose(other.predict_proba(converted), plain, atol=1e-6)


def test_none_of_the_48_orientations_changes_a_volume(tmp_path):
    rng = np.random.default_rng(0)
    image = nib.Nifti1Image(rng.random((9, 11, 7), "float32"), np.diag([2, 1.5, 4, 1]))
    volumes = []
    for axes in itertools.permutations(range(3)):
        for flips in itertools.product((1, -1), repeat=3):
            nib.save(image.as_reoriented(np.transpose([axes, flips])), tmp_path / "v.nii")
            source = Source("scan", tmp_path / "v.nii", Wanted())
            volumes.append(assemble([source], (6, 6, 6), (20, 15, 30))[0])
    assert_array_equal(volumes, [volumes[0]] * 48)


def test_loading_runs_no_stored_code(tmp_path):
    x = keras.Input((2,))
    keras.Model(x, keras.layers.Lambda(lambda x: x + 1)(x)).save(tmp_path / "code.keras")
    with pytest.raises(InputError, match="holds code"):
        load(tmp_path / "code.keras")
    np.savez(tmp_path / "code.npz", description=np.array([print], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        MissForest.load(tmp_path / "code.npz")


def test_a_newer_model_or_imputer_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.ontram", "w") as zipped:
        zipped.writestr("model.json", '{"format": 2}')
    np.savez(tmp_path / "new.npz", description='{"format": 2}')
    for read, name in ((load, "new.ontram"), (MissForest.load, "new.npz")):
        with pytest.raises(InputError, match=r"format 2.*Upgrade"):
            read(tmp_path / name)
