"""The cohort table: each variable as observed, overall and on either side of the outcome's cut."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.study.cohort import Cohort

_COLUMNS = ["predictor", "level", "group", "n", "share", "missing", "mean", "q1", "median", "q3"]


def cohort_table(cohort: Cohort) -> pd.DataFrame:
    higher = cohort.labels > cohort.cut
    groups = {"all": np.ones_like(higher), "lower": ~higher, "higher": higher}
    rows = [
        {"predictor": name, "group": group, "missing": cohort.weights[rows] @ column[rows].isna()}
        | row
        for name, column in cohort.predictors.items()
        for group, rows in groups.items()
        for row in _summaries(column[rows].dropna(), cohort.weights[rows & column.notna()])
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"n": int, "missing": int})


def _summaries(values: pd.Series, weights: np.ndarray) -> Iterator[dict[str, Any]]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        for level in values.cat.categories:
            n = weights @ (values == level)
            yield {"level": level, "n": n, "share": n / weights.sum() if len(values) else np.nan}
    else:
        each = values.repeat(weights.astype(int))
        q1, median, q3 = each.quantile([0.25, 0.5, 0.75])
        yield {"n": len(each), "mean": each.mean(), "q1": q1, "median": median, "q3": q3}
