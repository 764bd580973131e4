"""What the images say about each patient, out of fold, as columns for an exact refit.

The first column is the jointly trained image term. A network captures the image only in part, so
what it misses still confounds any predictor that goes with the image. The further columns are
each predictor as the image predicts it. With both, the bias is the product of two errors, as in
double machine learning.
"""

import numpy as np
from sklearn.linear_model import RidgeCV


def image_columns(
    term: np.ndarray, features: np.ndarray, x: np.ndarray, training: np.ndarray
) -> np.ndarray:
    """One network's image term, and `x` by ridge regression on its features.

    Each fold shrinks its estimates by another factor. Left in, those factors would be noise in the
    columns, and let confounding through. So all are standardised over the same patients: everybody.
    """
    features = features.astype(float)
    penalties = (features.var(axis=0).sum() or 1) * np.logspace(-2, 5, 15)
    ridge = RidgeCV(penalties, alpha_per_target=True).fit(features[training], x[training])
    columns = np.column_stack([term, ridge.predict(features)])
    spread = columns.std(axis=0)
    varies = spread > 1e-6 * np.abs(columns).max(axis=0)
    return (columns - columns.mean(axis=0)) / np.where(varies, spread, np.inf)


def adjusters(out_of_fold: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The image term, and each prediction whose correlation with its `x` exceeds one standard
    error. They come as an orthogonal basis, since only their span matters."""
    n, deviations = len(x), np.nan_to_num(x - np.nanmean(x, axis=0))
    is_useful = np.sum(deviations * out_of_fold[:, 1:], axis=0) > np.linalg.norm(deviations, axis=0)
    columns = out_of_fold[:, np.append(True, is_useful)]
    basis, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return basis[:, sizes > 1e-5 * n**0.5] * n**0.5
