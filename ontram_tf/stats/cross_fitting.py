"""What the images say about each patient, out of fold, as columns for an exact refit.

The first column is the jointly trained image term. A network captures the image only in part, so
what it misses still confounds any predictor that goes with the image. The further columns are
each predictor as the image predicts it. With both, the bias is the product of two errors, as in
double machine learning.
"""

import numpy as np
from sklearn.linear_model import RidgeCV


def predicted_from(features: np.ndarray, x: np.ndarray, other_features: np.ndarray) -> np.ndarray:
    """Other patients' x, by ridge regression on a network's features."""
    total_variance = features.var(axis=0).sum() or 1
    ridge = RidgeCV(total_variance * np.logspace(-2, 5, 15), alpha_per_target=True)
    return ridge.fit(features.astype(float), x).predict(other_features).reshape(-1, x.shape[1])


def adjusters(out_of_fold: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The image term, and each prediction of `x` (n, p) that beats its mean; as an orthonormal
    basis, since only their span matters."""
    term, predicted = out_of_fold[:, :1], out_of_fold[:, 1:]
    is_useful = np.nanmean((x - predicted) ** 2, axis=0) < np.nanvar(x, axis=0)
    columns = np.hstack([term, predicted[:, is_useful] / np.nanstd(x[:, is_useful], axis=0)])
    basis, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return basis[:, sizes > 1e-5 * len(x) ** 0.5] * len(x) ** 0.5
