"""The graph of fits that a study needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from ontram_tf.data.store import Volumes
from ontram_tf.stats.clinical import SCORES
from ontram_tf.stats.terms import Terms
from ontram_tf.study.cohort import Cohort
from ontram_tf.study.definition import VOLUME, Study
from ontram_tf.study.fit import EFFECTS, IMPUTER, STATSMODELS, Fit, digest

BIOMARKER_MODEL = "SI-CSb"
Folds = tuple[int, ...]


@dataclass
class Plan:
    by_fold: dict[str, list[Fit]] = field(default_factory=dict)
    on_everybody: dict[str, Fit] = field(default_factory=dict)  # for models without a network
    effects: dict[str, Fit] = field(default_factory=dict)
    peers: dict[str, Fit] = field(default_factory=dict)
    biomarkers: dict[str, list[Fit]] = field(default_factory=dict)  # each tested on one fold
    imputer: Fit | None = None  # on everybody, of all predictors

    def fits(self) -> list[Fit]:
        """Each fit once: parents before children."""
        ordered: dict[str, Fit] = {}

        def add(fit: Fit) -> None:
            if fit.name not in ordered:
                for parent in fit.parents:
                    add(parent)
                ordered[fit.name] = fit

        wanted = [self.imputer, *self.on_everybody.values(), *self.peers.values()]
        wanted += [fit for fits in self.by_fold.values() for fit in fits]
        for fit in filter(None, [*wanted, *self.effects.values()]):
            add(fit)
        return list(ordered.values())


def plan_study(
    study: Study,
    cohort: Cohort,
    volumes: Mapping[str, Volumes],
    pretrained: Mapping[str, str | None] | None = None,
) -> Plan:
    """`pretrained` holds the hash of each frozen network's weights."""
    patients, folds = fingerprint(cohort), range(len(cohort.folds.categories))

    def columns(predictors: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(column for name in predictors for column in study.columns_behind(name))

    @cache
    def data(predictors: tuple[str, ...], source: str | None = None, network: str = "") -> str:
        own = [cohort.predictors[name] for name in columns(predictors)]
        levels = [column.cat.categories.tolist() for column in own if column.dtype == "category"]
        masks = study.mask if VOLUME in predictors else None
        scans = [volumes[name].digests for name in (source, masks and masks[0]) if name is not None]
        items = [study.clinical.arguments(n) for n in predictors if study.clinical and n in SCORES]
        weights = (pretrained or {}).get(network)
        return digest(patients, [column.tolist() for column in own], levels, scans, items, weights)

    def imputer(tested: Folds, needed: tuple[str, ...]) -> Fit | None:
        if not cohort.predictors[list(needed)].isna().any(axis=None):
            return None
        everything = tuple(cohort.predictors)
        return Fit(IMPUTER, tested, 1, everything, {}, study.seed, data(everything))

    @cache
    def learn(name: str, tested: Folds) -> list[Fit]:
        own = study.biomarker[name]
        settings = study.training_of(own).read_by(Terms.parse(BIOMARKER_MODEL))
        labels = digest(data((), own.images, settings["network"]), cohort.targets[name].tolist())
        return [
            Fit(
                BIOMARKER_MODEL,
                tested,
                member + 1,
                (),
                settings,
                study.seed,
                labels,
                own.images,
                name,
            )
            for member in range(own.members or study.members)
        ]

    def biomarker(name: str, tested: Folds) -> list[Fit]:
        """Each fold's values come from networks that saw neither it nor the outcome's test fold."""
        return [fit for fold in folds for fit in learn(name, tuple(sorted({fold, *tested})))]

    def fit(model: str, tested: Folds, member: int = 1) -> Fit:
        terms, predictors = Terms.parse(study.terms(model)), study.predictors_of(model)
        settings = study.training_of(model).read_by(terms)
        source = study.own(model).images if terms.reads_images else None
        return Fit(
            kind=study.terms(model),
            tested=tested,
            member=member,
            predictors=predictors,
            settings=settings | study.formula_of(model).model_dump(mode="json"),
            study_seed=study.seed,
            data=data(predictors, source, settings.get("network", "")),
            source=source,
            imputer=imputer(tested, columns(predictors)),
            warm_start=start(model, terms.warm_start, tested, member) if terms.warm_start else None,
            biomarkers={n: biomarker(n, tested) for n in predictors if n in study.biomarker},
        )

    def start(model: str, kind: str, tested: Folds, member: int) -> Fit:
        """The study's own image-only model, unless that has another network or other images."""
        own, source = study.training_of(model), study.own(model).images
        if (own.network, source) == (study.training_of(kind).network, study.own(kind).images):
            return fit(kind, tested, member)
        settings = own.read_by(Terms.parse(kind)) | study.formula_of(kind).model_dump(mode="json")
        scans = data((), source, own.network)
        return Fit(kind, tested, member, (), settings, study.seed, scans, source)

    def refit(model: str, kind: str) -> Fit:
        formula = study.formula_of(model).model_dump(mode="json")
        own = replace(fit(model, ()), kind=kind, settings=formula, source=None, warm_start=None)
        return replace(own, data=data(own.predictors))

    plan = Plan(imputer=imputer((), tuple(cohort.predictors)))
    plan.biomarkers = {name: biomarker(name, ()) for name in study.biomarkers}
    for model in study.models:
        terms = Terms.parse(study.terms(model))
        members = range(1, study.members + 1 if terms.method == "keras" else 2)
        plan.by_fold[model] = [fit(model, (fold,), member) for fold in folds for member in members]
        if not terms.is_network:
            plan.on_everybody[model] = fit(model, ())
        if not terms.is_network and terms.method == "keras":
            plan.peers[model] = refit(model, STATSMODELS)
        if terms.has_intervals:
            own = refit(model, EFFECTS)
            cross_fits = plan.by_fold[model] if terms.reads_images else []
            settings = own.settings | {"units": study.units}
            plan.effects[model] = replace(own, settings=settings, cross_fits=cross_fits)
    return plan


def fingerprint(cohort: Cohort) -> str:
    """A hash of what all models of a study share: patients, outcomes, weights, folds and groups."""
    shared = (cohort.outcomes.bounds, cohort.weights, cohort.folds, cohort.groups)
    return digest(cohort.ids, cohort.levels, [each.tolist() for each in shared if each is not None])
