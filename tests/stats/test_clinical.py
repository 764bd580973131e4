"""The clinical scores, against cases worked out from their published items."""

import numpy as np
import pytest

from ontram_tf import InputError, astral, dragon, thrive

GLUCOSE = {"glucose": 6, "glucose_unit": "mmol/L"}
# Each gives 0 points, but for ASTRAL's 10 for the age.
BASE = {
    astral: GLUCOSE | {"delay": 1, "delay_unit": "h", "visual_field": 0, "consciousness": 0},
    dragon: GLUCOSE
    | {"treatment_delay": 60, "treatment_delay_unit": "min", "mrs_before": 0}
    | {"hyperdense_artery": 0, "early_infarct_signs": 0},
    thrive: {"hypertension": 0, "diabetes": 0, "atrial_fibrillation": 0},
}


def points(score, **changes):
    return score(**{"age": 50, "nihss": 0} | BASE[score] | changes)


@pytest.mark.parametrize(
    ("score", "item", "values", "expected"),
    [
        (astral, "age", [49, 50, 54.9, 55], [9, 10, 10, 11]),
        (astral, "nihss", [0, 1, 42], [10, 11, 52]),
        (astral, "delay", [3, 3.01, 25], [10, 12, 12]),
        (astral, "glucose", [3.6, 3.7, 7.3, 7.4], [11, 10, 10, 11]),
        (astral, "visual_field", [0, 1, 3], [10, 12, 12]),
        (astral, "consciousness", [0, 1, 3, np.nan], [10, 13, 13, np.nan]),
        (dragon, "age", [64, 65, 79, 80], [0, 1, 1, 2]),
        (dragon, "nihss", [4, 5, 9, 10, 15, 16], [0, 1, 1, 2, 2, 3]),
        (dragon, "treatment_delay", [90, 91], [0, 1]),
        (dragon, "glucose", [8, 8.1], [0, 1]),
        (dragon, "mrs_before", [1, 2], [0, 1]),
        *((dragon, sign, [0, 1], [0, 1]) for sign in ("hyperdense_artery", "early_infarct_signs")),
        (thrive, "age", [59, 60, 79, 80], [0, 1, 1, 2]),
        (thrive, "nihss", [10, 11, 20, 21], [0, 2, 2, 4]),
        *((thrive, disease, [False, True], [0, 1]) for disease in BASE[thrive]),
    ],
)
def test_every_boundary(score, item, values, expected):
    np.testing.assert_array_equal(points(score, **{item: values}), expected)


def test_other_units_give_the_same_points():
    assert list(points(astral, glucose=[66, 67, 131, 132], glucose_unit="mg/dL")) == [
        11,
        10,
        10,
        11,
    ]
    assert list(points(dragon, glucose=[144, 145], glucose_unit="mg/dL")) == [0, 1]
    assert list(points(astral, delay=[180, 181], delay_unit="min")) == [10, 12]


@pytest.mark.parametrize(
    "changes",
    [{"glucose": 120}, {"glucose": [6.1] * 20, "glucose_unit": "mg/dL"}, {"glucose_unit": "g/L"}],
)
def test_glucose_in_the_wrong_unit_is_refused(changes):
    with pytest.raises(InputError, match="glucose"):
        points(astral, **changes)
