"""What is asked of a scan, and the error of one that cannot give it."""

from typing import Literal

from pydantic import NonNegativeInt

from ontram_tf.settings import Settings

Modality = Literal["dwi", "adc", "mri", "ncct", "mask"]
Visit = Literal["first", "last"]
SeriesChoice = int | str | tuple[int | str, ...]


class Wanted(Settings):
    modality: Modality = "dwi"
    series: SeriesChoice | None = None
    volume: NonNegativeInt | None = None
    visit: Visit = "first"


class Unusable(Exception):
    """The rest of a sentence about a scan. Its path is left out, as that may hold a name."""
