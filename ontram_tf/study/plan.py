"""The graph of fits that a study needs. A fit's name holds a hash of all that decides it."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from ontram_tf.data.store import Volumes
from ontram_tf.stats.terms import Terms
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import Study

IMPUTER, STATSMODELS = "MissForest", "statsmodels"


@dataclass(frozen=True)
class Fit:
    """One pure unit of work. Without a fold, it is fitted on all patients."""

    kind: str  # a model's terms, IMPUTER or STATSMODELS
    fold: int | None
    member: int
    predictors: tuple[str, ...]
    settings: dict[str, Any]
    study_seed: int
    data: str  # a hash
    imputer: "Fit | None" = None
    warm_start: "Fit | None" = None

    @property
    def parents(self) -> list["Fit"]:
        return [parent for parent in (self.imputer, self.warm_start) if parent]

    @property
    def title(self) -> str:
        where = "all patients" if self.fold is None else f"fold {self.fold + 1}"
        return f"{self.kind}, {where}, member {self.member}"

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
    def reads_images(self) -> bool:
        return self.kind not in (IMPUTER, STATSMODELS) and Terms.parse(self.kind).complex_intercept


@dataclass
class Plan:
    by_fold: dict[str, list[Fit]] = field(default_factory=dict)
    on_everybody: dict[str, Fit] = field(default_factory=dict)  # for table models
    peers: dict[str, Fit] = field(default_factory=dict)
    imputer: Fit | None = None  # on everybody, of all predictors

    def fits(self) -> list[Fit]:
        """Each fit once: parents before children."""
        ordered: dict[str, Fit] = {}

        def add(fit: Fit) -> None:
            for parent in fit.parents:
                add(parent)
            ordered.setdefault(fit.name, fit)

        wanted = [self.imputer, *self.on_everybody.values(), *self.peers.values()]
        wanted += [fit for fits in self.by_fold.values() for fit in fits]
        for fit in filter(None, wanted):
            add(fit)
        return list(ordered.values())


def plan_study(study: Study, cohort: Cohort, volumes: Volumes | None) -> Plan:
    patients = fingerprint(cohort)

    @cache
    def data(predictors: tuple[str, ...], with_images: bool = False) -> str:
        columns = [cohort.predictors[name] for name in predictors]
        levels = [
            column.cat.categories.tolist() for column in columns if column.dtype == "category"
        ]
        scans = volumes.digests if volumes and with_images else None
        return digest(patients, [column.tolist() for column in columns], levels, scans)

    def imputer(fold: int | None, needed: Iterable[str]) -> Fit | None:
        if not cohort.predictors[list(needed)].isna().any(axis=None):
            return None
        everything = tuple(cohort.predictors)
        return Fit(IMPUTER, fold, 1, everything, {}, study.seed, data(everything))

    def fit(model: str, fold: int | None, member: int = 1, kind: str | None = None) -> Fit:
        terms, predictors = Terms.parse(study.terms(model)), study.predictors_of(model)
        return Fit(
            kind=kind or study.terms(model),
            fold=fold,
            member=member,
            predictors=predictors,
            settings={} if kind else study.training_of(model).read_by(terms),
            study_seed=study.seed,
            data=data(predictors, terms.complex_intercept),
            imputer=imputer(fold, predictors),
            warm_start=fit(terms.warm_start, fold, member) if terms.warm_start else None,
        )

    plan = Plan(imputer=imputer(None, cohort.predictors))
    for model in study.models:
        terms = Terms.parse(study.terms(model))
        members = range(1, 2 if terms.exact else study.members + 1)
        folds = range(len(cohort.folds.categories))
        plan.by_fold[model] = [fit(model, fold, member) for fold in folds for member in members]
        if not terms.complex_intercept:
            plan.on_everybody[model] = fit(model, None)
        if not terms.complex_intercept and not terms.exact:
            plan.peers[model] = fit(model, None, kind=STATSMODELS)
    return plan


def fingerprint(cohort: Cohort) -> str:
    """A hash of what all models of a study share: patients, outcomes, weights, folds and groups."""
    shared = (cohort.labels, cohort.weights, cohort.folds, cohort.groups)
    return digest(cohort.ids, cohort.levels, [each.tolist() for each in shared if each is not None])


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
