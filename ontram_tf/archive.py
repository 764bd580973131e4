"""The saved model: a zip of `model.json` and one `.keras` file per image member. No pickle."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ontram_tf.errors import InputError
from ontram_tf.files import atomic, check_format
from ontram_tf.stats.design import Design
from ontram_tf.stats.linear_fit import LinearFit

FORMAT = 1
FITTED = (
    *(
        "design_",
        "table_fit_",
        "validation_",
        "image_shape_",
        "pretrained_digest_",
        "mean_image_term_",
    ),
    *("_reports", "_epochs", "_separated"),
)
_DESCRIPTION = "model.json"


def write_model(
    path: Path, params: dict[str, Any], fitted: dict[str, Any], networks: list[Any]
) -> None:
    description = {"format": FORMAT, "params": params, "networks": len(networks)} | {
        name.strip("_"): value for name, value in fitted.items()
    }
    with atomic(path) as partial, zipfile.ZipFile(partial, "w") as zipped:
        zipped.writestr(_DESCRIPTION, json.dumps(description, default=_plain))
        for member, network in enumerate(networks):
            with TemporaryDirectory() as folder:
                network.save(file := Path(folder, _network_name(member)))
                zipped.write(file, file.name)


def read_model(path: Path) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
    """The arguments of `write_model`."""
    with _open(path) as zipped:
        if _DESCRIPTION not in zipped.namelist():
            raise InputError(f"{path} is not a saved ONTRAM: it holds no {_DESCRIPTION}.")
        description = json.loads(zipped.read(_DESCRIPTION))
        check_format(path, description["format"], FORMAT)
        networks = [_read_network(zipped, member) for member in range(description["networks"])]
    fitted = {name: description[name.strip("_")] for name in FITTED}
    fitted["image_shape_"] = tuple(fitted["image_shape_"])
    fitted["validation_"] = np.array(fitted["validation_"])
    fitted["design_"] = Design(**_with_arrays(fitted["design_"]))
    if fitted["table_fit_"]:
        fitted["table_fit_"] = LinearFit(**_with_arrays(fitted["table_fit_"]))
    return description["params"], fitted, networks


def is_keras_model(path: Path) -> bool:
    with _open(path) as zipped:
        return "model.weights.h5" in zipped.namelist()


def _open(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a saved model, or it is cut short.") from None


def _network_name(member: int) -> str:
    return f"member-{member}.keras"


def _read_network(zipped: zipfile.ZipFile, member: int) -> Any:
    from ontram_tf.nn.saving import load_network

    with TemporaryDirectory() as folder:
        return load_network(Path(zipped.extract(_network_name(member), folder)))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else asdict(value)


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    is_array = {
        k: isinstance(v, list) and k not in ("interactions", "no_reference")
        for k, v in fields.items()
    }
    return {k: np.array(v) if is_array[k] else v for k, v in fields.items()}
