"""Training settings and their defaults."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ontram_tf.settings.augmentation import AUGMENTATIONS, Augmentation
from ontram_tf.settings.base import Settings
from ontram_tf.stats.terms import Terms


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
