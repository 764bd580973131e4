"""Restricted cubic splines, with the knots and the scaling of Harrell's `rcs` in R."""

from collections.abc import Sequence

import numpy as np

from ontram_tf.errors import InputError

_OUTER_QUANTILE = {3: 0.1, 7: 0.025}


def place(
    name: str, values: np.ndarray, weights: np.ndarray, wanted: int | Sequence[float]
) -> list[float]:
    """The knots: as given, or as many as wanted at evenly spaced quantiles."""
    if isinstance(wanted, int):
        outer = _OUTER_QUANTILE.get(wanted, 0.05)
        each_patient = values.repeat(np.ceil(weights).astype(int))
        wanted = np.quantile(each_patient, np.linspace(outer, 1 - outer, wanted)).tolist()
    if len(knots := np.unique(wanted)) < 3:
        raise InputError(
            f"The spline of {name!r} needs three different knots. Give them as a list."
        )
    return knots.tolist()


def basis(values: np.ndarray, knots: Sequence[float]) -> np.ndarray:
    """(knots - 1, n): the values, and then cubics that are straight beyond the outer knots."""
    t = np.array(knots)[:, None]
    cubes = np.maximum(values - t, 0) ** 3
    share = (t[-1] - t[:-2]) / (t[-1] - t[-2])
    curved = cubes[:-2] - share * cubes[-2] + (share - 1) * cubes[-1]
    return np.vstack([values, curved / (t[-1] - t[0]) ** 2])
