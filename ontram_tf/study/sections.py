"""The sections of a study file."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ontram_tf.data.matching import PLACEHOLDER
from ontram_tf.data.scans.wanted import Modality, SeriesChoice, Visit, Wanted
from ontram_tf.data.tables.cells import Value, key
from ontram_tf.errors import InputError, listing
from ontram_tf.limits import LIMITS, check_limit
from ontram_tf.settings import Settings, Training

_MASK_SHAPE, _SCAN_SHAPE = (32, 40, 32), (128, 128, 30)


class Outcome(Settings):
    column: str
    levels: Annotated[tuple[Value, ...], Field(min_length=2, max_length=LIMITS["levels"])]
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

    @property
    def fitted_levels(self) -> list[Value]:
        return list(self.levels) if self.cut is None else [0, 1]


class Range(Settings):
    """Both ends belong to it."""

    min: float | None = None
    max: float | None = None


class Channel(Settings):
    path: str | None = None
    modality: Modality = "dwi"
    series: SeriesChoice | None = None
    volume: NonNegativeInt | None = None
    series_of: dict[str, SeriesChoice] = Field(default_factory=dict)  # by patient

    @field_validator("path")
    @classmethod
    def _has_one_placeholder(cls, path: str | None) -> str | None:
        if path is not None and len(set(PLACEHOLDER.findall(path))) != 1:
            raise ValueError("it needs {id}, or one column's name in braces, to find each scan")
        return path

    def wanted(self, own_series: SeriesChoice | None, visit: Visit) -> Wanted:
        series = self.series if own_series is None else own_series
        return Wanted(modality=self.modality, series=series, volume=self.volume, visit=visit)


class Images(Channel):
    """The first channel, and what all share."""

    path: str
    visit: Visit = "first"
    shape: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None
    field_of_view: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | Literal["common", "own"] = (
        "common"
    )
    channels: dict[str, Channel] = Field(default_factory=dict)
    store: str = "volumes"

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_limit("`shape`", grid_voxels=math.prod(self.grid))
        return self

    @property
    def grid(self) -> tuple[int, int, int]:
        return self.shape or (_MASK_SHAPE if self.modality == "mask" else _SCAN_SHAPE)

    @property
    def every_channel(self) -> list[tuple[str, str, Channel]]:
        """Each channel's name in messages, its path and its settings."""
        others = [(f"channel {k!r}", c.path or self.path, c) for k, c in self.channels.items()]
        return [("scan", self.path, self), *others]


class Model(Training):
    """Changes to one model's training; with `terms`, a model under a name of its own."""

    terms: str | None = None
    predictors: tuple[str, ...] | None = None


def cut_index(levels: tuple[Value, ...], cut: Value | None) -> int:
    """The position of the level `cut`. By default it halves the levels: 2 for the mRS."""
    below_top = [key(level) for level in levels[:-1]]
    if cut is not None and key(cut) not in below_top:
        raise InputError(f"The cut {cut!r} must be one of the levels {listing(levels[:-1], 30)}.")
    return len(levels) // 2 - 1 if cut is None else below_top.index(key(cut))
