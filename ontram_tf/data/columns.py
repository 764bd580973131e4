"""From a column of text to numbers, a factor or outcome levels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ontram_tf.data.tables import Table
from ontram_tf.errors import InputError, listing

Value = int | float | str
Key = float | str

# "None" is absent on purpose: it is a real answer to "which anticoagulant?".
_GAPS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "#null!", ".", "?"}
_MAYBE_GAPS = {"unknown", "missing", "n.d.", "nd", "not done", "--", "#div/0!", "#value!", "#ref!"}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_NEARLY_A_NUMBER = re.compile(r"[-+<>=≤≥~]*\s*[\d.,'\s]+(e[-+]?\d+)?[+%]?")
_MOST_UNDECLARED_LEVELS = 20
_USUAL_CODES = {sign * (10.0**digits - 1) for sign in (1, -1) for digits in range(1, 7)}


def key(value: Value, decimal: str = ".") -> Key:
    """What a cell means, so that 2 matches 2.0 and Yes matches YES."""
    text = " ".join(str(value).casefold().split())
    number = text.replace("\N{MINUS SIGN}", "-")
    if decimal == ",":
        number = number.translate(str.maketrans(",.", ".,"))
    return float(number) if _NUMBER.fullmatch(number) else text


@dataclass(frozen=True)
class Column:
    """A column after recoding: its cells' meanings, with NaN for gaps, and how they are spelt."""

    name: str
    where: str
    keys: pd.Series
    spellings: dict[Key, str]

    @classmethod
    def read(
        cls,
        table: Table,
        name: str,
        recode: Mapping[str, Value] | None = None,
        missing: Iterable[Value] = (),
    ) -> "Column":
        cells = table[name]
        _check_grouping(table, name)
        # The study file may spell a number in its own way or in the table's.
        marks = (table.decimal, ".")
        recoded = {key(old, mark): new for old, new in (recode or {}).items() for mark in marks}
        gaps = _GAPS | {key(code, mark) for code in missing for mark in marks}
        meanings: dict[str, Key] = {}
        spellings: dict[Key, str] = {}
        for cell in cells.value_counts().index:  # The commonest spelling comes first.
            meaning, spelling = key(cell, table.decimal), cell
            if meaning in recoded:
                meaning, spelling = key(recoded[meaning]), str(recoded[meaning])
            if meaning not in gaps:
                meanings[cell] = meaning
                spellings.setdefault(meaning, spelling)
        return cls(name, f"{table.path}, column {name!r}", cells.map(meanings), spellings)

    def __getitem__(self, rows: pd.Index) -> "Column":
        keys = self.keys.loc[rows]
        present = set(keys.dropna())
        spellings = {k: text for k, text in self.spellings.items() if k in present}
        return Column(self.name, self.where, keys, spellings)

    def numbers(self) -> pd.Series:
        if words := [text for k, text in self.spellings.items() if isinstance(k, str)]:
            raise InputError(
                f"{self.where} should hold numbers, but has {listing(words)} "
                f"(first on line {self._first_line(words[0])})."
            )
        if np.isinf(numbers := self.keys.astype(float)).any():
            raise InputError(f"{self.where} holds a number too large to be meant.")
        return numbers

    def indices(self, levels: Sequence[Value], remedy: str) -> pd.Series:
        """Each cell's position among `levels`, with NaN for gaps."""
        position = {key(level): index for index, level in enumerate(levels)}
        if unknown := [text for k, text in self.spellings.items() if k not in position]:
            raise InputError(
                f"{self.where} has {listing(unknown)} (first on line "
                f"{self._first_line(unknown[0])}), outside the levels {list(levels)}. {remedy}"
            )
        return self.keys.map(position).astype(float)

    def predictor(self, factor: Value | Sequence[Value] | None = None) -> pd.Series:
        """Numbers or a factor. `factor` declares the levels, or only the reference level."""
        if not self.spellings:
            raise InputError(f"{self.where} is empty. Remove it from the predictors.")
        if factor is None and self._is_numeric():
            return self._numbers_with_remedy()
        if factor is None and len(self.spellings) > _MOST_UNDECLARED_LEVELS:
            raise InputError(
                f"{self.where} has {len(self.spellings)} different texts, such as "
                f"{listing(self.spellings.values(), 3)}. If it is a factor, name its reference "
                "level under [factors]."
            )
        return self.factor(factor)

    def factor(self, declared: Value | Sequence[Value] | None = None) -> pd.Series:
        levels = list(declared) if isinstance(declared, list | tuple) else self._levels(declared)
        levels = [level for level in levels if key(level) in self.spellings]
        codes = self.indices(levels, "Add them under [factors].").fillna(-1).astype(int)
        categories = [str(level) for level in levels]
        return pd.Series(pd.Categorical.from_codes(codes, categories), self.keys.index)

    def suspected_codes(self) -> list[str]:
        """Words such as "unknown", and numbers such as 999 or -1 that lie apart from the rest."""
        numbers = {k for k in self.spellings if isinstance(k, float)}
        others = numbers - _USUAL_CODES
        low, high = min(others, default=-np.inf), max(others, default=np.inf)
        margin = max((high - low) / 2, 2)
        far = {k for k in numbers - others if k < 0 <= low or max(k - high, low - k) >= margin}
        return [text for k, text in self.spellings.items() if k in far | _MAYBE_GAPS]

    def may_be_coded(self) -> bool:
        """Whether the values are 1, 2, 3, ..., as a registry's codes for categories are."""
        count = len(self.spellings)
        return 3 <= count <= 9 and set(self.spellings) == set(range(1, count + 1))

    def _is_numeric(self) -> bool:
        numeric = [k for k in self.spellings if _NEARLY_A_NUMBER.fullmatch(str(k))]
        most_values = len(numeric) > max(2, len(self.spellings) / 2)
        return most_values or self.keys.isin(numeric).sum() >= self.keys.count() / 2

    def _numbers_with_remedy(self) -> pd.Series:
        try:
            return self.numbers()
        except InputError as error:
            words = [text for k, text in self.spellings.items() if isinstance(k, str)]
            example = "".join(f'\n"{word}" = {_guess(word)}' for word in words[:3])
            raise InputError(
                f"{error} Recode them in the study file, for instance\n\n"
                f'[recode."{self.name}"]{example}\n\n'
                "or list the column under [factors]. If the decimal mark is misread, set `decimal`."
            ) from None

    def _levels(self, reference: object) -> list[Value]:
        keys = sorted(self.spellings, key=lambda k: (isinstance(k, str), k))
        if reference is not None:
            if (first := key(str(reference))) not in keys:
                raise InputError(
                    f"{self.where} has no level {reference!r} to be the reference. It has "
                    f"{listing(self.spellings.values())}."
                )
            keys.sort(key=lambda k: k != first)
        return [f"{k:.15g}" if isinstance(k, float) else self.spellings[k] for k in keys]

    def _first_line(self, spelling: str) -> int:
        meaning = next(k for k, text in self.spellings.items() if text == spelling)
        return int(self.keys.index[self.keys == meaning][0])


def _check_grouping(table: Table, name: str) -> None:
    """12.345 beside 950 may be twelve thousand, if nothing else in the table shows its locale."""
    if not table.decimal_is_guessed:
        return
    values = pd.Series(table[name].unique())
    marked = values[values.str.fullmatch(rf"[1-9]\d{{0,2}}[{table.decimal}]\d{{3}}")]
    if len(marked) and values.str.fullmatch(r"\d{2,3}").any():
        raise InputError(
            f"{table.path}, column {name!r}: in {listing(marked, 3)}, the mark may group "
            'thousands. Set `decimal` to "." or ",".'
        )


def _guess(word: str) -> str:
    digits = re.fullmatch(r"\D*(\d+(\.\d+)?)\D*", word)
    return digits[1] if digits else '"NA"'
