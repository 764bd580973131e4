import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from ontram_tf import InputError, MissForest


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    z = rng.normal(size=300)
    whole = pd.DataFrame({name: z + rng.normal(0, 0.3, 300) for name in "abc"})
    whole["size"] = np.array(["small", "medium", "large"])[np.digitize(z, [-0.5, 0.5])]
    gaps = whole.mask((rng.random(whole.shape) < 0.15) & (whole.columns != "c"))
    return whole, gaps, MissForest(n_estimators=30, random_state=0).fit(gaps[:200])


def test_new_rows_are_filled_well_and_known_values_stay(case):
    whole, gaps, imputer = case
    filled, whole, gaps = imputer.transform(gaps[200:]), whole[200:], gaps[200:]
    assert_frame_equal(filled.where(gaps.notna()), gaps, check_dtype=False)
    assert (filled["a"] - whole["a"])[gaps["a"].isna()].std() < 0.55  # The mean's error is 1.04.
    assert (filled["size"] == whole["size"])[gaps["size"].isna()].mean() > 0.65


def test_a_row_does_not_depend_on_its_batch_or_on_column_order(case):
    _, gaps, imputer = case
    rows = gaps[gaps.isna().any(axis=1)][:8]
    alone = pd.concat(imputer.transform(rows.iloc[[i], ::-1]) for i in range(8))
    assert_frame_equal(alone, imputer.transform(rows))


def test_a_column_that_was_complete_is_predicted(case):
    whole, _, imputer = case
    assert imputer.transform(whole.assign(c=np.nan))["c"].corr(whole["c"]) > 0.85


def test_saving_keeps_every_forest(case, tmp_path):
    _, gaps, imputer = case
    imputer.save(tmp_path / "imputer.npz")
    assert_frame_equal(
        MissForest.load(tmp_path / "imputer.npz").transform(gaps), imputer.transform(gaps)
    )


def test_an_unseen_category_is_named(case):
    with pytest.raises(InputError, match="'size' has 'huge'"):
        case[2].transform(case[1].assign(size="huge"))


def test_an_array_with_coded_factors_works_as_in_missingpy():
    x = np.array([[0, 1.0], [0, 1.2], [5, 8.0], [5, 9.0]] * 5 + [[np.nan, 8.5]])
    assert MissForest(random_state=0).fit_transform(x, cat_vars=[0])[-1, 0] == 5
