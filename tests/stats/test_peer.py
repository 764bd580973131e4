import numpy as np
import pytest

from ontram_tf import ONTRAM
from ontram_tf.inputs import encode_outcome
from ontram_tf.stats.links import LINKS
from ontram_tf.stats.outcomes import Outcomes
from ontram_tf.stats.peer import statsmodels_estimates

NAMES = [name + kind for name in ("soop", "ist", "mr_clean") for kind in ("", "_binary")]


@pytest.mark.parametrize(
    ("name", "link"), [*((name, "logit") for name in NAMES), *(("housing", k) for k in LINKS)]
)
def test_keras_from_a_random_start_reaches_statsmodels(name, link, datasets):
    x, y, levels, weights = datasets[name]
    model = ONTRAM("SI-LSx", levels=levels, link=link, random_state=0).fit(
        x, y, sample_weight=weights
    )
    ours = model.summary().set_index("term")["estimate"]
    weights = np.ones(len(y)) if weights is None else weights.to_numpy()
    outcomes = Outcomes(encode_outcome(y, levels, None)[1], weights, len(levels))
    theirs = statsmodels_estimates(x, model.design_, outcomes, levels, link)
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)
    loss = model.history_["loss"]
    assert loss.iloc[0] > loss.iloc[-1] + 0.001  # It had a way to go.
