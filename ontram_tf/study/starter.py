"""A commented study file, made from a table's columns. It quotes nothing of a single patient."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ontram_tf.data import registry
from ontram_tf.data.tables import Table
from ontram_tf.data.tables.cells import Value, key, quotable, quoted
from ontram_tf.data.tables.columns import MOST_UNDECLARED_LEVELS, Column
from ontram_tf.errors import InputError, listing
from ontram_tf.study.definition import FORMAT
from ontram_tf.study.describe import FEWEST

_ID = re.compile(r"(\b|_)(id|nr|no|number|patient|participant|subject|case|record)|id$", re.I)
_MRS = re.compile(r"mrs|rankin", re.I)
_BEFORE = re.compile(r"^pmrs|pre|before|prior|base|admi|vor", re.I)
_IDENTIFIER = re.compile(r"name|birth|geb|dob\b|date|datum|access|mrn|phone|address|zip", re.I)
# Only these are switched on. Any other column may have been recorded after the outcome.
_BASELINE = {*registry.PREDICTORS, "gender"}
_HEAD = """\
# A study of ontram-tf. A line that starts with # is switched off. Read each line marked CHECK,
# and then run `ontram prepare` and `ontram run` on this file."""
_TAIL = """\
# [include]                  # Who belongs in the study.
# age = { min = 18 }

# [exclude]                  # Single patients, each with a reason.
# "017" = "motion artefact"
"""


@dataclass(frozen=True)
class Starter:
    text: str
    notes: list[str]  # what the file marks CHECK


def starter(
    table: Table, settings: Mapping[str, str | None], outcome: str | None, images: str | None
) -> Starter:
    """`settings` are the file's first lines: `table`, and how to read it."""
    names = [name for name in table.cells.columns.drop_duplicates(keep=False) if name]
    patient_id = _id_column(table, names)
    outcome = str(table[outcome].name) if outcome else _outcome_column(names)
    columns = {n: Column.read(table, n) for n in names if n not in (patient_id, outcome)}
    usable = {name: column for name, column in columns.items() if not _why_unusable(column)}

    lines = [_HEAD, f"format = {FORMAT}"]
    lines += [_line(name, value) for name, value in settings.items() if value]
    lines += [
        _line(
            "id",
            patient_id or "",
            "CHECK: `id` must be a pseudonym, as results show it.",
            on=bool(patient_id),
        )
    ]
    lines += ["", "# CHECK: switch on the predictors that are known when you would predict."]
    lines += ["predictors = [", *map(_predictor, columns.values()), "]"]
    lines += ['# treatment = "arm"          # Adds the stacked bars of a trial.']
    lines += ['# group = "hospital"         # Keeps each hospital whole in one fold.']
    lines += ["", "[outcome]", *_outcome(table, outcome)]
    for section, entries in (("missing", _missing), ("factors", _factors), ("recode", _recodes)):
        lines += ["", f"[{section}]", *(line for c in usable.values() for line in entries(c))]
    lines += ["", *_images(images), "", _TAIL]
    checks = (line.partition("# CHECK: ")[2] for line in lines[1:])
    return Starter("\n".join(lines), [note[0].upper() + note[1:] for note in checks if note])


def _line(name: str, value: Any, comment: str = "", on: bool = True) -> str:
    return _commented(f"{'' if on else '# '}{_name(name)} = {_toml(value)}", comment)


def _commented(code: str, comment: str) -> str:
    return f"{code:28} # {comment}" if comment else code


