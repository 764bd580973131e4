import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ontram_tf import ONTRAM, InputError
from ontram_tf.data.channels import Source, assemble
from ontram_tf.data.registry import PREDICTORS
from ontram_tf.data.scans.wanted import Wanted
from ontram_tf.data.synthetic import write_cohort
from ontram_tf.data.synthetic.ct import write_ct_cohort
from ontram_tf.data.synthetic.ct_patients import EFFECTS, draw_ct_patients
from ontram_tf.data.synthetic.patients import draw_patients, planted_effects


@pytest.mark.parametrize(
    ("outcome", "levels", "hidden"),
    [("mrs", range(7), ["lesion_radius"]), ("event", ["TIA", "Stroke"], [])],
)
def test_outcomes_follow_the_planted_effects(outcome, levels, hidden):
    table = draw_patients(20_000, np.random.default_rng(0))
    fit = ONTRAM(levels=levels).fit(table[[*PREDICTORS, *hidden]], table[outcome])
    both = fit.summary().merge(planted_effects(), on="term")
    assert len(both) == 12 + len(hidden)
    assert ((both["estimate"] - both[outcome]).abs() < 3.5 * both["std_error"]).all()


def test_a_real_table_is_never_overwritten(tmp_path):
    (tmp_path / "patients.csv").write_text("precious")
    with pytest.raises(InputError, match="another cohort"):
        write_cohort(tmp_path, 5, (8, 8, 4))
    assert (tmp_path / "patients.csv").read_text() == "precious"


def test_ct_outcomes_follow_the_planted_effects():
    table = draw_ct_patients(10_000, np.random.default_rng(0))
    fit = ONTRAM(levels=range(7)).fit(table[list(EFFECTS)], table["mrs"])
    found = fit.summary().set_index("term").loc[list(EFFECTS)]
    assert ((found["estimate"] - pd.Series(EFFECTS)).abs() < 3.5 * found["std_error"]).all()
    assert (table["mrs"] > 2).mean() == pytest.approx(0.35, abs=0.03)


@pytest.mark.parametrize("registered", [False, True])
def test_ct_scans_show_what_the_table_says(registered, tmp_path):
    write_ct_cohort(tmp_path, 4, seed=1, registered=registered, shape=(46, 54, 46))
    table = pd.read_csv(tmp_path / "patients.csv", index_col="id")
    assert table["occlusion"].nunique() == 2
    missing = {}
    for modality, shape in {"ncct": (23, 27, 23), "cta": (64, 76, 1)}.items():
        wanted = Wanted(modality=modality, registered=not registered, projected=modality == "cta")
        files = (tmp_path / "scans" / patient / f"{modality}.nii.gz" for patient in table.index)
        volumes = np.array([assemble([Source("scan", f, wanted)], shape, None)[0] for f in files])
        missing[modality] = (volumes[:, ::-1] - volumes)[:, : shape[0] // 2].sum(axis=(1, 2, 3))
    is_occluded = table["occlusion"] == 1
    assert_array_equal(np.abs(missing["cta"]) > 30, is_occluded)
    assert (missing["cta"] * missing["ncct"] > 0)[is_occluded & (table["aspects"] < 9)].all()
    assert np.corrcoef(np.abs(missing["ncct"]), table["aspects"])[0, 1] < -0.9
