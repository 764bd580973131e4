"""Which DICOM slice each picture shows, and what is wrong with a patient's stack."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter

from ontram_tf.data.resize import resize

OTHER_PATIENT, OTHER_SEQUENCE = "another patient", "another sequence"
REVERSED, MISSING, JUMPS = "reversed order", "missing slices", "brightness jumps"
SHUFFLED, TURNED, UNPAIRED = "shuffled order", "mirrored or turned", "pictures without a slice"

PAIRING_SIZE = 64
_SAME_SLICE = 0.6  # the least correlation of fine detail
_BELOW_THE_REST = 0.15
_SAME_ANATOMY = 0.35  # the least agreement in the direction of edges
_JUMP = 1.15  # the ratio of brightness between neighbours


@dataclass(frozen=True)
class Pairing:
    """Each array has one entry per picture."""

    nearest: np.ndarray  # the most similar slice, counting from the bottom
    likeness: np.ndarray
    is_paired: np.ndarray
    flags: list[str]


def pair(
    pictures: np.ndarray,
    slices: np.ndarray,
    other_sequences: Iterable[np.ndarray] = (),
    top_first: bool = False,
) -> Pairing:
    """Pair by content alone, so that labels follow a picture whatever its place in the stack."""
    pictures, slices = _small(pictures), _small(slices)
    detail, of_slices = _detail(pictures), _detail(slices)
    ways = list(product((False, True), range(4)))
    way = max(ways, key=lambda way: _agreement(_turned(detail, *way), of_slices))
    likeness = _correlations(detail := _turned(detail, *way), of_slices)
    nearest, best = likeness.argmax(axis=1), likeness.max(axis=1)

    is_paired = np.zeros(len(pictures), bool)
    rival = max((_agreement(detail, _detail(_small(s))) for s in other_sequences), default=0)
    if np.median(best) < max(_SAME_SLICE, rival - 0.01):
        is_theirs = (
            rival > _SAME_SLICE or _agreement(*map(_edges, (pictures, slices))) > _SAME_ANATOMY
        )
        return Pairing(nearest, best, is_paired, [OTHER_SEQUENCE if is_theirs else OTHER_PATIENT])

    # A picture whose own slice is absent must not take the one next to it, which is quite alike.
    is_close = best >= max(_SAME_SLICE, np.median(best) - _BELOW_THE_REST)
    for picture in np.argsort(-best):
        is_paired[picture] = is_close[picture] and nearest[picture] not in nearest[is_paired]
    steps = np.diff(nearest[is_paired]) * (-1 if top_first else 1)
    grey = _grey_of_brain(_turned(pictures, *way)[is_paired], slices[nearest[is_paired]])
    findings = {
        TURNED: way != ways[0],
        REVERSED: len(steps) and np.all(steps < 0),
        SHUFFLED: np.any(steps < 0) and np.any(steps > 0),
        MISSING: is_paired.sum() < np.count_nonzero(np.ptp(slices, axis=(1, 2))),
        UNPAIRED: np.any(~is_paired & (np.ptp(pictures, axis=(1, 2)) > 0)),
        JUMPS: np.any(np.abs(np.diff(np.log(grey))) > np.log(_JUMP)),
    }
    return Pairing(nearest, best, is_paired, [flag for flag, holds in findings.items() if holds])


def _small(stack: np.ndarray) -> np.ndarray:
    return resize(stack, (len(stack), PAIRING_SIZE, PAIRING_SIZE))


def _turned(stack: np.ndarray, mirrored: bool, quarters: int) -> np.ndarray:
    return np.rot90(stack[:, :, ::-1] if mirrored else stack, quarters, axes=(1, 2))


def _noise(stack: np.ndarray) -> np.ndarray:
    """Per slice, a contrast so faint that compression may have made or removed it."""
    return 0.02 * np.ptp(stack, axis=(1, 2), keepdims=True) + 1e-12


def _detail(stack: np.ndarray) -> np.ndarray:
    """Fine structure at even contrast, so that neither the window nor the head's outline rules."""
    fine = stack - gaussian_filter(stack, 1.5, axes=(1, 2))
    return fine / np.sqrt(gaussian_filter(fine**2, 1.5, axes=(1, 2)) + _noise(stack) ** 2)


def _edges(stack: np.ndarray) -> np.ndarray:
    """Their direction, which for one head is alike in any sequence, whichever side is brighter."""
    down, across = np.gradient(stack, axis=(1, 2))
    doubled_angle = np.stack([down**2 - across**2, 2 * down * across], axis=-1)
    return doubled_angle / (down**2 + across**2 + _noise(stack) ** 2)[..., None]


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    flat = (stack.reshape(len(stack), -1) for stack in (first, second))
    a, b = (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12) for rows in flat)
    return a @ b.T


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.median(_correlations(first, second).max(axis=1)))


def _grey_of_brain(pictures: np.ndarray, slices: np.ndarray) -> np.ndarray:
    """The grey that each picture gives to one and the same DICOM intensity, where it has that."""
    low, high = np.quantile(slices[slices > slices.mean()], [0.35, 0.65])
    typical = (slices >= low) & (slices <= high)
    ratios = (
        p[t] / s[t] for p, s, t in zip(pictures, slices, typical, strict=True) if t.sum() > 30
    )
    return np.array([np.median(ratio) for ratio in ratios]).clip(1e-12)
