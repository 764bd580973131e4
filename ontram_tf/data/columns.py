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
_GAPS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "#null!", "."}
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
        recoded = {key(old): new for old, new in (recode or {}).items()}
        gaps = _GAPS | {key(code) for code in missing}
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
        """Numbers such as 999 or -99 that lie far outside the range of the other values."""
        numbers = {k for k in self.spellings if isinstance(k, float)}
        if not (others := numbers - _USUAL_CODES):
            return []
        low, high = min(others), max(others)
        margin = max((high - low) / 2, 2)
        far = (k for k in sorted(numbers - others) if max(k - high, low - k) >= margin)
        return [self.spellings[k] for k in far]

    def _is_numeric(self) -> bool:
        numeric = [k for k in self.spellings if _NEARLY_A_NUMBER.fullmatch(str(k))]
        return self.keys.isin(numeric).sum() >= self.keys.count() / 2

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


def _guess(word: str) -> str:
    digits = re.fullmatch(r"\D*(\d+(\.\d+)?)\D*", word)
    return digits[1] if digits else '"NA"'
