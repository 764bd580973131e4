"""The trained members of a neural model, and what can be asked of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from ontram_tf.nn.architecture import Architecture, beta_of, network_of
from ontram_tf.nn.engine import Engine, engine_with
from ontram_tf.nn.networks import slice_importance
from ontram_tf.nn.rows import Rows
from ontram_tf.nn.saliency import saliency
from ontram_tf.nn.stages import stage_of, staged
from ontram_tf.settings import Training
from ontram_tf.stats.cross_fitting import image_columns
from ontram_tf.stats.terms import Terms


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[keras.Model]
    terms: Terms
    link: str
    settings: Training

    @property
    def beta(self) -> np.ndarray:
        return np.mean([beta_of(member) for member in self.members], axis=0)

    def transform(self, x: np.ndarray, images: Any) -> np.ndarray:
        """Each member's h: (members, n, K - 1)."""
        rows = self._rows(x, images)
        return np.array([engine.transform(rows) for engine in self._engines()], float)

    def image_terms(self, rows: Rows) -> np.ndarray:
        """(members, n): minus the mean of h over the cuts, with the table at its mean."""
        at_mean = replace(rows, table=np.zeros_like(rows.table))
        return np.array([-engine.transform(at_mean).mean(axis=1) for engine in self._engines()])

    def image_columns(self, images: Any, x: np.ndarray, is_new: np.ndarray) -> np.ndarray:
        """For the rows that `is_new` marks: the image term, and each column of `x` as the image
        predicts it, by what the other rows teach."""
        rows, columns = self._rows(np.zeros((len(x), len(self.beta))), images), []
        for term, engine in zip(self.image_terms(rows), self._engines(), strict=True):
            columns.append(image_columns(term, engine.features(rows), x, ~is_new))
        return np.mean(columns, axis=0)[is_new]

    def saliency(self, volume: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Of one volume (x, y, z, channels). See `ontram_tf.nn.saliency`."""
        return saliency(self.members, stage_of(self.settings, volume.shape), volume, reference)

    def slice_importance(self, images: Any) -> np.ndarray:
        """(n, slices), for a multiple-instance network."""
        inputs = staged(images, self.settings)
        return np.mean([slice_importance(network_of(m), inputs) for m in self.members], axis=0)

    def _rows(self, x: np.ndarray, images: Any) -> Rows:
        return Rows.of(x, staged(images, self.settings) if self.terms.reads_images else None)

    def _engines(self) -> Iterator[Engine]:
        first = self.members[0]
        shapes = {name: tuple(tensor.shape[1:]) for name, tensor in first.input.items()}
        sizes = first.output_shape[1] + 1, *shapes.get("table", [0])
        architecture = Architecture(
            self.terms,
            sizes[0],
            sizes[1],
            self.link,
            self.settings.network,
            shapes.get("image", ()),
        )
        return (engine_with(architecture, member) for member in self.members)
