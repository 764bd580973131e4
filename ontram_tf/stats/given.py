"""Linear models whose coefficients do not come from maximum likelihood, and so have no errors."""

from collections.abc import Mapping

import numpy as np

from ontram_tf.errors import InputError, listing
from ontram_tf.stats.coefficients import cutpoint_names
from ontram_tf.stats.design import Design
from ontram_tf.stats.exact import Problem
from ontram_tf.stats.linear_fit import LinearFit


def as_given(problem: Problem, theta: np.ndarray, counts: np.ndarray | None = None) -> LinearFit:
    """`theta` has a cutpoint between each two levels that `counts` has, and then the slopes."""
    counts = problem.counts if counts is None else counts
    n_cutpoints = int(np.count_nonzero(counts)) - 1
    slots = np.tile(np.arange(n_cutpoints, len(theta)), (n_cutpoints, 1))
    unknown, finite = np.full((len(theta), len(theta)), np.nan), np.zeros(len(theta), bool)
    return LinearFit(counts, theta, slots, problem.link, unknown, np.nan, finite)


def from_coefficients(
    problem: Problem, design: Design, levels: np.ndarray, coefficients: Mapping[str, float]
) -> LinearFit:
    """A published model: its cutpoints and slopes by term, in the table's own units."""
    names = cutpoint_names(levels.tolist())
    if sorted(coefficients) != sorted(needed := names + design.terms):
        raise InputError(f"`coefficients` must give {listing(needed, 30)}, and nothing else.")
    cutpoints, slopes = (
        np.array([coefficients[n] for n in part]) for part in (names, design.terms)
    )
    if np.any(np.diff(cutpoints) <= 0):
        raise InputError("The cutpoints in `coefficients` must rise.")
    theta = np.append(cutpoints - slopes @ design.means, slopes * design.scales)
    return as_given(problem, theta, np.maximum(problem.counts, 0.5))
