"""What the text of a cell means: a number, a word, a gap, or a code with a label."""

import re
from collections.abc import Collection, Iterable, Mapping

from ontram_tf.data.tables.table import Table
from ontram_tf.errors import InputError, listing

Value = int | float | str
Key = float | str
Meaning = tuple[Key, str]  # and how it is spelt

# "None" is absent on purpose: it is a real answer to "which anticoagulant?".
_GAPS = {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "#null!", ".", "?"} | {
    *("#n/a", "#nv", "#n/d", "#n/b", "#saknas!", "#i/t")  # Excel's #N/A in several languages
}
MAYBE_GAPS = {
    *("unknown", "missing", "n.d.", "nd", "not done", "not known", "not recorded", "refused"),
    *("unbekannt", "k.a.", "-", "--", "#div/0!", "#value!", "#ref!"),
}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_NEARLY_A_NUMBER = re.compile(r"[-+<>=≤≥~]*\s*[\d.,'\s]+(e[-+]?\d+)?[+%]?")
_DATE = re.compile(r"\d{1,4}[-./ ]+\w{1,9}[-./ ]+\d{2,4}|^(19|20)\d{6}$")
_MOST_QUOTED_TEXTS = 12


def key(value: Value, decimal: str = ".") -> Key:
    """What a cell means, so that 2 matches 2.0 and Yes matches YES."""
    text = " ".join(str(value).casefold().split())
    number = text.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        number = number.translate(str.maketrans(",.", ".,"))
    return float(number) if _NUMBER.fullmatch(number) else text


def is_gap(cell: str) -> bool:
    return key(cell) in _GAPS


def is_nearly_a_number(value: Value) -> bool:
    """As 89+ and <3 are."""
    return bool(_NEARLY_A_NUMBER.fullmatch(str(value)))


def quotable(texts: Collection[str]) -> list[str]:
    """The texts that a message may show: no date, and no words if they could be names."""
    are_few = len(texts) <= _MOST_QUOTED_TEXTS
    return [t for t in texts if (are_few or is_nearly_a_number(t)) and not _DATE.search(t)]


def quoted(texts: Collection[str]) -> str:
    return listing(shown) if (shown := quotable(texts)) else f"{len(texts)} different texts"


def meanings(
    table: Table,
    name: str,
    recode: Mapping[str, Value],
    missing: Iterable[Value],
    like: Collection[Value],
) -> dict[str, Meaning]:
    """Each different cell that is no gap, commonest first, with its meaning.

    A code stands for its label if all codes have one. Where the study names values of this
    column, `like` holds them, and shows whether it speaks of codes or of labels.
    """
    column, where = table[name], f"{table.path}, column {name!r}"
    texts = _ungrouped(column.value_counts().index.tolist(), table, where)
    labels = table.labels.get(str(column.name), {})
    if sum(map(is_nearly_a_number, labels.values())) > len(labels) / 2:
        # Stata's `encode` gives the values 0 to 6 the codes 1 to 7, which mean nothing.
        texts, labels = {cell: labels.get(cell, text) for cell, text in texts.items()}, {}

    # The study file may spell a number in its own way or in the table's.
    marks = (table.decimal, ".")
    recoded = {key(old, mark): new for old, new in recode.items() for mark in marks}
    gaps = _GAPS | {key(code, mark) for code in missing for mark in marks}
    found: dict[str, Meaning] = {}
    labelled: dict[str, Meaning] = {}
    for cell, text in texts.items():
        keys = [key(text, table.decimal), *([key(labels[cell])] if cell in labels else [])]
        if new := [recoded[each] for each in keys if each in recoded]:
            if key(new[0]) not in gaps:
                found[cell] = labelled[cell] = key(new[0]), str(new[0])
        elif gaps.isdisjoint(keys):
            found[cell] = keys[0], text
            if cell in labels:
                labelled[cell] = keys[1], labels[cell]

    names_words = any(isinstance(key(value), str) for value in like)
    if names_words or (not like and len(labelled) == len(found)):
        return found | labelled
    _check_codes({cell: labels[cell] for cell in labelled if found[cell] != labelled[cell]}, where)
    # A 99 labelled "unknown" must not pass as a number.
    return found | {cell: each for cell, each in labelled.items() if each[0] in MAYBE_GAPS}


def _check_codes(labels: Mapping[str, str], where: str) -> None:
    for code, label in labels.items():
        if (number := re.match(r"(\d+) *[-=:.)]? +\D", label)) and key(number[1]) != key(code):
            raise InputError(
                f"{where}: the code {code} is labelled {label!r}, so either number may be meant. "
                "Use the labels in the study file, or recode them."
            )


def _ungrouped(cells: list[str], table: Table, where: str) -> dict[str, str]:
    """Each cell without the marks that group thousands, where they surely do."""
    point, other = (r"\.", ",") if table.decimal == "." else (",", r"\.")

    def matching(pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, cells))

    head = r"[-+]?[1-9]\d{0,2}"
    # 12.345 beside 950 may be twelve thousand, if nothing else in the table shows its locale.
    unclear = matching(rf"{head}{point}\d{{3}}") if table.decimal_from == "guess" else []
    if unclear and matching(r"\d{2,3}"):
        raise InputError(
            f"{where}: in {listing(unclear, 3)}, the mark may group thousands. Set `decimal` to "
            '"." or ",".'
        )
    surely = matching(rf"{head}{other}\d{{3}}({other}\d{{3}})*({other}\d{{3}}|{point}\d+)")
    marks = rf"[\s'\u2019{other if surely or table.decimal_from == 'study' else ''}]"
    grouped = matching(rf"{head}({marks}\d{{3}})+({point}\d+)?")
    return dict(zip(cells, cells, strict=True)) | {c: re.sub(marks, "", c) for c in grouped}
