"""The sections of a study file."""

from collections.abc import Mapping
from inspect import signature
from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from ontram_tf.data.tables.cells import Value, key
from ontram_tf.errors import InputError, listing
from ontram_tf.limits import LIMITS
from ontram_tf.settings import Settings, Training, overlaid
from ontram_tf.settings.formula import Interactions, Splines
from ontram_tf.stats.clinical import SCORES, GlucoseUnit, TimeUnit
from ontram_tf.stats.likelihood import Ensemble
from ontram_tf.study.image_section import Images

MAIN = ""  # the name of the image source that [images] itself declares


class Outcome(Settings):
    column: str
    levels: Annotated[tuple[Value, ...], Field(min_length=2, max_length=LIMITS["levels"])]
    missing: tuple[Value, ...] = ()
    ranges: dict[str, tuple[Value, Value]] = Field(default_factory=dict)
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
        known = [*keys, *map(key, self.ranges)]
        if len(set(known)) < len(known) or set(known) & {key(code) for code in self.missing}:
            raise ValueError("each value may stand only once in `levels`, `ranges` and `missing`")
        for name, ends in self.ranges.items():
            low, high = map(key, ends)
            if not {low, high} <= set(keys) or keys.index(low) >= keys.index(high):
                raise ValueError(f"the range {name!r} must name a lower and a higher level")
        for cut in (self.cut, self.score_cut):
            cut_index(self.levels, cut)
        return self

    @property
    def values(self) -> dict[Value, tuple[int, int]]:
        """The levels and then the ranges, each with the indices of its ends."""
        index = {key(level): i for i, level in enumerate(self.levels)}
        ends = {level: (level, level) for level in self.levels} | self.ranges
        return {value: (index[key(low)], index[key(high)]) for value, (low, high) in ends.items()}

    @property
    def split(self) -> int:
        """The index of the highest level on the lower side of the cut."""
        return cut_index(self.levels, self.score_cut if self.cut is None else self.cut)

    @property
    def fitted_levels(self) -> list[Value]:
        return list(self.levels) if self.cut is None else [0, 1]


class Range(Settings):
    """Both ends belong to it."""

    min: float | None = None
    max: float | None = None


class Model(Training):
    """Changes to one model; with `terms`, a model under a name of its own."""

    terms: str | None = None
    predictors: tuple[str, ...] | None = None
    images: str = MAIN
    ensemble: Ensemble | None = None
    splines: Splines | None = None
    interactions: Interactions | None = None
    nonproportional: tuple[str, ...] = ()


class Biomarker(Training):
    """A label that a network learns from the images, to stand in for it as a predictor."""

    column: str
    levels: Annotated[tuple[Value, ...], Field(min_length=2)] = (0, 1)
    images: str = MAIN
    members: PositiveInt | None = None


class Clinical(Settings):
    """The column of each item of the clinical scores, and the units."""

    age: str | None = None
    nihss: str | None = None
    glucose: str | None = None
    glucose_unit: GlucoseUnit | None = None
    delay: str | None = None
    delay_unit: TimeUnit | None = None
    treatment_delay: str | None = None
    treatment_delay_unit: TimeUnit | None = None
    visual_field: str | None = None
    consciousness: str | None = None
    hyperdense_artery: str | None = None
    early_infarct_signs: str | None = None
    mrs_before: str | None = None
    hypertension: str | None = None
    diabetes: str | None = None
    atrial_fibrillation: str | None = None

    def arguments(self, score: str) -> dict[str, str]:
        """For each argument of the score's function, its column or its unit."""
        given = {name: getattr(self, name) for name in signature(SCORES[score]).parameters}
        if absent := [name for name, value in given.items() if value is None]:
            raise ValueError(f"{score} needs {listing(absent)} under [clinical]")
        return given

    def columns(self, score: str) -> dict[str, str]:
        return {k: v for k, v in self.arguments(score).items() if not k.endswith("_unit")}


class ImageSection(Images):
    """The main source of images. Its further sources are written as [images.NAME]."""

    sources: dict[str, Images] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_sources(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        named = {
            k: v for k, v in given.items() if k not in cls.model_fields and isinstance(v, dict)
        }
        return overlaid(dict(given), dict.fromkeys(named), {"sources": named})

    @property
    def by_name(self) -> dict[str, Images]:
        return {MAIN: self, **self.sources}


def cut_index(levels: tuple[Value, ...], cut: Value | None) -> int:
    """The position of the level `cut`. By default it halves the levels: 2 for the mRS."""
    below_top = [key(level) for level in levels[:-1]]
    if cut is not None and key(cut) not in below_top:
        raise InputError(f"The cut {cut!r} must be one of the levels {listing(levels[:-1], 30)}.")
    return len(levels) // 2 - 1 if cut is None else below_top.index(key(cut))
