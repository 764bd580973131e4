"""A study's settings, checked against one another."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ontram_tf.data.matching import PLACEHOLDER
from ontram_tf.data.tables.cells import Value
from ontram_tf.errors import listing, suggestion
from ontram_tf.settings import Settings, Training, overlaid
from ontram_tf.stats.terms import MODELS, Terms
from ontram_tf.study.image_section import Images
from ontram_tf.study.sections import Model, Outcome, Range

FORMAT = 1
# Another cohort may differ in where its data are and how they are coded, but not in the model.
_OF_A_FILE = ("sheet", "encoding", "decimal")
_OF_A_COHORT = {
    *("table", *_OF_A_FILE, "id", "weights", "include", "exclude", "recode", "missing"),
    *("outcome.column", "outcome.missing"),
    *(f"images.{name}" for name in ("path", "series", "series_of", "volume", "visit", "channels")),
}


class Study(Settings):
    format: PositiveInt = FORMAT
    table: str
    sheet: str | None = None
    encoding: str | None = None
    id: str | None = None
    predictors: tuple[str, ...] = ()
    models: Annotated[tuple[str, ...], Field(min_length=1)]
    folds: Annotated[int, Field(ge=3)] | str = 5
    stratify: Literal["levels", "cut"] = "levels"
    members: PositiveInt = 5
    seed: NonNegativeInt = 0
    link: Literal["logit"] = "logit"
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
    images: Images | None = None
    training: Training = Training()
    model: dict[str, Model] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _all_models_by_default(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        def is_possible(terms: Terms) -> bool:
            needs = {"images": terms.complex_intercept, "predictors": terms.linear_shift}
            return all(given.get(name) for name, needed in needs.items() if needed)

        own = given["model"] if isinstance(given.get("model"), dict) else {}
        models = [name for name in MODELS if is_possible(Terms.parse(name))]
        models += [name for name in own if name not in MODELS]
        return {"models": models or ["POLR"], **given}

    @model_validator(mode="after")
    def _check(self) -> Self:
        for names in (self.models, self.predictors):
            if twice := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"{listing(twice)} is listed twice")
        for name in (*self.models, *self.model):
            self._check_model(name)
        roles = {name.casefold() for name in (self.id, self.outcome.column, self.weights) if name}
        if reserved := [name for name in self.all_predictors if name.casefold() in roles]:
            raise ValueError(f"{listing(reserved)} is the ID, outcome or weight, so no predictor")
        if (self.images or self.exclude) and not self.id:
            raise ValueError("[images] and [exclude] need `id`, the column of patient IDs")
        self._check_external()
        return self

    def _check_external(self) -> None:
        for name in _dotted(self.external):
            if name not in (allowed := sorted({*_OF_A_COHORT, "own_ids"})):
                raise ValueError(f"[external] cannot set {name!r}. {suggestion(name, allowed)}")
        if (other := self.external_study) and other.channel_kinds != self.channel_kinds:
            raise ValueError("[external] must keep the study's channels and their modalities")
        if other and self.images and other.images and other.images.path != self.images.path:
            for name, channel in self.images.channels.items():
                if channel.path and channel.path == other.images.channels[name].path:
                    raise ValueError(f"[external] needs its own `images.channels.{name}.path` too")

    def _check_model(self, name: str) -> None:
        terms = self.terms(name)
        if name in MODELS and terms != name:
            raise ValueError(f"[model.{name}] cannot have other `terms`. Give it a new name.")
        if name not in self.models:
            return
        if Terms.parse(terms).complex_intercept and not self.images:
            raise ValueError(f"model {name!r} needs an [images] section")
        if Terms.parse(terms).linear_shift and not self.predictors_of(name):
            raise ValueError(f"model {name!r} needs `predictors`")

    def terms(self, model: str) -> str:
        terms = self.model.get(model, Model()).terms or model
        if terms not in MODELS:
            defined = [name for name, own in self.model.items() if own.terms in MODELS]
            raise ValueError(
                f"there is no model {terms!r}. {suggestion(terms, [*MODELS, *defined])}"
            )
        return terms

    def predictors_of(self, model: str) -> tuple[str, ...]:
        if not Terms.parse(self.terms(model)).linear_shift:
            return ()
        own = self.model.get(model, Model()).predictors
        return self.predictors if own is None else own

    def training_of(self, model: str) -> Training:
        own = self.model.get(model, Model())
        changed = own.model_fields_set & set(Training.model_fields)
        return self.training.model_copy(update={name: getattr(own, name) for name in changed})

    @property
    def all_predictors(self) -> list[str]:
        of_models = (name for model in self.models for name in self.predictors_of(model))
        return list(dict.fromkeys([*self.predictors, *of_models]))

    @property
    def channel_kinds(self) -> list[str]:
        channels = self.images.every_channel if self.images else []
        return [channel.modality for _, _, channel in channels]

    @property
    def columns(self) -> list[str]:
        """Every column that the study reads."""
        paths = [path for _, path, _ in self.images.every_channel] if self.images else []
        of_scans = (name for path in paths for name in PLACEHOLDER.findall(path) if name != "id")
        roles = [self.id, self.outcome.column, self.weights, self.group, self.folds, *of_scans]
        names = [*roles, *self.all_predictors, *self.include]
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    @property
    def reads_images(self) -> bool:
        return any(Terms.parse(self.terms(model)).complex_intercept for model in self.models)

    def resolved(self) -> dict[str, Any]:
        """Every setting as it takes effect, defaults included. It names no patient."""
        settings = _without_ids(self.model_dump(mode="json"))
        if self.images:
            settings["images"]["shape"] = list(self.images.grid)
        settings["model"] = {
            name: {"terms": self.terms(name), "predictors": list(self.predictors_of(name))}
            | self.training_of(name).read_by(Terms.parse(self.terms(name)))
            for name in self.models
        }
        return settings

    def for_cohort(self, changes: Mapping[str, Any]) -> "Study":
        """This study's variables and scans, as another cohort holds them."""
        settings = self.model_dump(mode="json") | {"model": self.resolved()["model"]}
        for section in ("recode", "missing"):
            settings[section] = {k: v for k, v in settings[section].items() if k in self.columns}
        forgotten = ["external", "group", "folds", "factors", "numeric"]
        for name in changes.get("include") or ():  # A range is replaced, not merged.
            settings["include"].pop(name, None)
        if "table" in changes:
            settings, forgotten = _without_ids(settings), [*forgotten, *_OF_A_FILE]
        return Study.parse(
            overlaid(settings, dict.fromkeys(forgotten), changes), "the other cohort"
        )

    @property
    def external_study(self) -> "Study | None":
        changes = {name: value for name, value in self.external.items() if name != "own_ids"}
        return self.for_cohort(changes) if changes else None


def _dotted(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        is_section = name in ("outcome", "images") and isinstance(value, Mapping)
        yield from (f"{name}.{inner}" for inner in value) if is_section else [name]


def _without_ids(settings: dict[str, Any]) -> dict[str, Any]:
    """Remove, in place, the settings that name single patients."""
    for cohort in (settings, settings.get("external", {})):
        cohort.pop("exclude", None)
        images = cohort.get("images") or {}
        for channel in (images, *images.get("channels", {}).values()):
            channel.pop("series_of", None)
    return settings
