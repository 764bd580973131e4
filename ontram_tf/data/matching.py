"""Finding each patient's scan from a path pattern. An ID is matched, never put into a path."""

import glob
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from ontram_tf.errors import InputError, listing

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


def locate(
    folder: Path, pattern: str, keys: pd.Series, rows: pd.Index
) -> tuple[dict[Hashable, list[Path]], list[str]]:
    """The paths of each of `rows` that has any, and the names of the scans that no row claims.

    `keys` holds what each line of the table puts at the placeholder. It may be an identifier, and
    a path may hold a name, so messages give only line numbers.
    """
    found, own = find_scans(folder, pattern, keys), keys[rows][keys[rows] != ""]
    placeholder = PLACEHOLDER.findall(pattern)[0]
    if placeholder != "id" and len(twice := own.index[own.map(plain_id).duplicated(keep=False)]):
        raise InputError(f"The patients on line {listing(twice)} share their {placeholder!r}.")
    matches, unclear = match_ids(own.unique().tolist(), found)
    if unclear:
        raise InputError(
            f"The {placeholder!r} on line {listing(own.index[own.isin(unclear)])} cannot be paired "
            "safely with a scan, as with 7 beside 07 and 007. Spell it the same on both sides."
        )
    if len(own) and not matches:
        raise InputError(
            f"No {placeholder!r} of the table stands in any of the {len(found)} paths that "
            f"{pattern!r} matches. Check `id` and `images.path`."
        )
    known = set(keys.map(plain_id)) - {""}
    unclaimed = (name for name in sorted(found, key=natural) if plain_id(name) not in known)
    strays = [name for name in unclaimed for _ in found[name]]
    return {line: found[matches[key]] for line, key in own.items() if key in matches}, strays


def find_scans(folder: Path, pattern: str, known: Iterable[str] = ()) -> dict[str, list[Path]]:
    """Everything that `pattern` matches, by the text at its placeholder. It may use * as well.

    Where a name can be read in several ways, as P_01_dwi under {id}_*, the longest `known` ID wins.
    """
    given, known = pattern, set(map(plain_id, known))
    pattern = PLACEHOLDER.sub("{id}", Path(pattern).as_posix())
    if "{id}*" in pattern or "*{id}" in pattern:
        raise InputError(f"In {given!r}, put a separator between the braces and *, as in {{id}}_*.")
    pieces = re.split(r"(\{id\}|\*)", pattern)
    wildcards = "".join("*" if i % 2 else glob.escape(piece) for i, piece in enumerate(pieces))
    before, _, after = re.escape(pattern).replace(r"\*", "[^/]*").partition(r"\{id\}")
    after = after.replace(r"\{id\}", "(?P=id)")
    found = defaultdict(list)
    for name in sorted(glob.glob(re.sub(r"\*+", "*", wildcards), root_dir=folder)):  # noqa: PTH207
        path = Path(name).as_posix()
        regexes = (f"{before}(?P<id>[^/]{{{length}}}){after}" for length in range(1, len(path) + 1))
        if ids := [match["id"] for regex in regexes if (match := re.fullmatch(regex, path))]:
            in_table = [patient for patient in ids if plain_id(patient) in known]
            # A wrong reading of a stray's name could take a surname for part of its ID.
            found[in_table[-1] if in_table else ids[0] if len(ids) == 1 else ""].append(
                folder / name
            )
    if not found:
        raise InputError(f"No scan matches {folder / given}. Check `images.path`.")
    return dict(found)


def plain_id(patient: str) -> str:
    """An ID without what a spreadsheet or a typist changes: 007, 7 and 7.0 are alike."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", patient)
    return number[1] if number else patient.casefold()


def natural(text: str) -> str:
    """A key that sorts 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), text.casefold()) + "\n" + text


def in_natural_order(ids: pd.Series) -> pd.Series:
    return ids.sort_values(key=lambda texts: texts.map(natural), kind="stable")


def match_ids(in_table: Sequence[str], in_scans: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Table ID -> scan ID, which may be spelt differently; and the IDs where that is ambiguous."""
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((in_table, in_scans)):
        for patient in ids:
            groups[plain_id(patient)][side].append(patient)

    matches, unclear = {}, []
    for rows, scans in groups.values():
        if len(rows) == len(scans) == 1:
            matches[rows[0]] = scans[0]
        elif set(rows) == set(scans):
            matches |= {patient: patient for patient in rows}
        elif rows and scans:
            unclear += rows
    return matches, unclear
