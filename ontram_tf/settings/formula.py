"""How the predictors enter a linear shift."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import Field

from ontram_tf.errors import InputError, listing
from ontram_tf.settings.base import Settings
from ontram_tf.stats.links import LinkName
from ontram_tf.stats.terms import Terms

Knots = Annotated[int, Field(ge=3, le=7)] | Annotated[tuple[float, ...], Field(min_length=3)]
Splines = dict[str, Knots]
Interactions = tuple[tuple[str, str], ...]
Intervals = Literal["wald", "profile"]


class Formula(Settings):
    link: LinkName = "logit"
    splines: Splines = Field(default_factory=dict)
    interactions: Interactions = ()
    nonproportional: tuple[str, ...] = ()
    intervals: Intervals = "wald"

    @property
    def predictors(self) -> list[str]:
        """Those that it says something about."""
        paired = (name for pair in self.interactions for name in pair)
        return list(dict.fromkeys([*self.splines, *paired, *self.nonproportional]))

    def among(self, predictors: Collection[str]) -> Formula:
        """Without the splines and interactions of other predictors."""
        splines = {name: knots for name, knots in self.splines.items() if name in predictors}
        pairs = tuple(pair for pair in self.interactions if set(pair) <= set(predictors))
        return self.model_copy(update={"splines": splines, "interactions": pairs})

    def check(self, model: str, predictors: Collection[str]) -> None:
        method = Terms.parse(model).method
        if unknown := [name for name in self.predictors if name not in predictors]:
            raise InputError(
                f"{listing(unknown)} stands in `splines`, `interactions` or `nonproportional`, "
                f"but is no predictor of {model}."
            )
        if twice := [first for first, second in self.interactions if first == second]:
            raise InputError(f"{listing(twice)} cannot interact with itself. Use `splines`.")
        if method == "fixed" and any(isinstance(knots, int) for knots in self.splines.values()):
            raise InputError("A fixed model's splines need their knots as a list.")
        if self.nonproportional and method != "exact":
            raise InputError(f"`nonproportional` is for POLR, not for {model}.")
        if self.link != "logit" and method == "penalised":
            raise InputError(f"{model} is a logistic regression, so `link` must be 'logit'.")
