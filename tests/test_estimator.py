import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from ontram_tf import ONTRAM, FitError, InputError, MissForest, load

QUICK = {"batch_size": 10, "random_state": 0}
VALIDATION = np.arange(60) % 3 == 0


@pytest.fixture
def xy(patients):
    return patients[0][["age", "sex"]], patients[0]["grade"]


def nll(model, x, y, images=None, rows=slice(None)):
    return -np.log(model.predict_proba(x, images=images)[np.arange(len(y)), y][rows]).mean()


def test_works_in_scikit_learn(xy):
    x, y = xy
    x = x.assign(age=x["age"].mask(x.index % 7 == 0))
    pipeline = make_pipeline(MissForest(n_estimators=5, random_state=0), ONTRAM(levels=range(3)))
    scores = cross_val_score(clone(pipeline), x, y, cv=3, scoring="neg_log_loss")
    assert np.all((scores > -1.5) & (scores < -0.5))


def test_columns_are_bound_by_name_and_one_patient_is_enough(xy):
    x, y = xy
    model = ONTRAM().fit(x, y)
    assert_allclose(model.predict_proba(x[["sex", "age"]][3:4]), model.predict_proba(x)[3:4])


def test_text_levels_keep_their_declared_order(xy):
    x, y = xy
    levels = ["good", "fair", "poor"]
    model = ONTRAM(levels=levels).fit(x, y.map(dict(enumerate(levels))))
    assert_allclose(model.predict_proba(x), ONTRAM().fit(x, y).predict_proba(x))
    assert list(model.summary()["term"][:2]) == ["good|fair", "fair|poor"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: ONTRAM().fit(x, y[::-1]), "indexed differently"),
        (lambda x, y: ONTRAM().fit(x, y.to_numpy()[:, None]), "one level per patient"),
        (lambda x, y: ONTRAM().fit(x, y.mask(y == 0)), "outcome is missing"),
        (lambda x, y: ONTRAM(levels=[0, 1]).fit(x, y), "'2'.*not among"),
        (lambda x, y: ONTRAM().fit(x, y.map("g{}".format)), "Give `levels`"),
        (lambda x, y: ONTRAM().fit(x.mask(x == "F"), y), "'sex' has .* missing"),
        (
            lambda x, y: ONTRAM().fit(x, y).predict(x.assign(sex="X")),
            "'sex' has the categories 'X'",
        ),
        (lambda x, y: ONTRAM().fit(x, y).predict(x[["age"]]), "lacks the predictors 'sex'"),
        (lambda x, y: ONTRAM("CIB-LS").fit(x, y), "Did you mean 'CIb-LSx'"),
        (lambda x, y: ONTRAM("CIb").fit(None, y), "needs `images`"),
        (lambda x, y: ONTRAM(epochs=0).fit(x, y), "epochs"),
    ],
)
def test_bad_input_is_named(call, message, xy):
    with pytest.raises(InputError, match=message):
        call(*xy)


def test_adam_in_stages_approaches_the_exact_fit(xy):
    stages = [
        {"epochs": 20, "learning_rate": 0.05, "batch_size": 16},
        {"epochs": 300, "learning_rate": 0.05},
    ]
    model = ONTRAM("SI-LSx", stages=stages, random_state=0).fit(*xy)
    assert len(model.history_) == 320
    assert_allclose(model.summary()["estimate"], ONTRAM().fit(*xy).summary()["estimate"], atol=1e-3)


def test_images_are_learnt_and_the_best_epoch_is_kept(xy, patients):
    (x, y), masks = xy, patients[1]
    settings = {"epochs": 40, "patience": 8, "learning_rate": 0.002, **QUICK}
    data = {"images": masks, "validation": VALIDATION}
    image_only = ONTRAM("CIb", **settings).fit(None, y, **data)
    both = ONTRAM("CIb-LSx", **settings).fit(x, y, warm_start=image_only, **data)
    table_only = ONTRAM().fit(x, y, validation=VALIDATION)

    kept, history = image_only.members_.iloc[0], image_only.history_
    assert nll(image_only, None, y, masks, VALIDATION) == pytest.approx(
        history["val_loss"].min(), rel=1e-4
    )
    assert len(history) == min(40, kept["best_epoch"] + 8)
    assert kept["val_loss"] < 0.9
    assert nll(both, x, y, masks, VALIDATION) < nll(table_only, x, y, rows=VALIDATION) - 0.1


def test_the_warm_start_is_never_worse_than_the_table(xy):
    x, y = xy
    x = x.assign(age=x["age"] + 1000 + 10 * y)  # Far from centred, which broke the thesis's start.
    useless = np.random.default_rng(0).random((60, 8, 8, 4))
    model = ONTRAM("CIb-LSx", epochs=1, start_noise=0, **QUICK)
    model.fit(x, y, images=useless, validation=VALIDATION)
    table_only = ONTRAM().fit(x, y, validation=VALIDATION)
    assert model.members_["val_loss"][0] <= nll(table_only, x, y, rows=VALIDATION) + 1e-5


def test_a_seed_decides_everything_and_members_differ(xy, patients):
    def fitted():
        model = ONTRAM("CIb", members=2, epochs=2, **QUICK)
        return model.fit(None, xy[1], images=patients[1], validation=VALIDATION)

    first, second = fitted(), fitted()
    assert_array_equal(*(m.predict_proba(None, images=patients[1]) for m in (first, second)))
    assert first.history_["loss"].nunique() == 4


def test_a_member_that_diverges_is_named(xy, patients):
    model = ONTRAM("CIb", members=2, epochs=5, learning_rate=1e6, **QUICK)
    with pytest.raises(FitError, match=r"Member 1: .*diverged"):
        model.fit(None, xy[1], images=patients[1], validation=VALIDATION)


def test_a_saved_ensemble_loads_in_a_new_process_on_other_kernels(xy, patients, python, tmp_path):
    (x, y), masks = xy, patients[1]
    model = ONTRAM("CIb-LSx", members=2, epochs=1, **QUICK)
    model.fit(x, y, images=masks, validation=VALIDATION).save(tmp_path / "model.ontram")
    np.save(tmp_path / "masks.npy", masks)
    x.to_csv(tmp_path / "x.csv")
    script = """
import os, numpy as np, pandas as pd, ontram_tf
os.environ["ONTRAM_KERNELS"] = "plain"
model = ontram_tf.load("model.ontram")
np.save("p.npy", model.predict_proba(pd.read_csv("x.csv"), images=np.load("masks.npy")))
"""
    python("-c", script, cwd=tmp_path)
    assert_allclose(np.load(tmp_path / "p.npy"), model.predict_proba(x, images=masks), atol=1e-5)
    assert model.summary()["ci_low"].isna().all()


def test_a_saved_table_model_is_whole_and_a_newer_format_is_refused(xy, tmp_path):
    model, path = ONTRAM().fit(*xy), tmp_path / "model.ontram"
    model.save(path)
    pd.testing.assert_frame_equal(load(path).summary(), model.summary())
    with zipfile.ZipFile(path, "w") as zipped:
        zipped.writestr("model.json", json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        load(path)
