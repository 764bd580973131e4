"""The clinical scores ASTRAL (Ntaios 2012), DRAGON (Strbian 2012) and THRIVE (Flint 2010).

Arguments are numbers or arrays, and NaN gives NaN. A sign counts where it is above 0. Ages are in
years, and glucose and times come with their unit.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ontram_tf.errors import InputError, suggestion

GlucoseUnit = Literal["mg/dL", "mmol/L"]
TimeUnit = Literal["h", "min"]
# The published risk of an mRS above 2 is expit(0.178 * (points - 30)).
ASTRAL_COEFFICIENTS = {"0|1": 0.178 * 30, "ASTRAL": 0.178}
_PER_MMOL = {"mmol/L": 1, "mg/dL": 18.016}
_MINUTES = {"h": 60, "min": 1}
_PLAUSIBLE_MMOL = (1, 56)
# The ranges of the two units overlap, but no stroke cohort's median lies outside this one.
_PLAUSIBLE_MEDIAN_MMOL = (2, 34)


def astral(
    *,
    age: ArrayLike,
    nihss: ArrayLike,
    delay: ArrayLike,
    delay_unit: TimeUnit,
    glucose: ArrayLike,
    glucose_unit: GlucoseUnit,
    visual_field: ArrayLike,
    consciousness: ArrayLike,
) -> np.ndarray:
    """`delay` runs from onset to admission."""
    sugar = _mmol(glucose, glucose_unit)
    return (
        _age(age) // 5
        + _nihss(nihss)
        + 2 * _above(_minutes("delay", delay, delay_unit), 180)
        + 2 * _sign("visual_field", visual_field)
        + 3 * _sign("consciousness", consciousness)
        + _above(sugar, 7.3)
        + _above(-sugar, -3.7)
    )


def dragon(
    *,
    age: ArrayLike,
    nihss: ArrayLike,
    treatment_delay: ArrayLike,
    treatment_delay_unit: TimeUnit,
    glucose: ArrayLike,
    glucose_unit: GlucoseUnit,
    hyperdense_artery: ArrayLike,
    early_infarct_signs: ArrayLike,
    mrs_before: ArrayLike,
) -> np.ndarray:
    """0 to 10. It was derived on patients who got thrombolysis."""
    return (
        _band(_age(age), 65, 80)
        + _band(_nihss(nihss), 5, 10, 16)
        + _above(_minutes("treatment_delay", treatment_delay, treatment_delay_unit), 90)
        + _above(_mmol(glucose, glucose_unit), 8)
        + _sign("hyperdense_artery", hyperdense_artery)
        + _sign("early_infarct_signs", early_infarct_signs)
        + _above(_within("mrs_before", mrs_before, 0, 5), 1)
    )


def thrive(
    *,
    age: ArrayLike,
    nihss: ArrayLike,
    hypertension: ArrayLike,
    diabetes: ArrayLike,
    atrial_fibrillation: ArrayLike,
) -> np.ndarray:
    """0 to 9."""
    return (
        _band(_age(age), 60, 80)
        + 2 * _band(_nihss(nihss), 11, 21)
        + _sign("hypertension", hypertension)
        + _sign("diabetes", diabetes)
        + _sign("atrial_fibrillation", atrial_fibrillation)
    )


SCORES: dict[str, Callable[..., np.ndarray]] = {
    "ASTRAL": astral,
    "DRAGON": dragon,
    "THRIVE": thrive,
}


def _above(values: np.ndarray, limit: float) -> np.ndarray:
    return np.heaviside(values - limit, 0)


def _band(values: np.ndarray, *starts: float) -> np.ndarray:
    return np.sum([np.heaviside(values - start, 1) for start in starts], axis=0)


def _within(name: str, given: ArrayLike, low: float, high: float, unit: str = "") -> np.ndarray:
    values = np.asarray(given, float)
    if count := np.count_nonzero((values < low) | (values > high)):
        raise InputError(
            f"`{name}` must lie between {low:.4g} and {high:.4g}{unit and ' '}{unit}, and does not "
            f"in {count} of {values.size} patients. Check its unit and its codes."
        )
    return values


def _age(age: ArrayLike) -> np.ndarray:
    return _within("age", age, 0, 120, "years")


def _nihss(nihss: ArrayLike) -> np.ndarray:
    return np.round(_within("nihss", nihss, 0, 42))  # An imputed value need not be whole.


def _sign(name: str, values: ArrayLike) -> np.ndarray:
    return _above(_within(name, values, 0, 3), 0.5)


def _factor(name: str, unit: str, factors: dict[str, float] | dict[str, int]) -> float:
    if unit not in factors:
        raise InputError(f"`{name}_unit` is {unit!r}. {suggestion(str(unit), factors)}")
    return factors[unit]


def _minutes(name: str, values: ArrayLike, unit: str) -> np.ndarray:
    per_unit = _factor(name, unit, _MINUTES)
    return _within(name, values, 0, 7 * 24 * 60 / per_unit, unit) * per_unit


def _mmol(glucose: ArrayLike, unit: str) -> np.ndarray:
    per_mmol, values = _factor("glucose", unit, _PER_MMOL), np.asarray(glucose, float)
    low, high = np.multiply(_PLAUSIBLE_MEDIAN_MMOL, per_mmol)
    if np.isfinite(values).sum() > 10 and not low <= (median := np.nanmedian(values)) <= high:
        raise InputError(f"`glucose` has a median of {median:g}, so it is not in {unit}.")
    low, high = np.multiply(_PLAUSIBLE_MMOL, per_mmol)
    return _within("glucose", values, low, high, unit) / per_mmol
