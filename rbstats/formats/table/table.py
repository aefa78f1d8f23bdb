"""A sheet with its columns understood: what the three kinds of table have in common."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.formats.content import Hints
from rbstats.formats.table.cells import Sheet
from rbstats.formats.table.columns import numbered, whole_numbers
from rbstats.formats.table.dates import AmbiguousDatesError, read_dates
from rbstats.formats.table.headings import Field, fields_of
from rbstats.formats.table.numbers import Numbers
from rbstats.formats.timed import assumed_unit
from rbstats.model.metrics import TIMING_NAMES
from rbstats.model.notes import Note
from rbstats.model.run import Origin, Outcome, Run
from rbstats.model.units import BYTES, REQUEST_RATE, Floats, Unit
from rbstats.phrases import counted, excerpt, listing

_ID_ROLES = ("run", "seed", "block", "thread", "exit_code")
_SUCCESS_WORDS = ("0", "ok", "success", "succeeded", "pass", "passed", "true", "done", "completed")


class Table:
    """``labels`` holds every column as text. ``notes`` grows as columns are read."""

    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self.sheet, self.hints = sheet, hints
        self.numbers = Numbers(sheet, hints.decimal)
        self.notes = list(sheet.notes)
        self.fields = fields_of(sheet)
        self.roles = {field.role: field for field in self.fields if field.role}
        self.timings = sorted(
            (f for f in self.fields if f.name in TIMING_NAMES and not f.is_time_of_day),
            key=lambda field: TIMING_NAMES.index(field.name),
        )
        self.labels = {
            f.label: whole_numbers(f.column.cells) if f.role in _ID_ROLES else f.column.cells
            for f in self.fields
        }
        self.started = self._started()

    @cached_property
    def groups(self) -> list[NDArray[np.intp]]:
        """The rows of each run. A run id is unique only within its variant and benchmark."""
        for role in ("run", "variant"):
            if role in self.roles and "" in self.labels[role]:
                place = self.sheet.place(self.labels[role].index(""), self.roles[role].column)
                raise InputError(f"{place}: the {role} is missing. Give every row its {role}.")
        key = np.zeros(len(self.sheet), np.int64)
        for role in ("variant", "benchmark", "run"):
            if role in self.roles:
                codes = numbered(self.labels[role])
                key = key * (int(codes.max()) + 1) + codes
        order = np.argsort(key, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
        return sorted(groups, key=lambda rows: int(rows[0]))

    def constant_labels(self, used: list[Field]) -> list[str]:
        """The columns, other than those used, that are constant within every run."""
        first_row = np.empty(len(self.sheet), np.intp)
        for rows in self.groups:
            first_row[rows] = rows[0]
        names = [field.label for field in self.fields if field not in used]
        return [n for n in names if ((codes := numbered(self.labels[n])) == codes[first_row]).all()]

    def run_at(self, row: int, names: list[str], *, outcome: str = "exit_code") -> Run:
        """A run with no timings yet: its labels, start, checksum and how it ended."""
        labels = {name: self.labels[name][row] for name in names}
        succeeded, failure = _outcome(labels, outcome)
        return Run(
            id=labels.get("run", ""),
            labels=labels,
            outcome=Outcome(
                checksum=labels.get("checksum") or None,
                workload=labels.get("benchmark", ""),
                succeeded=succeeded,
                failure=failure,
            ),
            origin=Origin(started=self.started[row]),
        )

    def timing(self, field: Field) -> tuple[Floats, Unit]:
        """A timing column in its base unit, NaN where a cell is empty."""
        values, written = self.numbers.read(field.column, field.unit)
        unit, notes = assumed_unit(written, self.hints)
        self.notes += notes
        self.count_empty(field, values)
        return unit.convert(values), unit

    def quantity(self, field: Field) -> tuple[Floats, Unit]:
        """Any other numeric column in its base unit, which may be none."""
        signed = field.unit is None and field.name not in ("throughput", "rss")
        values, unit = self.numbers.read(field.column, field.unit, signed=signed)
        if unit is None and field.name == "throughput":
            hint = self.hints.unit
            unit = hint if hint and hint.is_rate else Unit(REQUEST_RATE)
        elif unit is None and field.name == "rss":
            finding = "The rss column has no unit, so it was read as bytes."
            self.notes.append(Note("unit-assumed", finding, "If it is not, name it rss_kb."))
            unit = Unit(BYTES)
        unit = unit or Unit("")
        return unit.convert(values), unit

    def count_empty(self, field: Field, values: Floats) -> None:
        empty = np.flatnonzero(np.isnan(values))
        if len(empty) == len(values):
            raise InputError(f"{self.sheet.place(0, field.column)}: the column is empty. Fill it.")
        if len(empty):
            first = self.sheet.place(int(empty[0]), field.column)
            finding = f"Skipped {counted(len(empty), 'empty cell')}, the first at {first}."
            self.notes.append(Note("empty-cells", finding))

    def no_timing(self, problem: str) -> InputError:
        return InputError(
            f"the header ({listing(c.heading for c in self.sheet.columns)}): {problem}. Name that "
            "column latency, duration, elapsed, response_time or time, with its unit, as in "
            "latency_ms; or pass --rows runs if each row is a run."
        )

    def _started(self) -> list[float | None]:
        if field := self.roles.get("started"):
            try:
                times = read_dates(field.column.cells)
                spelled = {time: _iso(time) for time in set(times)}
                self.labels["started"] = [spelled[time] for time in times]
                return times
            except (ValueError, OverflowError, OSError) as error:
                why = "are not all dates"
                if isinstance(error, AmbiguousDatesError):
                    why = f"could be day first or month first, as in {excerpt(error)}"
                finding = f"The start times {why}, so the order of the runs was not checked."
                self.notes.append(Note("dates-unread", finding, "Write them as 2026-01-31T09:00."))
        return [None] * len(self.sheet)


def _iso(time: float | None) -> str:
    return "" if time is None else datetime.fromtimestamp(time, UTC).isoformat()[:-6] + "Z"


def _outcome(labels: Mapping[str, str], name: str) -> tuple[bool | None, str]:
    if not labels.get(name):
        return None, ""
    succeeded = labels[name].lower() in _SUCCESS_WORDS
    return succeeded, "" if succeeded else f"{name} {excerpt(labels[name])}"
