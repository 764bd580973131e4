"""Training settings and their defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator

from ontram_tf.errors import InputError, suggestion
from ontram_tf.settings.augmentation import AUGMENTATIONS, Augmentation, AugmentationName
from ontram_tf.settings.base import Settings
from ontram_tf.settings.networks import NETWORKS
from ontram_tf.stats.terms import Terms

OF_THE_THESIS = ("thesis", "slice")
# Where other networks train best with other defaults.
_COMPACT = {"epochs": 100, "batch_size": 128, "learning_rate": 0.02, "weight_decay": 0.006}
_FROZEN = {"epochs": 150, "learning_rate": 0.001, "weight_decay": 0.001}
_FROM_SCRATCH = {"learning_rate": 5e-4, "weight_decay": 1e-4, "augmentation": "ct"}

_OF_METHODS = {"exact": (), "keras": ("stages",), "penalised": ("trials",)}
_OF_EPOCHS = ("epochs", "patience", "batch_size", "decay_every", "monitor", "balance_classes")
_OF_IMAGES = ("network", "learning_rate", "weight_decay", "augmentation")


class Stage(Settings):
    """A run of Adam. Without a batch size, each step sees every row."""

    epochs: PositiveInt
    learning_rate: PositiveFloat
    batch_size: PositiveInt | None = None


class Training(Settings):
    """How a model is trained. `read_by` says which settings concern which model."""

    network: str = "thesis"
    pretrained: str | None = None
    epochs: PositiveInt = 60
    patience: PositiveInt = 10
    batch_size: Annotated[int, Field(ge=2)] = 32
    learning_rate: PositiveFloat = 3e-4
    shift_learning_rate: PositiveFloat = 1e-2
    decay_every: PositiveInt | None = None
    weight_decay: NonNegativeFloat = 0
    start_noise: NonNegativeFloat = 0.01
    augmentation: AugmentationName | Augmentation = "mild"
    monitor: Literal["nll", "f1"] = "nll"
    balance_classes: bool = False
    stages: tuple[Stage, ...] = ()
    trials: PositiveInt = 40
    coefficients: dict[str, float] = Field(default_factory=dict)

    @field_validator("network")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in NETWORKS:
            raise ValueError(f"there is no network {name!r}. {suggestion(name, NETWORKS)}")
        return name

    def for_its_network(self) -> Self:
        """These settings, with the network's own defaults for those that were not given."""
        own: dict[str, Any] = {} if self.network in OF_THE_THESIS else _FROM_SCRATCH
        if is_frozen := NETWORKS[self.network].is_frozen:
            own = (_COMPACT if self.network == "compact" else _FROZEN) | {"augmentation": "none"}
        unset = {name: value for name, value in own.items() if name not in self.model_fields_set}
        if (settings := self.model_copy(update=unset)).augmentation != "none" and is_frozen:
            raise InputError(
                f"The network {self.network!r} reads each volume once, so its `augmentation` must "
                'be "none".'
            )
        return settings

    def read_by(self, terms: Terms) -> dict[str, Any]:
        """The settings that have an effect on a model with these terms."""
        names = set(_OF_EPOCHS if terms.is_network else _OF_METHODS.get(terms.method, ()))
        if terms.method == "fixed":
            names.add("coefficients")
        if terms.reads_images:
            names.update(_OF_IMAGES)
        if terms.is_network and ("SI" in terms or terms.reads_table):
            names.add("shift_learning_rate")
        if terms.is_network and "LSx" in terms:
            names.add("start_noise")
        return self.model_dump(mode="json", include=names)

    @property
    def augmentation_ranges(self) -> Augmentation | None:
        named = self.augmentation
        return AUGMENTATIONS[named] if isinstance(named, str) else named
