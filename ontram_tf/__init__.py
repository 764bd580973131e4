"""Ordinal neural network transformation models for outcome after stroke.

Names are imported on first use, so that work which needs no network never loads TensorFlow.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0.dev0"

_HOMES = {
    "ComplexShift": "nn.terms",
    "CumulativeIntercept": "nn.terms",
    "FitError": "errors",
    "InputError": "errors",
    "LinearShift": "nn.terms",
    "MissForest": "data.imputation",
    "ONTRAM": "estimator",
    "OntramWarning": "errors",
    "OrdinalNLL": "nn.loss",
    "SimpleIntercept": "nn.terms",
    "astral": "stats.clinical",
    "dragon": "stats.clinical",
    "estimate_effects": "refitting",
    "image_network": "nn.networks",
    "load": "estimator",
    "preprocess_ct": "data.ct",
    "read_scan": "data.scans",
    "thrive": "stats.clinical",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
