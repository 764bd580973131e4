"""What a model's name says about its transformation function."""

from dataclasses import dataclass

from ontram_tf.errors import InputError, suggestion

MODELS = ("POLR", "SI-LSx", "CIb", "CIb-LSx")


@dataclass(frozen=True)
class Terms:
    """h = intercept - shift, where the intercept is simple (SI) or comes from the image (CIb)."""

    complex_intercept: bool
    linear_shift: bool
    exact: bool = False

    @classmethod
    def parse(cls, name: str) -> "Terms":
        if name not in MODELS:
            raise InputError(f"There is no model {name!r}. {suggestion(str(name), MODELS)}")
        if name == "POLR":
            return cls(complex_intercept=False, linear_shift=True, exact=True)
        intercept, *shifts = name.split("-")
        return cls(complex_intercept=intercept == "CIb", linear_shift="LSx" in shifts)

    @property
    def warm_start(self) -> str | None:
        """The model whose trained network this one starts from."""
        return "CIb" if self.complex_intercept and self.linear_shift else None
