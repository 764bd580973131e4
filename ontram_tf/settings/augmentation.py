"""The random changes that a volume may undergo in training."""

from pydantic import NonNegativeFloat, PositiveFloat

from ontram_tf.settings.base import Settings

Triple = tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]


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
