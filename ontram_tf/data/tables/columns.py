"""From a column of text to numbers, a factor or outcome levels."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ontram_tf.data.tables import cells
from ontram_tf.data.tables.cells import Key, Value, key, quoted
from ontram_tf.data.tables.table import Table
from ontram_tf.errors import InputError
from ontram_tf.limits import check_limit

MOST_UNDECLARED_LEVELS = 20
_USUAL_CODES = {-1.0, 99.9, 999.9} | {
    sign * float(code)
    for digits in range(6)
    for code in ("7" * digits + "7", "8" * digits + "8", *("9" * digits + last for last in "789"))
    for sign in (1, -1)
}


@dataclass(frozen=True)
class Column:
    """A column after recoding: its cells' meanings, with NaN for gaps, and how they are spelt."""

    name: str
    where: str
    keys: pd.Series
    spellings: dict[Key, str]
    labelled: dict[Key, str]  # the file's own levels in their order, each with its code

    @classmethod
    def read(
        cls,
        table: Table,
        name: str,
        recode: Mapping[str, Value] | None = None,
        missing: Iterable[Value] = (),
        like: Collection[Value] = (),
    ) -> Column:
        """`like` are values that the column is expected to hold; see `cells.meanings`."""
        meanings = cells.meanings(table, name, recode or {}, missing, like)
        spellings: dict[Key, str] = {}
        for meaning, spelling in meanings.values():
            spellings.setdefault(meaning, spelling)
        codes = table.labels.get(str(table[name].name), {})
        labelled = {meanings[code][0]: code for code in codes if code in meanings}
        keys = table[name].map({cell: meaning for cell, (meaning, _) in meanings.items()})
        return cls(name, f"{table.path}, column {name!r}", keys, spellings, labelled)

    @property
    def words(self) -> list[str]:
        """The values that are no numbers."""
        return [text for k, text in self.spellings.items() if isinstance(k, str)]

    def __getitem__(self, rows: pd.Index) -> Column:
        keys = self.keys.loc[rows]
        present = set(keys.dropna())
        spellings = {k: text for k, text in self.spellings.items() if k in present}
        return replace(self, keys=keys, spellings=spellings)

    def numbers(self) -> pd.Series:
        if words := self.words:
            raise InputError(
                f"{self.where} should hold numbers, but has {quoted(words)} "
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
                f"{self.where} has {quoted(unknown)} (first on line "
                f"{self._first_line(unknown[0])}), outside the levels {list(levels)}. {remedy}"
            )
        return self.keys.map(position).astype(float)

    def predictor(self, factor: Value | Sequence[Value] | None = None) -> pd.Series:
        """Numbers or a factor. `factor` declares the levels, or only the reference level."""
        if not self.spellings:
            raise InputError(f"{self.where} is empty. Remove it from the predictors.")
        if factor is None and self.is_numeric():
            return self.numbers_or_remedy()
        if factor is None and len(self.spellings) > MOST_UNDECLARED_LEVELS:
            raise InputError(
                f"{self.where} has {len(self.spellings)} different texts. If it is a factor, name "
                "its reference level under [factors]."
            )
        if factor is None and len(self.words) < len(self.spellings):
            raise InputError(
                f"{self.where} mixes words with numbers: {quoted(self.spellings.values())}. Recode "
                "them, list a code under [missing], or name the reference under [factors]."
            )
        return self.factor(factor)

    def factor(self, declared: Value | Sequence[Value] | None = None) -> pd.Series:
        check_limit(self.where, levels=len(self.spellings))
        levels = list(declared) if isinstance(declared, list | tuple) else self._levels(declared)
        levels = [level for level in levels if key(level) in self.spellings]
        return self.with_levels(levels, "Add them under [factors].")

    def with_levels(self, levels: Sequence[Value], remedy: str) -> pd.Series:
        """A factor of exactly `levels`, seen or not."""
        codes = self.indices(levels, remedy).fillna(-1).astype(int)
        categories = [str(level) for level in levels]
        return pd.Series(pd.Categorical.from_codes(codes, categories), self.keys.index)

    def suspected_codes(self) -> list[str]:
        """Words such as "unknown", and numbers such as 999 or -1 that lie apart from the rest."""
        numbers = {k for k in self.spellings if isinstance(k, float)}
        others, far = numbers - _USUAL_CODES, set()
        low, high = min(others, default=-np.inf), max(others, default=np.inf)
        # Nearest first, so that 97, 98 and 99 join the ages below them, but 888 hides no 999.
        for code in sorted(numbers - others, key=lambda k: max(k - high, low - k)):
            if code < 0 <= low or max(code - high, low - code) >= max((high - low) / 2, 2):
                far.add(code)
            else:
                low, high = min(low, code), max(high, code)
        return [text for k, text in self.spellings.items() if k in far | cells.MAYBE_GAPS]

    def abbreviations(self) -> list[str]:
        """Letters beside a word that starts with them, as m beside male."""
        words = [k for k in self.spellings if isinstance(k, str)]
        initials = {word[0] for word in words if len(word) > 1}
        return [self.spellings[word] for word in words if word in initials]

    def may_be_coded(self) -> bool:
        """Whether the values are 1, 2, 3, ..., as a registry's codes for categories are."""
        count = len(self.spellings)
        return 3 <= count <= 9 and set(self.spellings) == set(range(1, count + 1))

    def may_be_a_score(self) -> bool:
        """Whether it shows the labels of three or more numbers, as a labelled mRS does."""
        codes = (self.labelled.get(k, "") for k in self.spellings if isinstance(k, str))
        return sum(isinstance(key(code), float) for code in codes) > 2

    def likely_recodes(self) -> dict[str, Value]:
        """For each text among numbers, the number in it, or else a gap."""
        found = {w: re.fullmatch(r"\D*(\d+(\.\d+)?)\D*", w) for w in cells.quotable(self.words)}
        return {w: "NA" if not n else float(n[1]) if n[2] else int(n[1]) for w, n in found.items()}

    def is_numeric(self) -> bool:
        numeric = [k for k in self.spellings if cells.is_nearly_a_number(k)]
        most_values = len(numeric) > max(2, len(self.spellings) / 2)
        return most_values or self.keys.isin(numeric).sum() >= self.keys.count() / 2

    def numbers_or_remedy(self) -> pd.Series:
        try:
            return self.numbers()
        except InputError as error:
            recodes = list(self.likely_recodes().items())[:3] or [("text", "NA")]
            example = "".join(f"\n{json.dumps(old)} = {json.dumps(new)}" for old, new in recodes)
            raise InputError(
                f"{error} Recode them in the study file, for instance\n\n"
                f'[recode."{self.name}"]{example}\n\n'
                "or list the column under [factors]. If the decimal mark is misread, set `decimal`."
            ) from None

    def _levels(self, reference: object) -> list[Value]:
        place = {k: i for i, k in enumerate(self.labelled)}
        keys = sorted(self.spellings, key=lambda k: (place.get(k, np.inf), isinstance(k, str), k))
        if reference is not None:
            if (first := key(str(reference))) not in keys:
                raise InputError(
                    f"{self.where} has no level {reference!r} to be the reference. It has "
                    f"{quoted(self.spellings.values())}."
                )
            keys.sort(key=lambda k: k != first)
        return [f"{k:.15g}" if isinstance(k, float) else self.spellings[k] for k in keys]

    def _first_line(self, spelling: str) -> int:
        meaning = next(k for k, text in self.spellings.items() if text == spelling)
        return int(self.keys.index[self.keys == meaning][0])