def _name(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def _toml(value: Any) -> str:
    """JSON's strings, numbers and lists are TOML's too."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(k)} = {_toml(v)}' for k, v in value.items())} }}"
    return json.dumps(value, ensure_ascii=False)


def _value(spelling: str) -> Value:
    number = key(spelling.replace(",", "."))
    return spelling if isinstance(number, str) else int(number) if number % 1 == 0 else number


def _id_column(table: Table, names: list[str]) -> str | None:
    """A few repeats do not disqualify it; `ontram prepare` will name them."""
    named = (name for name in names if _ID.search(name) and not _IDENTIFIER.search(name))
    numbered = (name for name in named if table[name].str.contains(r"\d").mean() > 0.9)
    return next((n for n in numbered if table[n].nunique() > 0.9 * len(table.cells)), None)


def _outcome_column(names: list[str]) -> str | None:
    later = [name for name in names if _MRS.search(name) and not _BEFORE.search(name)]
    later = later or [name for name in names if "outcome" in name.casefold()]
    return later[0] if len(later) == 1 else None


def _outcome(table: Table, name: str | None) -> Iterator[str]:
    if name is None:
        yield _line("column", "", "CHECK: name the outcome, or run `ontram init --outcome COLUMN`.")
        yield _line("levels", [], "Its values, lowest first.")
        return
    column = Column.read(table, name)
    labels = [column.spellings[k] for k in column.labelled] if column.may_be_a_score() else []
    if labels:
        yield f"# The labels of its codes: {listing(labels, 30)}"
        column = Column.read(table, name, like=[0])
    if len(column.spellings) > 5 * MOST_UNDECLARED_LEVELS or _why_unusable(column):
        raise InputError(f"{column.where} is no ordinal outcome. Name another with --outcome.")
    codes = column.suspected_codes()
    levels = [_value(text) for text in column.spellings.values() if text not in codes]
    yield _line("column", name, f"CHECK: {name!r} is taken as the outcome.")
    # Codes that follow the alphabet, as Stata's `encode` makes them, have no order.
    is_alphabetical = labels and labels == sorted(labels) and not labels[0][:1].isdigit()
    if is_alphabetical or not column.is_numeric():
        levels = list(labels) if is_alphabetical else levels
        note = f"CHECK: put the levels of {name!r} in order, lowest first, and switch the line on."
        yield _line("levels", [v for v in levels if quotable([str(v)])], note, on=False)
    else:
        numbers = sorted(level for level in levels if not isinstance(level, str))
        is_mrs = _MRS.search(name) and len(numbers) > 2 and set(numbers) <= {*registry.MRS_LEVELS}
        note = f"CHECK: the levels of {name!r} must run from lowest to highest, with no other code."
        yield _line("levels", registry.MRS_LEVELS if is_mrs else numbers, "" if is_mrs else note)
    yield from _missing(column, under="missing")
    yield _line("cut", 2, "Makes it binary: up to this level against above it.", on=False)


def _why_unusable(column: Column) -> str:
    distinct = len(column.spellings)
    if (
        _IDENTIFIER.search(column.name)
        or len(quotable(list(column.spellings.values())[:3])) == 0 < distinct
    ):
        return "a date or an identifier"
    if distinct < 2:
        return "constant" if distinct else "empty"
    is_free = distinct > MOST_UNDECLARED_LEVELS or 2 < distinct > column.keys.count() / 2
    return f"{distinct} different texts" if is_free and not column.is_numeric() else ""


def _predictor(column: Column) -> str:
    why, gaps = _why_unusable(column), column.keys.isna().sum()
    kind = "numbers" if column.is_numeric() else f"{len(column.spellings)} levels"
    is_on = not why and column.name.casefold() in _BASELINE
    code = f"    {'' if is_on else '# '}{_toml(column.name)},"
    return _commented(code, why or kind + (f", {gaps} gaps" if gaps else ""))


def _missing(column: Column, under: str | None = None) -> Iterator[str]:
    if codes := column.suspected_codes():
        note = f"CHECK: in {column.name!r}, {listing(codes)} is taken to mean unknown."
        yield _line(under or column.name, list(map(_value, codes)), note)


def _factors(column: Column) -> Iterator[str]:
    if column.may_be_coded():
        note = f"CHECK: if {column.name!r} holds codes for categories, switch its line on."
        yield _line(column.name, 1, note, on=False)
    elif not column.is_numeric():
        # A rare text may be a remark about a patient.
        counts = (
            column.factor().value_counts(sort=False).drop(column.suspected_codes(), errors="ignore")
        )
        if levels := counts.index[counts >= FEWEST].tolist():
            mix = len(column.words) < len(column.spellings) or column.abbreviations()
            note = (
                f"CHECK: {column.name!r} may spell one level in two ways"
                if mix
                else "The reference"
            )
            yield _line(column.name, levels[0], f"{note}, among {quoted(levels)}.", on=False)


def _recodes(column: Column) -> Iterator[str]:
    codes = column.suspected_codes()
    words = [word for word in column.words if word not in codes]
    if words and column.is_numeric():
        # A word without a digit may be a name in the wrong cell.
        recodes = {w: n for w, n in column.likely_recodes().items() if w in words and n != "NA"}
        what = listing(recodes) if recodes else "text"
        note = f"CHECK: {column.name!r} mixes numbers with {what}. Recode it to use it."
        yield _line(column.name, recodes or {"text": "NA"}, note, on=False)


def _images(path: str | None) -> Iterator[str]:
    yield "[images]" if path else "# [images]"
    note = "A DICOM folder or NIfTI file; {id} or any {column}."
    yield _line("path", path or "scans/{id}", note, on=bool(path))
    yield _line("modality", "dwi", "dwi, adc, mri, ncct, cta or mask.", on=bool(path))
    yield _line("shape", [128, 128, 30], "A smaller grid trains faster.", on=False)
    yield from ("", "[training]")
    yield _line("network", "compact", 'Made for a few hundred patients. "thesis" is the 3D CNN.')
