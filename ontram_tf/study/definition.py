"""A study's settings, checked against one another."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ontram_tf.data.matching import PLACEHOLDER
from ontram_tf.data.tables.cells import Value
from ontram_tf.errors import listing, suggestion
from ontram_tf.settings import Formula, Settings, Training
from ontram_tf.settings.formula import Interactions, Intervals, Splines
from ontram_tf.stats.clinical import SCORES
from ontram_tf.stats.likelihood import Ensemble
from ontram_tf.stats.links import LinkName
from ontram_tf.stats.terms import MODELS, THESIS_MODELS, Terms
from ontram_tf.study import other_cohorts
from ontram_tf.study.image_section import Images
from ontram_tf.study.sections import MAIN, Biomarker, Clinical, ImageSection, Model, Outcome, Range

FORMAT = 1
RIVAL = "POLR+volume"  # what a network must beat wherever there are masks
VOLUME = "cbrt_lesion_mL"


class Study(Settings):
    format: PositiveInt = FORMAT
    table: str
    sheet: str | None = None
    encoding: str | None = None
    id: str | None = None
    predictors: tuple[str, ...] = ()
    models: Annotated[tuple[str, ...], Field(min_length=1)] = ()
    folds: Annotated[int, Field(ge=3)] | str = 5
    stratify: Literal["levels", "cut"] = "levels"
    members: PositiveInt = 5
    seed: NonNegativeInt = 0
    link: LinkName = "logit"
    splines: Splines = Field(default_factory=dict)
    interactions: Interactions = ()
    intervals: Intervals = "wald"
    ensemble: Ensemble = "probabilities"
    treatment: str | None = None
    units: dict[str, PositiveFloat] = Field(default_factory=dict)
    lesion_volume: bool = True
    weights: str | None = None
    group: str | None = None
    numeric: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    synthetic: bool = False
    outcome: Outcome
    recode: dict[str, dict[str, Value]] = Field(default_factory=dict)
    missing: dict[str, tuple[Value, ...]] = Field(default_factory=dict)
    factors: dict[str, tuple[Value, ...] | Value] = Field(default_factory=dict)
    include: dict[str, Range | tuple[Value, ...] | Value] = Field(default_factory=dict)
    exclude: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    external: dict[str, Any] = Field(default_factory=dict)  # changes; see `for_cohort`
    images: ImageSection | None = None
    clinical: Clinical | None = None
    biomarker: dict[str, Biomarker] = Field(default_factory=dict)
    training: Training = Training()
    model: dict[str, Model] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._complete()
        for names in (self.models, self.predictors):
            if twice := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"{listing(twice)} is listed twice")
        for name in (*self.models, *self.model):
            self._check_model(name)
        for name, biomarker in self.biomarkers.items():
            self._check_source(f"biomarker {name!r}", biomarker.images)
        roles = {name.casefold() for name in (self.id, self.outcome.column, self.weights) if name}
        labels = [biomarker.column for biomarker in self.biomarkers.values()]
        if reserved := [
            name for name in (*self.all_predictors, *labels) if name.casefold() in roles
        ]:
            raise ValueError(f"{listing(reserved)} is the ID, outcome or weight, so no predictor")
        shaped = Formula(splines=self.splines, interactions=self.interactions).predictors
        for name in (*shaped, *self.units):
            if name not in (known := [*self.all_predictors, *self.derived]):
                raise ValueError(f"{name!r} is no predictor. {suggestion(name, known)}")
        if (self.images or self.exclude) and not self.id:
            raise ValueError("[images] and [exclude] need `id`, the column of patient IDs")
        other_cohorts.check_external(self)
        return self

    def _complete(self) -> None:
        """Add what goes without saying: the treatment, the default models and the rival."""
        own = vars(self)
        if self.treatment and self.treatment not in self.predictors:
            own["predictors"] = (self.treatment, *self.predictors)
        if not self.models:
            usual = (name for name in THESIS_MODELS if self._is_possible(Terms.parse(name)))
            others = (name for name in self.model if name not in THESIS_MODELS)
            own["models"] = (*usual, *others) or ("POLR",)
        if self.lesion_volume and self.mask and RIVAL not in self.models:
            own["models"] = (*self.models, RIVAL)

    def _is_possible(self, terms: Terms) -> bool:
        needs = [(terms.reads_images, self.images), (terms.reads_table, self.predictors)]
        return all(given for is_needed, given in needs if is_needed)

    def _check_model(self, name: str) -> None:
        terms = self.terms(name)
        if name in MODELS and terms != name:
            raise ValueError(f"[model.{name}] cannot have other `terms`. Give it a new name.")
        if name not in self.models:
            return
        if Terms.parse(terms).reads_images:
            self._check_source(f"model {name!r}", self.own(name).images)
        if Terms.parse(terms).reads_table and not self.predictors_of(name):
            raise ValueError(f"model {name!r} needs `predictors`")
        if VOLUME in self.predictors_of(name) and not self.mask:
            raise ValueError(f"model {name!r} needs images of the modality 'mask'")
        self.formula_of(name).check(terms, self.predictors_of(name))
        self.training_of(name)

    def _check_source(self, owner: str, source: str) -> None:
        if source not in self.sources:
            raise ValueError(f"{owner} needs an [images{source and '.'}{source}] section")

    def own(self, model: str) -> Model:
        return self.model.get(model, Model())

    def terms(self, model: str) -> str:
        terms = self.own(model).terms or ("POLR" if model in (RIVAL, *SCORES) else model)
        if terms not in MODELS:
            defined = [name for name, own in self.model.items() if own.terms in MODELS]
            hint = suggestion(terms, [*MODELS, *SCORES, *defined])
            raise ValueError(f"there is no model {terms!r}. {hint}")
        return terms

    def predictors_of(self, model: str) -> tuple[str, ...]:
        if not Terms.parse(self.terms(model)).reads_table:
            return ()
        if (own := self.own(model).predictors) is not None:
            return own
        if model in SCORES:
            return (model,)
        return tuple(dict.fromkeys([*self.predictors, *[VOLUME] * (model == RIVAL)]))

    def formula_of(self, model: str) -> Formula:
        shared = Formula(**{k: getattr(self, k) for k in Formula.model_fields if hasattr(self, k)})
        own = self.own(model).model_dump(include=set(Formula.model_fields), exclude_none=True)
        return shared.among(self.predictors_of(model)).model_copy(update=own)

    def training_of(self, model: str | Biomarker) -> Training:
        own = self.own(model) if isinstance(model, str) else model
        changed = own.model_fields_set & set(Training.model_fields)
        merged = self.training.model_copy(update={name: getattr(own, name) for name in changed})
        return merged.for_its_network()

    def ensemble_of(self, model: str) -> Ensemble:
        return self.own(model).ensemble or self.ensemble

    def sources_of(self, model: str) -> set[str]:
        """The images that a model needs, for itself or for its predictors."""
        names = self.predictors_of(model)
        sources = {self.biomarker[name].images for name in names if name in self.biomarker}
        if VOLUME in names and self.mask:
            sources.add(self.mask[0])
        reads_images = Terms.parse(self.terms(model)).reads_images
        return sources | ({self.own(model).images} if reads_images else set())

    @property
    def sources(self) -> dict[str, Images]:
        return self.images.by_name if self.images else {}

    @property
    def used_sources(self) -> dict[str, Images]:
        """Those that a patient must have: the ones that a model needs, or else the main one."""
        needed = set().union(*map(self.sources_of, self.models)) or {MAIN}
        return {name: images for name, images in self.sources.items() if name in needed}

    @property
    def store(self) -> str:
        """All sources share the main one's."""
        return self.images.store if self.images else ""

    @property
    def mask(self) -> tuple[str, int] | None:
        """The source and the channel of the first lesion mask."""
        masks = (
            (name, index)
            for name, images in self.sources.items()
            for index, (_, _, channel) in enumerate(images.every_channel)
            if channel.modality == "mask"
        )
        return next(masks, None)

    @property
    def derived(self) -> list[str]:
        """The predictors that are computed, not read."""
        scores = [name for name in SCORES if self.clinical or name in self.models]
        return [name for name in self._named if name in (VOLUME, *scores, *self.biomarker)]

    @property
    def biomarkers(self) -> dict[str, Biomarker]:
        """Those that a model uses."""
        return {name: self.biomarker[name] for name in self._named if name in self.biomarker}

    def columns_behind(self, predictor: str) -> list[str]:
        if predictor not in self.derived:
            return [predictor]
        is_score = predictor in SCORES and predictor not in self.biomarker
        return list((self.clinical or Clinical()).columns(predictor).values()) if is_score else []

    @property
    def all_predictors(self) -> list[str]:
        """The columns that any model reads."""
        return list(dict.fromkeys(c for name in self._named for c in self.columns_behind(name)))

    @property
    def _named(self) -> list[str]:
        of_models = (name for model in self.models for name in self.predictors_of(model))
        return list(dict.fromkeys([*self.predictors, *of_models]))

    @property
    def channel_kinds(self) -> list[str]:
        return [c.modality for images in self.sources.values() for _, _, c in images.every_channel]

    @property
    def columns(self) -> list[str]:
        """Every column that the study reads, but for the biomarkers' labels."""
        paths = [path for images in self.sources.values() for _, path, _ in images.every_channel]
        of_scans = (name for path in paths for name in PLACEHOLDER.findall(path) if name != "id")
        roles = [self.id, self.outcome.column, self.weights, self.group, self.folds, *of_scans]
        names = [*roles, *self.all_predictors, *self.include]
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    def resolved(self) -> dict[str, Any]:
        """Every setting as it takes effect, defaults included. It names no patient."""
        settings = other_cohorts.without_ids(self.model_dump(mode="json"))
        for name, images in self.sources.items():
            own = settings["images"]["sources"][name] if name else settings["images"]
            own["shape"] = list(images.grid)
        settings["training"] = self.training.model_dump(mode="json", exclude_unset=True)
        settings["model"] = {name: self._resolved(name) for name in self.models}
        settings["biomarker"] = {
            name: own.model_dump(mode="json") | self.training_of(own).model_dump(mode="json")
            for name, own in self.biomarkers.items()
        }
        return settings

    def _resolved(self, model: str) -> dict[str, Any]:
        terms = Terms.parse(self.terms(model))
        own = {"terms": self.terms(model), "predictors": list(self.predictors_of(model))}
        formula = self.formula_of(model).model_dump(mode="json", include=set(Model.model_fields))
        of_networks = {"images": self.own(model).images, "ensemble": self.ensemble_of(model)}
        return (
            own
            | formula
            | self.training_of(model).read_by(terms)
            | (of_networks if terms.is_network else {})
        )
