"""Effects as a paper prints them: per chosen unit, against a named reference, along a spline."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ontram_tf.stats import splines
from ontram_tf.stats.coefficients import Estimates
from ontram_tf.stats.design import Design


class _Change(NamedTuple):
    term: str
    words: str
    of_terms: np.ndarray


def readable(
    estimates: Estimates, units: Mapping[str, float], only: str | None = None
) -> pd.DataFrame:
    """Rows like those of `Estimates.table`, with `predictor` and `contrast`: all, or one's."""
    rows = [
        (":".join(owners), term + at_cut, words + at_cut, weights)
        for owners, (term, words, change) in _changes(estimates.design, units)
        if only is None or owners == (only,)
        for at_cut, weights in estimates.contrasts(change).items()
    ]
    table = pd.DataFrame(rows, columns=["predictor", "term", "contrast", "weights"])
    weights = np.reshape(table["weights"].tolist(), (len(rows), len(estimates.fits[0].theta)))
    return table[["predictor", "contrast"]].join(estimates.rows(table["term"].tolist(), weights))


def _changes(
    design: Design, units: Mapping[str, float]
) -> Iterator[tuple[tuple[str, ...], _Change]]:
    for owners, term, one in zip(
        design.owners, design.terms, np.eye(len(design.terms)), strict=True
    ):
        name, unit = owners[0], np.prod([units.get(owner, 1) for owner in owners])
        if len(owners) > 1:
            yield owners, _Change(term, f"{term}, per {unit:g}", unit * one)
            continue
        if levels := design.columns[name]:
            changes = [_Change(term, f"{term[len(name) + 1 : -1]} against {levels[0]}", one)]
        elif name in design.knots:
            changes = _along_spline(design, name) if term == name else []
        else:
            changes = [_Change(term, f"per {unit:g}", unit * one)]
        yield from ((owners, c._replace(words=c.words + _given(design, name))) for c in changes)


def _along_spline(design: Design, name: str) -> list[_Change]:
    """A spline's terms mean nothing singly, so each knot is compared with the middle one."""
    knots = design.knots[name]
    values = [float(f"{knot:.4g}") for knot in knots]
    middle = values[(len(values) - 1) // 2]
    own = np.array([owners == (name,) for owners in design.owners])
    changes = []
    for value in sorted(set(values) - {middle}):
        change = np.zeros(len(own))
        change[own] = np.diff(splines.basis(np.array([middle, value]), knots))[:, 0]
        changes.append(_Change(f"{name}={value:g}", f"{value:g} against {middle:g}", change))
    return changes


def _given(design: Design, name: str) -> str:
    """A main effect holds where each predictor that it interacts with is at its zero."""
    terms = zip(design.owners, design.terms, strict=True)
    pairs = (owners for owners, term in terms if name in owners and term not in design.aliased)
    others = dict.fromkeys(other for pair in pairs for other in pair if other != name)
    zeros = (f"{other} is {(design.columns[other] or ['0'])[0]}" for other in others)
    return f", where {' and '.join(zeros)}" if others else ""
