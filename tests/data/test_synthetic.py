import numpy as np
import pytest

from ontram_tf import ONTRAM, InputError
from ontram_tf.data.registry import PREDICTORS
from ontram_tf.data.synthetic import write_cohort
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
