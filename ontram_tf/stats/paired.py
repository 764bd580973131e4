"""Paired t-tests of two models' scores over the folds."""

import numpy as np
from scipy.special import stdtr


def fold_test(differences: np.ndarray) -> dict[str, float]:
    """The plain p-value, and that of Nadeau and Bengio (2003) for overlapping training sets.

    Of F folds, one tests and F - 2 train.
    """
    folds, known = len(differences), differences[np.isfinite(differences)]
    if len(known) < 2:
        return dict.fromkeys(["difference", "p_value", "p_value_uncorrected"], np.nan)

    def p_value(overlap: float) -> float:
        error = np.sqrt((1 / len(known) + overlap) * known.var(ddof=1))
        return 2 * stdtr(len(known) - 1, -abs(known.mean()) / error) if error else np.nan

    return {
        "difference": known.mean(),
        "p_value": p_value(1 / max(folds - 2, 1)),
        "p_value_uncorrected": p_value(0),
    }
