"""What a model's name says about its transformation function."""

from dataclasses import dataclass
from typing import Literal

from ontram_tf.errors import InputError, suggestion

THESIS_MODELS = ("POLR", "SI-LSx", "CIb", "CIb-LSx")
Method = Literal["exact", "keras", "penalised", "fixed"]
_WITHOUT_KERAS: dict[str, tuple[str, Method]] = {
    "POLR": ("SI-LSx", "exact"),
    "SI": ("SI", "exact"),
    "LR": ("SI-LSx", "penalised"),
    "fixed": ("SI-LSx", "fixed"),
}
# The table enters once at most, and so does the image.
_COMPOSED = (
    *(f"SI{table}{image}" for image in ("", "-CSb") for table in ("", "-LSx", "-CSx")),
    *(f"CIb{table}" for table in ("", "-LSx", "-CSx")),
)
MODELS = tuple(dict.fromkeys([*THESIS_MODELS, *_COMPOSED, *_WITHOUT_KERAS]))


@dataclass(frozen=True)
class Terms:
    """h = intercept - shifts.

    The intercept is simple (SI) or comes from the image (CIb). A shift is linear in the table
    (LSx), or a network of the table (CSx) or of the image (CSb).
    """

    parts: frozenset[str]
    method: Method = "keras"

    @classmethod
    def parse(cls, name: str) -> Terms:
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. {suggestion(str(name), MODELS)}")
        parts, method = _WITHOUT_KERAS.get(name, (name, "keras"))
        return cls(frozenset(parts.split("-")), method)

    def __contains__(self, part: str) -> bool:
        return part in self.parts

    @property
    def reads_images(self) -> bool:
        return "CIb" in self or "CSb" in self

    @property
    def reads_table(self) -> bool:
        return "LSx" in self or "CSx" in self

    @property
    def is_network(self) -> bool:
        """Whether it needs validation rows. The other models are convex."""
        return self.reads_images or "CSx" in self

    @property
    def has_intervals(self) -> bool:
        return "LSx" in self and self.method in ("exact", "keras")

    @property
    def warm_start(self) -> str | None:
        """The model whose trained network this one starts from."""
        return "CIb" if {"CIb", "LSx"} <= self.parts else None
