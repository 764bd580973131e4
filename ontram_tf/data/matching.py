"""Finding each patient's scan from a path pattern. An ID is matched, never put into a path."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ontram_tf.errors import InputError, listing


def find_scans(folder: Path, pattern: str, known: Iterable[str] = ()) -> dict[str, Path]:
    """The ID in, and the path of, everything that `pattern` matches. It may use * as well.

    Where a name can be read in several ways, as P_01_dwi under {id}_*, the longest `known` ID wins.
    """
    pattern, known = Path(pattern).as_posix(), set(map(plain_id, known))
    if "{id}*" in pattern or "*{id}" in pattern:
        raise InputError(f"In {pattern!r}, put a separator between {{id}} and *, as in {{id}}_*.")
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
            found[(in_table or ids)[-1]].append(folder / name)
    if not found:
        raise InputError(f"No scan matches {folder / pattern}. Check `images.path`.")
    if several := [patient for patient, paths in found.items() if len(paths) > 1]:
        raise InputError(f"{pattern!r} matches several scans for {listing(several)}. Narrow it.")
    return {patient: paths[0] for patient, paths in found.items()}


def plain_id(patient: str) -> str:
    """An ID without what a spreadsheet or a typist changes: 007, 7 and 7.0 are alike."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", patient)
    return number[1] if number else patient.casefold()


def match_ids(in_table: Sequence[str], in_scans: Iterable[str]) -> dict[str, str]:
    """Table ID -> scan ID. They may be spelt differently where that is unambiguous."""
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, ids in enumerate((in_table, in_scans)):
        for patient in ids:
            groups[plain_id(patient)][side].append(patient)

    matches = {}
    for rows, scans in groups.values():
        if len(rows) == len(scans) == 1:
            matches[rows[0]] = scans[0]
        elif set(rows) == set(scans):
            matches |= {patient: patient for patient in rows}
        elif rows and scans:
            raise InputError(
                f"The table's IDs {listing(rows)} and the scans' IDs {listing(scans)} cannot be "
                "paired safely. Spell them the same on both sides."
            )
    return matches
