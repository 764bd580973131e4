"""Training settings and their defaults, shared by the estimator and the study file."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from ontram_tf.errors import InputError, suggestion
from ontram_tf.stats.terms import Terms

Triple = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]
_TYPE_NAME = re.compile(r"(constrained-)?(int|float|str)|Augmentation|Range|[\w-]+\[.*\]")


class Settings(BaseModel):
    """A frozen group of settings that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any], source: str) -> Self:
        """Validate `given`, listing every problem under the name of its `source`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            # Where a key takes several types, pydantic complains once for each, under its name.
            complaints = defaultdict(list)
            for each in error.errors():
                keys = (str(part) for part in each["loc"] if not _TYPE_NAME.fullmatch(str(part)))
                complaints[".".join(keys)].append(each["msg"].removeprefix("Value error, "))
            lines = (
                ": ".join(filter(None, [source, place, ", or: ".join(messages)]))
                for place, messages in complaints.items()
            )
            raise InputError("\n".join(lines)) from None


class Augmentation(Settings):
    """Ranges of the thesis's five random changes. Axes: left-right, back-front, bottom-top."""

    zoom: tuple[PositiveFloat, PositiveFloat] = (0.7, 1.4)
    rotation: Triple = (10, 10, 30)  # degrees about each axis, either way
    shift: Triple = (20 / 128, 20 / 128, 5 / 30)  # shares of the grid, either way
    flip: bool = True
    blur: NonNegativeFloat = 0.2  # the largest standard deviation, in voxels


AUGMENTATIONS = {
    "thesis": Augmentation(),
    "mild": Augmentation(zoom=(0.95, 1.05), rotation=(5, 5, 5), shift=(0.04, 0.04, 0.04)),
    "none": None,
}


class Stage(Settings):
    """A run of Adam. Without a batch size, each step sees every row."""

    epochs: PositiveInt
    learning_rate: PositiveFloat
    batch_size: PositiveInt | None = None


class Training(Settings):
    """How a model is trained. SI-LSx reads only `stages`, and POLR nothing."""

    network: Literal["thesis", "slice"] = "thesis"
    epochs: PositiveInt = 60
    patience: PositiveInt = 10
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: PositiveFloat = 3e-4
    shift_learning_rate: PositiveFloat = 1e-2
    start_noise: NonNegativeFloat = 0.01
    augmentation: Literal["thesis", "mild", "none"] | Augmentation = "mild"
    stages: tuple[Stage, ...] = ()

    def read_by(self, terms: Terms) -> dict[str, Any]:
        """The settings that have an effect on a model with these terms."""
        if not terms.complex_intercept:
            return self.model_dump(mode="json", include=set() if terms.exact else {"stages"})
        of_shift = set() if terms.linear_shift else {"shift_learning_rate", "start_noise"}
        return self.model_dump(mode="json", exclude={"stages"} | of_shift)

    @property
    def augmentation_ranges(self) -> Augmentation | None:
        named = self.augmentation
        return AUGMENTATIONS[named] if isinstance(named, str) else named


def overlaid(base: Any, *changes: Any) -> Any:
    """Settings with each of `changes` laid over them in turn. A change to None removes the key."""
    for change in changes:
        if not isinstance(change, Mapping):
            base = change
            continue
        old = base if isinstance(base, dict) else {}
        merged = old | {name: overlaid(old.get(name), value) for name, value in change.items()}
        base = {name: value for name, value in merged.items() if value is not None}
    return base
