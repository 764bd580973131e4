"""The rows of a study's table: who each patient is, where their scans are, and who is left out."""

from collections.abc import Collection, Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ontram_tf.data.channels import Source
from ontram_tf.data.matching import PLACEHOLDER, in_natural_order, locate, plain_id
from ontram_tf.data.tables import read_table
from ontram_tf.data.tables.cells import Value, is_gap, key, quoted
from ontram_tf.data.tables.columns import Column
from ontram_tf.data.tables.patients import check_ids, frequencies
from ontram_tf.errors import InputError, Problems, listing
from ontram_tf.study.definition import Study
from ontram_tf.study.image_section import Channel, Images
from ontram_tf.study.sections import Range

Found = list[tuple[str, Channel, dict[Hashable, list[Path]]]]
STRAY = "scan without a row in the table"


class Roster:
    """Every series here is indexed by the table's line, in the natural order of the IDs.

    What is wrong with single patients or columns goes to `problems`, and the reading goes on.
    The table may lack the `optional` columns. With `are_new`, the outcome may be unknown.
    """

    def __init__(
        self,
        study: Study,
        folder: Path,
        problems: Problems,
        are_new: bool = False,
        optional: Collection[str | None] = (),
    ) -> None:
        self.study, self.problems = study, problems
        reading = {name: getattr(study, name) for name in ("sheet", "encoding", "decimal")}
        self.table = read_table(folder / study.table, study.columns, **reading)
        self._check_columns(are_new, optional)
        lines = self.table.cells.index
        ids = self.table[study.id] if study.id else pd.Series(np.arange(len(lines)) + 1, lines)
        self.ids = in_natural_order(ids.astype(str))
        self._reasons = pd.Series("", self.ids.index, object)
        self._strays: list[str] = []

        for name, allowed in study.include.items():
            with problems.noted():
                self._include(name, allowed)
        with problems.noted():
            check_ids(self.ids[self.rows], f"{self.table.path}, column {study.id!r},")
        for patient, reason in self._by_id(study.exclude, "[exclude]").items():
            self._leave_out(self.ids == patient, reason)
        self.bounds = pd.DataFrame(-1, self.ids.index, ["lowest", "highest"])
        if study.outcome.column in self.table:
            with problems.noted():
                self._read_outcome(are_new)
        self.weights = pd.Series(1.0, self.ids.index)
        if study.weights and study.weights in self.table:
            with problems.noted():
                self.weights = frequencies(self.column(study.weights, like=[1])[self.rows])
                self._leave_out(self.weights == 0, "weight of zero")
        self.scans: dict[str, dict[str, list[Source]]] = {}  # by source, and then by patient
        with problems.noted():
            found = {name: self._find(folder, name) for name in study.used_sources}
            self.scans = {name: self._join(study.sources[name], own) for name, own in found.items()}
        if self.rows.empty:
            counts = self.exclusions["reason"].value_counts().items()
            why = ", ".join(f"{count} {reason}" for reason, count in counts)
            problems.add(f"{self.table.path}: no patient is left ({why}).")
            problems.raise_any()

    @property
    def rows(self) -> pd.Index:
        """The lines of the patients who are kept."""
        return self._reasons.index[self._reasons == ""]

    @property
    def exclusions(self) -> pd.DataFrame:
        left_out = [*zip(self.ids.drop(self.rows), self._reasons.drop(self.rows), strict=True)]
        left_out += [(patient, STRAY) for patient in self._strays]
        return pd.DataFrame(left_out, columns=["id", "reason"])

    def column(self, name: str, *missing: Value, like: Collection[Value] = ()) -> Column:
        codes = [*self.study.missing.get(name, ()), *missing]
        like = like or ([0] if name in self.study.numeric else ())
        return Column.read(self.table, name, self.study.recode.get(name), codes, like)

    def _check_columns(self, are_new: bool, optional: Collection[str | None]) -> None:
        study, absent = self.study, Problems()
        needed = [name for name in study.columns if name not in optional]
        spelling = {name.casefold(): name for name in needed}
        # A misspelt name in these would otherwise leave its codes in the data.
        coded = [] if are_new else [*study.recode, *study.missing, *study.factors, *study.numeric]
        for name in (*needed, *coded):
            with absent.noted():
                self.table[name]
            if name not in needed and name.casefold() in spelling:
                absent.add(f"Spell {name!r} as {spelling[name.casefold()]!r} throughout the study.")
        absent.raise_any()

    def _leave_out(self, mask: pd.Series, reason: str) -> None:
        """The first reason that applies to a patient stays."""
        self._reasons[self.rows.intersection(mask.index[mask])] = reason

    def _by_id(self, settings: Mapping[str, Any], section: str) -> dict[str, Any]:
        """`settings` under the table's spelling of each ID."""
        exact = set(self.ids if settings else ())
        found: dict[str, Any] = {}
        for patient, value in settings.items():
            same = {patient} & exact or {i for i in exact if plain_id(i) == plain_id(patient)}
            if len(same) != 1:
                self.problems.add(f"{section} names {patient!r}, who is not once in the table.")
            found |= dict.fromkeys(same, value)
        return found

    def _include(self, name: str, allowed: Range | tuple[Value, ...] | Value) -> None:
        if isinstance(allowed, Range):
            column = self.column(name, like=[0])[self.rows]
            numbers = column.numbers_or_remedy()
            if allowed.min is not None:
                self._leave_out(numbers < allowed.min, f"{name} below {allowed.min:g}")
            if allowed.max is not None:
                self._leave_out(numbers > allowed.max, f"{name} above {allowed.max:g}")
        else:
            values = allowed if isinstance(allowed, tuple) else (allowed,)
            column = self.column(name, like=values)
            words = [value for value in values if isinstance(key(value), str)]
            if unseen := [word for word in words if key(word) not in column.spellings]:
                raise InputError(
                    f"{column.where} never has {listing(unseen)}, which [include] asks for. It "
                    f"has {quoted(column.spellings.values())}."
                )
            is_other = column.keys.notna() & ~column.keys.isin([key(value) for value in values])
            self._leave_out(is_other, f"{name} is not {' or '.join(map(str, values))}")
        self._leave_out(column.keys.isna(), f"{name} unknown")

    def _read_outcome(self, are_new: bool) -> None:
        outcome = self.study.outcome
        column = self.column(outcome.column, *outcome.missing, like=[*outcome.values])
        if not are_new:
            self._leave_out(column.keys.isna(), "missing outcome")
        which = column[self.rows].indices([*outcome.values], "Add them to `levels` or `missing`.")
        ends = np.array([*outcome.values.values(), (-1, -1)])[which.fillna(-1).astype(int)]
        if outcome.cut is not None:
            spans = (ends[:, 0] <= outcome.split) & (ends[:, 1] > outcome.split)
            ends[spans] = -1
        self.bounds.loc[which.index] = ends
        if not are_new:
            self._leave_out(self.bounds["lowest"] < 0, "outcome range spans the cut")

    def _find(self, folder: Path, source: str) -> Found:
        """Each channel's paths. Patients who lack one are left out."""
        found, images = [], self.study.sources[source]
        for name, pattern, channel in images.every_channel:
            name, column = f"{source} {name}".strip(), PLACEHOLDER.findall(pattern)[0]
            keys = self.ids if column == "id" else self.table[column][self.ids.index]
            paths, strays = locate(folder, pattern, keys.mask(keys.map(is_gap), ""), self.rows)
            self._leave_out(pd.Series(~keys.index.isin(list(paths)), keys.index), f"no {name}")
            if channel is self.study.images:
                # Another column, such as the accession number, is an identifier to keep out.
                self._strays = strays if column == "id" else [""] * len(strays)
            found.append((name, channel, paths))
        return found

    def _join(self, images: Images, found: Found) -> dict[str, list[Source]]:
        series = [self._by_id(channel.series_of, "`series_of`") for _, channel, _ in found]
        scans = {}
        for line, patient in self.ids[self.rows].items():
            if any(len(paths[line]) > 1 for _, _, paths in found):
                self.problems.add(f"Patient {patient!r}: `path` matches several scans. Narrow it.")
                continue
            scans[patient] = [
                Source(name, paths[line][0], channel.wanted(series_of.get(patient), images.visit))
                for (name, channel, paths), series_of in zip(found, series, strict=True)
            ]
        return scans
