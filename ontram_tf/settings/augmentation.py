"""The random changes that a volume may undergo in training."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat

from ontram_tf.settings.base import Settings

Triple = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


class Augmentation(Settings):
    """Ranges of the random changes, by default the thesis's five.

    Axes: left-right, back-front, bottom-top.
    """

    zoom: tuple[PositiveFloat, PositiveFloat] = (0.7, 1.4)
    rotation: Triple = (10, 10, 30)  # degrees about each axis, either way
    shift: Triple = (20 / 128, 20 / 128, 5 / 30)  # shares of the grid, either way
    flip: bool = True
    blur: NonNegativeFloat = 0.2  # the largest standard deviation, in voxels
    elastic: Triple = (0, 0, 0)  # how far control points move, in shares of the grid, either way
    noise_mean: NonNegativeFloat = 0  # in the volume's values, either way
    noise_sd: NonNegativeFloat = 0  # the largest
    one_at_a_time: bool = False  # each volume gets one of the changes or none, all equally likely


AugmentationName = Literal["thesis", "mild", "ct", "none"]

AUGMENTATIONS: dict[str, Augmentation | None] = {
    "thesis": Augmentation(),
    "mild": Augmentation(zoom=(0.95, 1.05), rotation=(5, 5, 5), shift=(0.04, 0.04, 0.04)),
    # Oliveira et al. (2023): 7.5 mm on the template's grid, and 5 and 2 HU where 100 HU is 1.
    "ct": Augmentation(
        zoom=(1, 1),
        rotation=(10, 10, 10),
        shift=(0, 0, 0),
        blur=0,
        elastic=(7.5 / 182, 7.5 / 218, 7.5 / 182),
        noise_mean=0.05,
        noise_sd=0.02,
        one_at_a_time=True,
    ),
    "none": None,
}
