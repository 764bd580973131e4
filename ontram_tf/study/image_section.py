"""The section of a study file that says where its scans are, and how they are read."""

import math
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from ontram_tf.data.ct.template import default_grid
from ontram_tf.data.matching import PLACEHOLDER
from ontram_tf.data.scans.wanted import CT_WINDOWS, Modality, SeriesChoice, Visit, Wanted
from ontram_tf.limits import check_limit
from ontram_tf.settings import Settings

_MASK_SHAPE, _SCAN_SHAPE = (32, 40, 32), (128, 128, 30)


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
    registration: bool | None = None  # by default, a CT is
    projection: bool | None = None  # by default, of a "cta"
    channels: dict[str, Channel] = Field(default_factory=dict)
    store: str = "volumes"

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_limit("`shape`", grid_voxels=math.prod(self.grid))
        if self.registration and self.modality not in CT_WINDOWS:
            raise ValueError('`registration` needs the modality "ncct" or "cta"')
        if self.projection and self.modality != "cta":
            raise ValueError('`projection` needs the modality "cta"')
        if self._is_projected and self.grid[2] != 1:
            raise ValueError(
                "a projection's `shape` ends in 1. `projection = false` keeps the volume"
            )
        return self

    def wanted(self, own_series: SeriesChoice | None, visit: Visit) -> Wanted:
        registered = self.modality in CT_WINDOWS and self.registration is not False
        space = {"registered": registered, "projected": self._is_projected}
        return super().wanted(own_series, visit).model_copy(update=space)

    @property
    def _is_projected(self) -> bool:
        return self.modality == "cta" and self.projection is not False

    @property
    def grid(self) -> tuple[int, int, int]:
        if self.modality in CT_WINDOWS:
            return self.shape or default_grid(self.modality, self._is_projected)
        return self.shape or (_MASK_SHAPE if self.modality == "mask" else _SCAN_SHAPE)

    @property
    def every_channel(self) -> list[tuple[str, str, Channel]]:
        """Each channel's name in messages, its path and its settings."""
        others = [(f"channel {k!r}", c.path or self.path, c) for k, c in self.channels.items()]
        return [("scan", self.path, self), *others]
