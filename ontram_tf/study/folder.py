"""Who owns a result folder: one study, and one run of it at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ontram_tf.errors import InputError, listing
from ontram_tf.files import PARTIAL_PREFIX
from ontram_tf.results import DESCRIPTION, OWN_NAMES, read_description, write_description

_LIBRARIES = ("ontram-tf", "keras", "numpy", "pandas", "scikit-learn", "scipy", "statsmodels")


@contextmanager
def claim(folder: Path, description: dict[str, Any]) -> Iterator[None]:
    """Lock `folder` and describe its contents, unless they belong to something else.

    A study may take over from one with the same "fingerprint", if each model keeps the
    "fits" that it has finished.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{folder} is in use by another run. Wait, or choose another --out."
        ) from None
    with lock:
        _check_owner(folder, description)
        for part in (folder, folder / "models", folder / "figures"):
            for left_over in part.glob(f"{PARTIAL_PREFIX}*"):
                left_over.unlink()
        versions = {name: version(name) for name in _LIBRARIES}
        write_description(folder, description | {"versions": versions, "finished": False})
        yield
        write_description(folder, read_description(folder) | {"finished": True})


def _check_owner(folder: Path, new: dict[str, Any]) -> None:
    if not (folder / DESCRIPTION).exists():
        if taken := [name for name in OWN_NAMES if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds {listing(taken)} from elsewhere. Choose another --out."
            )
        return
    old = read_description(folder)
    was_scored = (folder / "metrics.csv").exists()
    would_lose = any(
        fit not in new["fits"].get(model, ())
        and (was_scored or (folder / "models" / f"{fit}.json").exists())
        for model, fits in old["fits"].items()
        for fit in fits
    )
    if old["fingerprint"] != new["fingerprint"] or would_lose:
        changed = list(_differences(old["settings"], json.loads(json.dumps(new["settings"]))))
        cause = f"other settings ({listing(changed)})" if changed else "other data"
        raise InputError(f"{folder} holds results for {cause}. Choose another --out, or delete it.")


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    for name in old | new:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{name}.{inner}" for inner in _differences(before, after))
        elif before != after:
            yield name
