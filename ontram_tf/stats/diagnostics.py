"""Checks of a linear shift: proportional odds and collinearity, on the complete rows."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ontram_tf.errors import FitError, InputError
from ontram_tf.stats.inference import Analysis
from ontram_tf.stats.linear_fit import LinearFit

COLUMNS = ["predictor", "n", "vif", "statistic", "df", "p_value"]
_MOST_PARAMETERS = 100  # that one test may add


def diagnostics(analysis: Analysis) -> pd.DataFrame:
    """The rows of diagnostics.csv. A test that cannot be fitted stays empty."""
    rows = []
    with suppress(InputError, FitError):
        analysis = replace(analysis.complete_cases(), with_profile=False)
        design, weights = analysis.design, analysis.outcomes.weights
        x = design.standardised(analysis.frame)
        correlation = x.T * weights @ x / weights.sum()
        for name in design.columns:
            if (own := design.of([name])).any():
                row = {"predictor": name, "n": weights.sum(), "vif": _inflation(correlation, own)}
                rows.append(row | _proportional_odds(analysis, name))
    return pd.DataFrame(rows, columns=COLUMNS)


def _inflation(correlation: np.ndarray, own: np.ndarray) -> float:
    """Fox and Monette's generalised VIF, per term. For one term it is 1 / (1 - R²)."""
    parts = (np.linalg.slogdet(correlation[np.ix_(part, part)])[1] for part in (own, ~own))
    return float(np.exp((sum(parts) - np.linalg.slogdet(correlation)[1]) / own.sum()))


def _proportional_odds(analysis: Analysis, name: str) -> dict[str, float]:
    """The likelihood-ratio test of a slope per cut, as R's `ordinal::nominal_test`."""
    (plain,), own = analysis.adjusted.fits, analysis.design.of([name])
    freedom = own.sum() * (len(plain.cutpoints) - 1)
    if name in analysis.nonproportional or not 0 < freedom <= _MOST_PARAMETERS:
        return {}
    try:
        (free,) = replace(analysis, nonproportional=[*analysis.nonproportional, name]).adjusted.fits
    except FitError:
        return {}
    statistic = 2 * (free.log_likelihood - plain.log_likelihood) / _design_effect(free, own)
    return {"statistic": statistic, "df": freedom, "p_value": chdtrc(freedom, statistic)}


def _design_effect(fit: LinearFit, columns: np.ndarray) -> float:
    """How much groups inflate the statistic: the first-order correction of Rao and Scott."""
    if fit.group_covariance is None:
        return 1
    steps = np.diff(np.eye(len(fit.theta))[fit.slots[:, columns]], axis=0)
    steps = steps.reshape(-1, len(fit.theta))
    usual, by_group = (steps @ c @ steps.T for c in (fit.covariance, fit.group_covariance))
    return max(1, np.trace(np.linalg.lstsq(usual, by_group)[0]) / len(steps))
