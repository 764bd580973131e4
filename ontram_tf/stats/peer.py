"""The same model from statsmodels, for users to compare with."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import gumbel_l, gumbel_r
from statsmodels.miscmodels.ordinal_model import OrderedModel

from ontram_tf.errors import FitError
from ontram_tf.stats.coefficients import cutpoint_names
from ontram_tf.stats.design import Design
from ontram_tf.stats.outcomes import Outcomes

_DISTRIBUTIONS = {"cloglog": gumbel_l, "loglog": gumbel_r}


def statsmodels_estimates(
    frame: pd.DataFrame, design: Design, outcomes: Outcomes, levels: Sequence[object], link: str
) -> pd.Series:
    """Cutpoints and coefficients by term, from a converged `OrderedModel`.

    Its default optimiser stops far short, and BFGS needs standardised columns to get close.
    It takes no weights, so rows are repeated.
    """
    if np.any((labels := outcomes.lowest) != outcomes.highest):
        raise FitError("statsmodels' OrderedModel takes no outcome ranges.")
    x, repeats = design.standardised(frame), outcomes.weights.astype(int)
    distribution = _DISTRIBUTIONS.get(link, link)
    model = OrderedModel(labels.repeat(repeats), x.repeat(repeats, axis=0), distr=distribution)
    with warnings.catch_warnings(action="ignore"):  # Convergence is checked below.
        fit = model.fit(method="bfgs", gtol=1e-8, maxiter=2000, disp=False, skip_hessian=True)
    if not np.abs(fit.mle_retvals["gopt"]).max() < 1e-6:
        raise FitError("statsmodels' OrderedModel did not converge.")

    beta = fit.params[: x.shape[1]] / design.scales
    # Its thresholds are log increments between the observed levels, padded here with infinities.
    ladder = model.transform_threshold_params(fit.params) + beta @ design.means
    seen_up_to = np.cumsum(outcomes.counts > 0)[:-1]
    return pd.Series([*ladder[seen_up_to], *beta], [*cutpoint_names(levels), *design.terms])
