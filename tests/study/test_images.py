"""Lesion volume, further sources, biomarkers and explanations."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from ontram_tf import ONTRAM, InputError, load, workflow
from ontram_tf.data.resize import resize, standardise
from ontram_tf.data.synthetic.heads import draw_head

COMPACT = {"network": "compact", "epochs": 10}


@pytest.mark.parametrize("name", ["SI", "SI-CSx", "SI-CSb", "SI-LSx-CSb", "SI-CSx-CSb", "CIb-CSx"])
def test_each_composed_model_learns_what_its_terms_can(name, tmp_path):
    rng = np.random.default_rng(0)
    size, x = rng.normal(size=300), pd.DataFrame({"x": rng.normal(size=300)})
    y = np.digitize(2 * size + 2 * (x["x"] ** 2 - 1) + rng.logistic(size=300), [-1.5, 1.5])
    images = np.clip(0.5 + 0.15 * size, 0, 1)[:, None, None, None] * np.ones((4, 4, 2))
    model = ONTRAM(name, network="compact", random_state=0).fit(x, y, images=images)
    model.save(tmp_path / "model")
    p = load(tmp_path / "model").predict_proba(x, images=images)
    gain = np.log(p[np.arange(300), y] / (np.bincount(y) / 300)[y]).mean()
    terms = ("CSx" in name) + name.count("b")
    assert 0.1 * terms - 1e-9 < gain < 0.35 * terms + 1e-9


def test_masks_bring_the_rival_and_a_patient_is_explained(make_study, patients):
    table, masks = patients
    settings = {"models": ["POLR", "SI-LSx-CSb"], "members": 2, "ensemble": "transformation"}
    study = make_study(table, masks, training=COMPACT, **settings)
    folder = workflow.run(study).report.parent
    assert "Against POLR+volume" in (folder / "report.html").read_text()
    x = table[["age", "sex"]].assign(volume=np.cbrt(masks.sum(axis=(1, 2, 3)) / 1000))
    rival = pd.read_csv(folder / "coefficients.csv").query("model == 'POLR+volume'")
    assert_allclose(rival["estimate"], ONTRAM().fit(x, table["grade"]).summary()["estimate"], 1e-5)

    own = workflow.explain(folder, "p7").file.parent
    tested = pd.read_csv(folder / "predictions.csv").query("id == 'P7' and model == 'SI-LSx-CSb'")
    assert_allclose(
        pd.read_csv(own / "probabilities.csv")["p"], tested.filter(like="p_").iloc[0], 1e-5
    )
    parts = pd.read_csv(own / "contributions.csv").set_index("term")["contribution"]
    assert (parts["(image)"] > 0) == (x["volume"][6] > x["volume"].mean())
    assert "is associated with" in (own / "explanation.html").read_text()

    new = {"table": study.with_name("table.csv"), "images": [study.with_name("{id}.nii")]}
    predicted = pd.read_csv(
        workflow.predict(folder, new["table"], folder / "new.csv", images=new["images"]).file
    )
    row = predicted.query("id == 'P7' and model == 'SI-LSx-CSb'").iloc[0]
    alone = pd.read_csv(workflow.explain(folder, "P7", **new).file.with_name("probabilities.csv"))
    assert_allclose(alone["p"], row.filter(like="p_").astype(float), rtol=1e-5)
    assert row["sd_0"] > 0
    with pytest.raises(InputError, match="no patient"):
        workflow.explain(folder, "../x")


@pytest.mark.usefixtures("without_report")
def test_no_biomarker_value_comes_from_a_network_that_saw_the_patient(make_study, patients):
    table, masks = patients
    table = table.assign(large=1 * (masks.sum(axis=(1, 2, 3)) > 30), fold=np.arange(60) % 4 + 1)
    settings = {
        "predictors": ["age", "seen"],
        "folds": "fold",
        "lesion_volume": False,
        "biomarker": {"seen": {"column": "large", "images": "other", **COMPACT}},
    }

    def run(table, name):
        study = make_study(table, masks, name, **settings)
        other = '\n[images.other]\npath = "{id}.nii"\nmodality = "mask"\nshape = [4, 4, 2]\n'
        study.write_text(study.read_text() + other)
        folder = workflow.run(study).report.parent
        (model,) = map(load, folder.glob("models/POLR_fold-1_*.ontram"))
        return folder, pd.read_csv(folder / "analysis_table.csv")["seen"], model.table_fit_.theta

    folder, values, theta = run(table, "before")
    assert pd.read_csv(folder / "biomarkers.csv").set_index("metric")["value"]["auc"] > 0.9
    tested = table["fold"] == 1
    _, others, after = run(table.assign(large=table["large"] ^ (1 * tested)), "after")
    assert np.array_equal(theta, after) and values[tested].equals(others[tested])
    assert not np.allclose(values[~tested], others[~tested])

    table.drop(columns="large").to_csv(new := folder / "new.csv")
    shutil.rmtree(folder.with_name("volumes"))
    scans = [folder.with_name("{id}.nii")]
    assert (
        len(pd.read_csv(workflow.predict(folder, new, folder / "p.csv", images=scans).file)) == 60
    )


def test_saliency_finds_the_planted_lesion_and_loses_it_with_random_weights():
    rng, grid = np.random.default_rng(0), (16, 16, 12)
    radii = rng.uniform(10, 30, 200) * (np.arange(200) % 3 > 0)
    volumes = np.stack([standardise(resize(draw_head(grid, r, rng), grid)) for r in radii])[
        ..., None
    ]
    y = np.digitize(0.2 * radii + rng.logistic(size=200), [2, 4])
    model = ONTRAM("SI-CSb", network="compact", random_state=0).fit(
        None, y[20:], images=volumes[20:]
    )

    def found(patients):
        """The AUC of the saliency for lesion against healthy brain."""
        for volume in volumes[patients]:
            healthy = np.median(volume[volume > 0])
            saliency = model.ensemble_.saliency(volume, volumes.mean(axis=0))[volume > 0]
            yield roc_auc_score(volume[volume > 0] > 2 * healthy, saliency)

    pair = np.stack([volumes[1], volumes.mean(axis=0)])
    own, of_mean = -model.ensemble_.transform(np.empty((2, 0)), pair)[0].mean(axis=1)
    assert model.ensemble_.saliency(*pair).sum() == pytest.approx(own - of_mean, abs=0.05)
    healthy = -model.ensemble_.transform(np.empty((67, 0)), volumes[::3])[0].mean(axis=1)
    assert np.mean(healthy < model.mean_image_term_) > 0.9

    large = np.flatnonzero(radii[:20] > 18)
    trained, randomised = np.mean(list(found(large))), []
    for _ in range(8):
        for weight in model.networks_[0].trainable_weights:
            weight.assign(rng.normal(0, np.std(weight.numpy()), weight.shape))
        randomised += found(large[:3])
    print(f"AUC of the saliency: trained {trained:.3f}, randomised {np.mean(randomised):.3f}")
    assert trained > 0.8 and abs(np.mean(randomised) - 0.5) < 0.2
