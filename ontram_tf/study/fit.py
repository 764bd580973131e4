"""One pure unit of work. Its name holds a hash of all that decides it."""

import hashlib
import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ontram_tf.stats.terms import MODELS, Terms

IMPUTER, STATSMODELS, EFFECTS = "MissForest", "statsmodels", "effects"


@dataclass(frozen=True)
class Fit:
    kind: str  # a model's terms, IMPUTER, STATSMODELS or EFFECTS
    tested: tuple[int, ...]  # the folds that it never sees; none for a fit on all patients
    member: int
    predictors: tuple[str, ...]
    settings: dict[str, Any]
    study_seed: int
    data: str  # a hash
    source: str | None = None  # of its images
    target: str | None = None  # a biomarker, learnt in place of the outcome
    imputer: Fit | None = None
    warm_start: Fit | None = None
    biomarkers: dict[str, list[Fit]] = field(default_factory=dict)  # the fits that predict each
    cross_fits: list[Fit] = field(default_factory=list)

    @property
    def parents(self) -> list[Fit]:
        nested = (fit for fits in self.biomarkers.values() for fit in fits)
        return [fit for fit in (self.imputer, self.warm_start, *nested, *self.cross_fits) if fit]

    @property
    def title(self) -> str:
        folds = " and ".join(str(fold + 1) for fold in self.tested)
        where = f"fold {folds}" if folds else "all patients"
        return f"{'biomarker' if self.target else self.kind}, {where}, member {self.member}"

    @cached_property
    def name(self) -> str:
        inputs = [self.predictors, self.settings, self.study_seed, self.data]
        key = digest(self.title, inputs, [parent.name for parent in self.parents])
        return f"{self.title.replace(', ', '_').replace(' ', '-')}_{key[:12]}"

    @property
    def seed(self) -> int:
        """It depends on no data, so a test fold cannot reach a fit through its seed."""
        entropy = [self.study_seed, zlib.crc32(self.title.encode())]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    @property
    def is_network(self) -> bool:
        return self.kind in MODELS and Terms.parse(self.kind).is_network

    @cached_property
    def follows_a_network(self) -> bool:
        return any(parent.is_network for parent in self.parents)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
