"""Reading and writing study files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from ontram_tf.errors import InputError
from ontram_tf.files import check_format, write_text
from ontram_tf.settings import overlaid
from ontram_tf.study.definition import FORMAT, Study


def read_study(path: Path, *changes: Mapping[str, Any]) -> Study:
    """Read a study file, with `changes` laid over it."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        hint = " In a path, write / for \\." if "escape" in str(error).lower() else ""
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.{hint}") from None
    if isinstance(found := settings.get("format"), int):
        check_format(path, found, FORMAT)
    return Study.parse(overlaid(settings, *changes), str(path))


def write_study(path: Path, settings: Mapping[str, Any]) -> None:
    Study.parse(settings, str(path))
    write_unless_different(path, tomli_w.dumps({"format": FORMAT, **settings}))


def write_unless_different(path: Path, text: str) -> None:
    if path.exists() and path.read_bytes().replace(b"\r\n", b"\n") != text.encode():
        raise InputError(f"{path} exists with other settings. Choose another place, or delete it.")
    write_text(path, text)
