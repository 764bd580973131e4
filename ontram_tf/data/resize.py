"""Volumes onto the network's grid."""

import numpy as np


def resize(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resample to `shape` over the same field of view. A constant stays that constant.

    An axis is interpolated linearly, as in the thesis. One that shrinks to half or less is
    averaged instead, since sampling at points would miss small lesions.
    """
    result = np.asarray(volume, dtype="float32")
    for size, wanted in zip(volume.shape, shape, strict=True):
        weights = _averaging(size, wanted) if size >= 2 * wanted else _linear(size, wanted)
        # Each pass moves the finished axis to the back, so three restore the order.
        result = np.tensordot(result, weights.astype("float32"), axes=(0, 1))
    return result


def standardise(volume: np.ndarray) -> np.ndarray:
    """Mean 0 and variance 1."""
    mean, deviation = volume.mean(dtype=float), volume.std(dtype=float)
    return ((volume - mean) / deviation).astype("float32")


def _linear(size: int, wanted: int) -> np.ndarray:
    centres = np.clip((np.arange(wanted) + 0.5) * size / wanted - 0.5, 0, size - 1)
    return np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(size)))


def _averaging(size: int, wanted: int) -> np.ndarray:
    edges = np.linspace(0, size, wanted + 1)
    covered = np.clip(edges[:, None] - np.arange(size), 0, 1)
    return np.diff(covered, axis=0) * wanted / size
