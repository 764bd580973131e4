"""What every group of settings shares: checking, and laying one over another."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    model_validator,
)

from ontram_tf.errors import InputError, suggestion

_TYPE_NAME = re.compile(r"(constrained-)?(int|float|str)|Augmentation|Range|tuple|[\w-]+\[.*\]")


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
