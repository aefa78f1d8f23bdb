"""A sheet with its columns understood: what the kinds of table have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Note
from rbstats.model.metrics import TIMING_NAMES
from rbstats.model.run import Origin, Outcome, Run
from rbstats.model.units import BYTES, REQUEST_RATE, Floats, Unit, parse_unit
from rbstats.phrases import counted, excerpt, listing, option
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, Rows, Sheet
from rbstats.read.formats.table.columns import (
    has_statuses,
    row_groups,
    whole_number,
)
from rbstats.read.formats.table.dates import TIME_OF_DAY, AmbiguousDatesError, column_dates
from rbstats.read.formats.table.headings import Field, fields_of
from rbstats.read.formats.table.numbers import Numbers
from rbstats.read.formats.timed import assumed_unit

_ID_ROLES = ("run", "seed", "block", "thread", "exit_code")
_ROLE_LABELS = ("run", "variant", "benchmark", "endpoint", "checksum", "thread")
_LATEST = 2.5e11  # No date can be written for a later Unix time.


class Table:
    """``labels`` holds every column as text. ``notes`` and ``doubts`` grow as columns are read.

    ``timings`` are the columns that could be the timing, the likeliest first. ``keys`` are those
    that tell one run from another.
    """

    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self.sheet, self.hints = sheet, hints
        self.numbers = Numbers(sheet, hints.decimal)
        self.notes = list(sheet.notes)
        self.doubts: list[str] = []
        self.fields = fields_of(sheet, hints)
        self.roles = {field.role: field for field in reversed(self.fields) if field.role}
        self.timings = sorted(filter(self._could_be_the_timing, self.fields), key=_likelihood)
        self.labels = {
            f.label: f.column.rewritten(whole_number) if f.role in _ID_ROLES else f.column
            for f in self.fields
        }
        for role in _ROLE_LABELS:  # `path` is a label under that name, and also the endpoint.
            if role in self.roles:
                self.labels.setdefault(role, self.labels[self.roles[role].label])
        self.started = self._started()
        self.keys: list[str] = [
            role for role in ("variant", "benchmark", "run") if role in self.roles
        ]

    def _could_be_the_timing(self, field: Field) -> bool:
        has_unit = field.any_unit or self.hints.unit or "unit" in self.roles
        return field.is_timing or (field.name == "value" and not field.role and bool(has_unit))

    @cached_property
    def groups(self) -> list[Rows]:
        """The rows of each run. A run id is unique only within its variant and benchmark."""
        for role in ("run", "variant"):
            if role in self.roles and "" in self.labels[role].distinct:
                place = self.sheet.place(self.labels[role].first(""), self.roles[role].column)
                raise InputError(f"{place}: the {role} is missing. Give every row its {role}.")
        return self.grouped(self.keys)

    def grouped(self, names: Iterable[str]) -> list[Rows]:
        return row_groups([self.labels[name] for name in names], len(self.sheet))

    def part_runs_by(self, names: Iterable[str]) -> None:
        self.keys += names
        self.groups = self.grouped(self.keys)
        vars(self).pop("_first_rows", None)

    @cached_property
    def _first_rows(self) -> Rows:
        first = np.empty(len(self.sheet), np.intp)
        for rows in self.groups:
            first[rows] = rows[0]
        return first

    def varies(self, field: Field) -> bool:
        """Whether a column's cells differ within any run."""
        return self._varies(self.labels[field.label])

    def _varies(self, column: Column) -> bool:
        cells = column.codes if column.values is None else column.values
        opening = cells[self.groups[0]]  # Most that vary do so in the first run.
        if not np.array_equal(opening, opening[:1].repeat(len(opening)), equal_nan=True):
            return True
        return not np.array_equal(cells, cells.take(self._first_rows), equal_nan=True)

    def constant_labels(self, used: Sequence[Field]) -> list[str]:
        """The labels, other than those of the columns used, that are constant within every run."""
        spent = {field.label for field in used} | {field.role for field in used}
        return [
            n for n, column in self.labels.items() if n not in spent and not self._varies(column)
        ]

    def run_at(self, row: int, names: Sequence[str]) -> Run:
        """A run with no timings yet: its labels, start and checksum."""
        labels = {name: self.labels[name][row] for name in names}
        return Run(
            id=labels.get("run", ""),
            labels=labels,
            outcome=Outcome(
                checksum=labels.get("checksum") or None, workload=labels.get("benchmark", "")
            ),
            origin=Origin(started=self.started_at(row)),
        )

    def started_at(self, row: int) -> float | None:
        time = None if self.started is None else float(self.started[row])
        return time if time == time else None

    def timing(self, field: Field) -> tuple[Floats, Unit]:
        """A timing column in its base unit, NaN where a cell is empty."""
        values, written = self.numbers.read(field.column, field.unit)
        if written is None and (units := self.row_units(field)) is not None:
            if len({unit.base for unit in units.values()}) > 1:
                raise InputError(
                    "the unit column mixes kinds of unit, which one run's requests cannot. "
                    f"If each row is a run, pass {option('rows', 'runs')}."
                )
            values, written = (
                self.in_row_units(values, units),
                Unit(next(iter(units.values())).base),
            )
        unit, notes = assumed_unit(written, self.hints)
        self.notes += notes
        self.count_empty(field, values)
        return (values if unit == Unit(unit.base) else unit.convert(values)), unit

    def row_units(self, field: Field) -> dict[str, Unit] | None:
        """What the cells of a `unit` column mean, for a timing that has no unit of its own."""
        if "unit" not in self.roles or field.any_unit is not None:
            return None
        column = self.roles["unit"].column
        units = {cell: unit for cell in column.distinct if (unit := parse_unit(cell))}
        for cell in column.distinct:
            if (
                cell not in units
                and field.column.take(np.flatnonzero(column.mapped(cell.__eq__, bool))).sample
            ):
                raise InputError(
                    f"{self.sheet.place(column.first(cell), column)}: {excerpt(cell)} is not a "
                    "known unit. Use one such as ms, ns/op or ops/s, or remove the row."
                )
        return units or None

    def in_row_units(self, values: Floats, units: Mapping[str, Unit]) -> Floats:
        column, plain = self.roles["unit"].column, Unit("")
        times = column.mapped(lambda cell: units.get(cell, plain).times, np.float64)
        converted: Floats = (
            values * times / column.mapped(lambda c: units.get(c, plain).per, np.float64)
        )
        return converted

    def quantity(self, field: Field) -> tuple[Floats, Unit]:
        """Any other numeric column in its base unit, which may be none."""
        signed = field.unit is None and field.name not in ("throughput", "rss", "pss")
        values, unit = self.numbers.read(field.column, field.unit, signed=signed)
        if unit is None and field.name == "throughput":
            hint = self.hints.unit
            unit = hint if hint and hint.is_rate else Unit(REQUEST_RATE)
        elif unit is None and field.name in ("rss", "pss"):
            finding = f"The {field.name} column has no unit, so it was read as bytes."
            self.notes.append(
                Note("unit-assumed", finding, f"If it is not, name it {field.name}_kb.")
            )
            unit = Unit(BYTES)
        unit = unit or Unit("")
        return unit.convert(values), unit

    def answer_sizes(self) -> Floats | None:
        field = self.roles.get("size")
        return self.quantity(field)[0] if field and field.is_numeric else None

    @cached_property
    def http_status(self) -> Field | None:
        """`status` may hold HTTP statuses, or say how a process ended."""
        field = self.roles.get("status")
        return field if field and has_statuses(field.column) else None

    def count_empty(self, field: Field, values: Floats) -> None:
        empty = np.flatnonzero(np.isnan(values))
        if len(empty) == len(values):
            raise InputError(f"{self.sheet.place(0, field.column)}: the column is empty. Fill it.")
        if len(empty):
            first = self.sheet.place(int(empty[0]), field.column)
            finding = f"Skipped {counted(len(empty), 'empty cell')}, the first at {first}."
            self.notes.append(Note("empty-cells", finding))

    def set_aside(self, field: Field, why: str, role: str = "latency") -> None:
        """Say that a column is not compared, though its name or its cells might suggest so."""
        remedy = f"To use it, pass {option('columns', {role: field.heading})}." if role else ""
        self.notes.append(
            Note("column-unused", f"The column {excerpt(field.heading)} {why}.", remedy)
        )

    def doubt(self, finding: str, *choices: Mapping[str, str] | str) -> None:
        """Record another reading that could turn a gate. A choice is a role, or an option."""
        options = [c if isinstance(c, str) else option("columns", c) for c in choices]
        self.doubts.append(f"{finding[:1].upper()}{finding[1:]}. Pass {' or '.join(options)}.")

    def no_timing(self, problem: str) -> InputError:
        return InputError(
            f"the header ({listing(c.heading[:40] for c in self.sheet.columns)}): {problem}. "
            f"Say which is the timing with {option('columns', {'latency': 'NAME'})}."
        )

    def _started(self) -> Floats | None:
        if (field := self.roles.get("started")) is None:
            return None
        try:
            times = column_dates(self._with_its_day(field.column))
            if not (np.nan_to_num(np.abs(times)) < _LATEST).all():
                raise ValueError("a date is out of range")
        except ValueError as error:
            why = "are not all dates"
            if isinstance(error, AmbiguousDatesError):
                why = f"could be day first or month first, as in {excerpt(error)}"
            finding = f"The start times {why}, so the order of the runs was not checked."
            self.notes.append(Note("dates-unread", finding, "Write them as 2026-01-31T09:00."))
            return None
        if field.label == "started":
            self.labels["started"] = _Moments(times)
        return times

    def _with_its_day(self, column: Column) -> Column:
        """A time of day, joined to the `date` column beside it."""
        day = self.sheet.find("date")
        if day is None or not all(map(TIME_OF_DAY.fullmatch, column.sample)):
            return column
        return Column(
            "", [" ".join(pair).strip() for pair in zip(day.cells, column.cells, strict=True)]
        )


class _Moments(Column):
    """Unix times as a label. Only the few that become labels are ever spelled."""

    values: Floats

    def __init__(self, times: Floats) -> None:
        self.heading, self.values = "started", times

    def __getitem__(self, row: int) -> str:
        time = float(self.values[row])
        return "" if time != time else datetime.fromtimestamp(time, UTC).isoformat()[:-6] + "Z"

    def _text(self) -> tuple[list[str], None]:
        return [self[row] for row in range(len(self.values))], None


def _likelihood(field: Field) -> tuple[bool, int, bool]:
    usual = TIMING_NAMES.index(field.name) if field.name in TIMING_NAMES else len(TIMING_NAMES)
    return not field.stated, usual, not field.is_latency
