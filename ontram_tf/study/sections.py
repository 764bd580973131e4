"""The sections of a study file."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from ontram_tf.data.tables.cells import Value, key
from ontram_tf.errors import InputError, listing
from ontram_tf.limits import LIMITS
from ontram_tf.settings import Settings, Training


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
