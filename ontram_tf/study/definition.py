"""The study file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from ontram_tf.data.columns import Value, key
from ontram_tf.data.scans import Modality
from ontram_tf.errors import InputError, listing, suggestion
from ontram_tf.files import check_format, write_text
from ontram_tf.settings import Settings, Training
from ontram_tf.stats.terms import MODELS, Terms

FORMAT = 1
_DEFAULT_SHAPES = {"dwi": (128, 128, 30), "mask": (32, 40, 32)}


class Outcome(Settings):
    column: str
    levels: Annotated[tuple[Value, ...], Field(min_length=2)]
    missing: tuple[Value, ...] = ()
    cut: Value | None = None
    score_cut: Value | None = None

    @field_validator("levels", mode="before")
    @classmethod
    def _as_in_a_table(cls, levels: Any) -> Any:
        """true is the text True, and 2.0 the level 2."""
        if not isinstance(levels, list | tuple):
            return levels
        texts = (str(level) if isinstance(level, bool) else level for level in levels)
        return [int(v) if isinstance(v, float) and v.is_integer() else v for v in texts]

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys = [key(level) for level in self.levels]
        if len(set(keys)) < len(keys) or set(keys) & {key(code) for code in self.missing}:
            raise ValueError("each value may stand only once in `levels` and `missing`")
        for cut in (self.cut, self.score_cut):
            cut_index(self.levels, cut)
        return self

    @property
    def split(self) -> int:
        """The index of the highest level on the lower side of the cut."""
        return cut_index(self.levels, self.score_cut if self.cut is None else self.cut)


class Images(Settings):
    path: str
    modality: Modality = "dwi"
    shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    series: int | str | None = None
    volume: NonNegativeInt | None = None
    store: str = "volumes"

    @field_validator("path")
    @classmethod
    def _has_id(cls, path: str) -> str:
        if "{id}" not in path:
            raise ValueError("it needs {id} where the patient's ID stands")
        return path

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.shape or _DEFAULT_SHAPES[self.modality]


class Model(Training):
    """Changes to one model's training; with `terms`, a model under a name of its own."""

    terms: str | None = None
    predictors: tuple[str, ...] | None = None


class Study(Settings):
    format: PositiveInt = FORMAT
    table: str
    id: str | None = None
    predictors: tuple[str, ...] = ()
    models: Annotated[tuple[str, ...], Field(min_length=1)]
    folds: Annotated[int, Field(ge=3)] | str = 5
    stratify: Literal["levels", "cut"] = "levels"
    members: PositiveInt = 5
    seed: NonNegativeInt = 0
    link: Literal["logit"] = "logit"
    weights: str | None = None
    decimal: Literal[".", ","] | None = None
    synthetic: bool = False
    outcome: Outcome
    recode: dict[str, dict[str, Value]] = Field(default_factory=dict)
    missing: dict[str, tuple[Value, ...]] = Field(default_factory=dict)
    factors: dict[str, tuple[Value, ...] | Value] = Field(default_factory=dict)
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
        if self.images and not self.id:
            raise ValueError("[images] needs `id`, the column that names each patient's scan")
        return self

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
    def reads_images(self) -> bool:
        return any(Terms.parse(self.terms(model)).complex_intercept for model in self.models)

    def resolved(self) -> dict[str, Any]:
        """Every setting as it takes effect, defaults included."""
        settings = self.model_dump(mode="json")
        if self.images:
            settings["images"]["shape"] = list(self.images.grid)
        settings["model"] = {
            name: {"terms": self.terms(name), "predictors": list(self.predictors_of(name))}
            | self.training_of(name).read_by(Terms.parse(self.terms(name)))
            for name in self.models
        }
        return settings


def cut_index(levels: tuple[Value, ...], cut: Value | None) -> int:
    """The position of the level `cut`. By default it halves the levels: 2 for the mRS."""
    below_top = [key(level) for level in levels[:-1]]
    if cut is not None and key(cut) not in below_top:
        raise InputError(f"The cut {cut!r} must be one of the levels {listing(levels[:-1], 30)}.")
    return len(levels) // 2 - 1 if cut is None else below_top.index(key(cut))


def read_study(path: Path, *changes: Mapping[str, Any]) -> Study:
    """Read a study file, with `changes` laid over it. A change to None removes the key."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}") from None
    if isinstance(found := settings.get("format"), int):
        check_format(path, found, FORMAT)
    for change in changes:
        settings = _overlaid(settings, change)
    return Study.parse(settings, str(path))


def write_study(path: Path, settings: Mapping[str, Any]) -> None:
    """Write a study file, unless that would replace a different one."""
    Study.parse(settings, str(path))
    text = tomli_w.dumps({"format": FORMAT, **settings})
    if path.exists() and path.read_text(encoding="utf-8") != text:
        raise InputError(f"{path} exists with other settings. Choose another folder.")
    write_text(path, text)


def _overlaid(base: Any, change: Any) -> Any:
    if not isinstance(change, Mapping):
        return change
    base = base if isinstance(base, dict) else {}
    merged = base | {name: _overlaid(base.get(name), value) for name, value in change.items()}
    return {name: value for name, value in merged.items() if value is not None}
