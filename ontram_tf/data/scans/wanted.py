"""What is asked of a scan, and the error of one that cannot give it."""

from typing import Literal

from pydantic import NonNegativeInt

from ontram_tf.settings import Settings

Modality = Literal["dwi", "adc", "mri", "ncct", "cta", "mask"]
Visit = Literal["first", "last"]
SeriesChoice = int | str | tuple[int | str, ...]
CT_WINDOWS = {"ncct": 100, "cta": 200}  # Hounsfield units from 0 that a network sees


class Wanted(Settings):
    modality: Modality = "dwi"
    series: SeriesChoice | None = None
    volume: NonNegativeInt | None = None
    visit: Visit = "first"
    registered: bool = False  # to the template; the first channel decides this and the next
    projected: bool = False

    @property
    def in_template(self) -> bool:
        return self.registered or self.projected


class Unusable(Exception):
    """The rest of a sentence about a scan. Its path is left out, as that may hold a name."""
