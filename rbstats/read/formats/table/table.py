"""A sheet with its columns understood: what every shape of table has in common."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.metrics import PARTS, TIMING_NAMES
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.model.units import (
    BYTES,
    COUNT,
    REQUEST_RATE,
    SECONDS,
    Floats,
    Unit,
    parse_unit,
    spelled,
    split_unit,
)
from rbstats.phrases import excerpt, listing, option
from rbstats.read import dates
from rbstats.read.formats.content import Hints
from rbstats.read.formats.table.cells import Column, NumberColumn, Rows, Sheet
from rbstats.read.formats.table.columns import column_dates, has_statuses, row_groups, whole_number
from rbstats.read.formats.table.headings import SPEEDS, TIMES, TIMINGS, Field, fields_of
from rbstats.read.formats.table.numbers import ABSENT, Numbers, holds_numbers
from rbstats.read.formats.timed import assumed_unit, mean_size, metric_for

_CLOCK_NAMES = ("t", "time", "elapsed", "uptime", "start", "offset", "")  # Or a unit: `seconds`.
_MARKUP = re.compile(r"\x1b\[[\d;]*m|</?[a-z]+>|&nbsp;|^[*`]+|[*`.,;:]+$")


class Table:
    """``labels`` holds every column as text, and ``keys`` are those that tell runs apart.

    ``findings`` grows as columns are read. Every run of the table carries all of them.
    """

    def __init__(self, sheet: Sheet, hints: Hints) -> None:
        self.sheet, self.hints = sheet, hints
        self.numbers = Numbers(sheet, hints.decimal)
        self.findings = list(sheet.notes)
        self.fields = fields_of(sheet, hints)
        self.roles = {field.role: field for field in reversed(self.fields)}
        self.labels = {field.label: self._as_label(field) for field in self.fields}
        if endpoint := self.roles.get("endpoint"):
            self.labels.setdefault("endpoint", endpoint.column)
        if "unit" in self.roles:
            named = self.having(*TIMES, "value", "throughput") or self.having("number")
            described = {field: self._by_unit(field) for field in named if not field.unit}
            self.fields = [part for f in self.fields for part in described.get(f, [f])]
        self.clock = self._clock()
        self.keys: list[str] = [r for r in ("variant", "benchmark", "run") if r in self.roles]
        for role in ("run", "variant"):
            if role in self.roles and (empty := (column := self.roles[role].column).empty).any():
                place = sheet.place(int(empty.argmax()), column)
                raise InputError(f"{place}: the {role} is missing. Give every row its {role}.")
        self.groups = self.grouped(self.keys)

    def having(self, *roles: str) -> list[Field]:
        return [field for field in self.fields if field.role in roles]

    def note(self, finding: Finding) -> None:
        self.findings.append(finding)

    @cached_property
    def timings(self) -> list[Field]:
        """The columns named as the time of a whole request or run, the likeliest first."""

        def rank(field: Field) -> tuple[bool, int, bool]:
            usual = (*TIMING_NAMES, field.name).index(field.name)
            return not field.stated, usual, field.role != "latency"

        values = [field for field in self.having("value") if field.unit or self.hints.unit]
        return sorted([*self.having(*TIMINGS), *values], key=rank)

    @property
    def timings_of_requests(self) -> list[Field]:
        """Those, and any other column that is alone in having a unit of time."""
        others = self.having("other_time")
        return self.timings + (others if len(others) == 1 else [])

    @cached_property
    def http_status(self) -> Field | None:
        """`status` may hold HTTP statuses, or say how a process ended."""
        field = self.roles.get("status")
        return field if field and has_statuses(field.column) else None

    @property
    def has_a_row_each(self) -> bool:
        return len(self.groups) == len(self.sheet)

    @property
    def most_rows(self) -> int:
        return max(map(len, self.groups))

    def grouped(self, names: Iterable[str]) -> list[Rows]:
        return row_groups([self.labels[name] for name in names], len(self.sheet))

    def part_runs_by(self, names: Iterable[str]) -> None:
        self.keys += names
        self.groups = self.grouped(self.keys)

    def varies(self, label: str) -> bool:
        """Whether a column's cells differ within any run."""
        column = self.labels[label]
        cells = column.codes if column.values is None else np.nan_to_num(column.values, nan=-1)
        return not self.has_a_row_each and any(
            (cells[rows] != cells[rows[0]]).any() for rows in self.groups
        )

    def constant_labels(self, used: Sequence[Field | None] = ()) -> list[str]:
        """The labels, other than those of the columns used, that are constant within every run."""
        spent = {field.label for field in used if field}
        return [name for name in self.labels if name not in spent and not self.varies(name)]

    def clocks(self, groups: list[Rows]) -> Iterator[tuple[Field, Floats]]:
        """The dates, and the columns named as a time that never falls within a group of rows."""
        for field in self.fields:
            if field.role == "clock" and self.clock is not None:
                yield field, self.clock
            is_a_time = field.name in _CLOCK_NAMES and holds_numbers(field.column)
            if is_a_time and field.role != "clock" and never_falls(self.read(field), groups):
                yield field, self.read(field)

    def runs(
        self,
        how: str,
        names: list[str],
        measured: Iterable[Measured],
        outcome: Callable[[Rows], dict[str, Any]] = lambda rows: {},
        sizes: Floats | None = None,
    ) -> list[Run]:
        """One for each group, which has the labels of these names from its first row."""
        firsts = np.array([rows[0] for rows in self.groups])
        columns = {name: self.labels[name] for name in names}
        cells = {
            n: (c if self.has_a_row_each else c.take(firsts)).cells for n, c in columns.items()
        }
        starts = firsts * np.nan if self.clock is None else self.clock[firsts]
        started = np.where(np.isnan(starts), np.array(None), starts).tolist()
        machine, ruby = (f.label if f else "" for f in map(self.roles.get, ("machine", "ruby")))
        found, findings = [], tuple(self.findings)
        for at, (rows, own) in enumerate(zip(self.groups, measured, strict=True)):
            label = (labels := {name: column[at] for name, column in cells.items()}).get
            run = Run(
                id=label("run", ""),
                labels=labels,
                measured=own,
                outcome=Outcome(
                    answer_size=mean_size(sizes, rows),
                    checksum=label("checksum") or None,
                    workload=label("benchmark", ""),
                    **outcome(rows),
                ),
                origin=Origin(
                    read_as=how,
                    started=started[at],
                    machine=label(machine, ""),
                    ruby=label(ruby, ""),
                ),
                findings=findings,
            )
            found.append(run)
        return found

    def read_role(self, role: str) -> Floats | None:
        return self.read(self.roles[role]) if role in self.roles else None

    def read(self, field: Field) -> Floats:
        """A column's numbers in their base unit, if they state one. NaN is an empty cell."""
        column, in_heading = field.column, split_unit(field.heading)[1]
        is_strict = field.role in (*SPEEDS, "rss", "requests") or field in self.timings
        if field.role not in (*SPEEDS, "value") and column.where(ABSENT.fullmatch).any():
            column = column.rewritten(lambda cell: "" if ABSENT.fullmatch(cell) else cell)
        try:
            values, unit = self.numbers.read(column, in_heading, signed=not is_strict)
        except InputError as error:
            if field in self.timings[:1]:
                raise
            flag = option("columns", {"label": field.typed})
            raise InputError(f"{error} To leave the column out, pass {flag}.") from None
        return unit.convert(values) if unit and unit != Unit(unit.base) else values

    def measure(
        self, field: Field, *, decides: bool = False, like: Unit | None = None
    ) -> tuple[Floats, Unit]:
        """As :meth:`read`, with the unit that was written or must be assumed.

        Only the timing that ``decides`` holds up a gate for want of a unit. Any other time that
        has none is taken to be ``like`` it.
        """
        values, unit, hint = self.read(field), field.unit, self.hints.unit
        if decides:
            unit, findings = assumed_unit(unit, self.hints)
            self.findings += findings
        elif unit is None and field.role == "throughput":
            unit = hint if hint and hint.is_rate else Unit(REQUEST_RATE)
        elif unit is None and (field.role in (*TIMES, "rss") or PARTS.get(field.role)):
            said = hint if hint and hint.base == SECONDS else None
            unit = Unit(BYTES) if field.role == "rss" else like or said or Unit(SECONDS)
            if unit != said:
                facts = {"column": field.heading, "unit": spelled(unit)}
                self.note(Finding("column-unit-assumed", metric=field.name, **facts))
        if field.role in (*SPEEDS, "rss") and len(empty := np.flatnonzero(np.isnan(values))):
            place = self.sheet.place(int(empty[0]), field.column)
            if len(empty) == len(values):
                raise InputError(f"{place}: the column is empty. Fill it.")
            self.note(Finding("empty-cells", count=len(empty), first=place))
        return values if field.unit or not unit else unit.convert(values), unit or Unit(COUNT)

    def no_timing(self) -> str:
        """What to tell someone whose table has no known timing."""
        names = [field.typed for field in self.having("other_time", "number", "value")]
        return (
            f"the header ({listing(heading[:40] for heading in self.sheet.headings)}): no column "
            "is named as a timing. Say which is, as in "
            f"{option('columns', {'latency': names[-1] if names else 'NAME'})}."
        )

    def _as_label(self, field: Field) -> Column:
        column = field.column
        if field.role in ("run", "seed", "block", "thread", "exit_code"):
            column = column.rewritten(whole_number)
        if field.role in ("variant", "benchmark", "run") and (slips := _slips(column)):
            for slip, usual in slips.items():
                self.note(Finding("names-joined", slip=slip, usual=usual))
            column = column.rewritten(lambda cell: slips.get(cell, cell))
        return column

    def _by_unit(self, field: Field) -> list[Field]:
        """A column that the `unit` column describes, as one for each kind of unit.

        It may be in a unit that we do not know, such as objects, if its benchmark has no other.
        """
        units, written = self.roles["unit"], self.numbers.read(field.column)[0]
        names = [each.label for each in self.having("benchmark", "name")]
        parts: dict[str, Floats] = {}
        for cell in units.column.take(np.flatnonzero(~np.isnan(written))).distinct:
            if (unit := parse_unit(cell)) is None and (
                field.role not in ("value", "number")
                or len(self.grouped([*names, units.label])) > len(self.grouped(names))
            ):
                raise InputError(
                    f"{self.sheet.place(units.column.first(cell), units.column)}: {excerpt(cell)} "
                    "is not a known unit. Use one such as ms, ns/op or MB/s. If the column holds "
                    f"no units, pass {option('columns', {'label': units.typed})}."
                )
            unit, rows = unit or Unit(cell), units.column.mapped(cell.__eq__, bool)
            parts.setdefault(unit.base, written * np.nan)[rows] = unit.convert(written[rows])
        is_plain = field.role in (*TIMINGS, "value") or len(parts) > 1
        return [
            replace(
                field,
                column=NumberColumn(field.heading, values),
                role="value" if is_plain else field.role,
                name=metric_for(base) if is_plain else field.name,
                unit=Unit(base),
            )
            for base, values in parts.items()
        ]

    def _clock(self) -> Floats | None:
        """Each row's Unix time."""
        if (field := self.roles.get("clock")) is None:
            return None
        column, day = field.column, self.sheet.find("date")
        if day and all(map(dates.TIME_OF_DAY.fullmatch, column.sample)):
            pairs = zip(day.cells, column.cells, strict=True)
            column = Column("", [" ".join(pair).strip() for pair in pairs])
        try:
            times = column_dates(column)
        except ValueError as error:
            self.note(Finding("dates-unread", cell=str(error)))
            return None
        if field.label == "started":
            self.labels["started"] = NumberColumn("started", times, _iso)
        return times


def never_falls(values: Floats, groups: list[Rows]) -> bool:
    known = (rows[~np.isnan(values[rows])] for rows in groups)
    return all((np.diff(values[rows]) >= 0).all() for rows in known)


def tick(times: Floats, groups: list[Rows], within: float) -> float:
    """A clock's usual step; NaN unless most of its steps are within a share of that."""
    steps = np.concatenate([np.diff(np.unique(times[rows])) for rows in groups])
    if len(steps) < 2:
        return np.nan
    usual = float(np.median(steps))
    return usual if np.mean(np.abs(steps - usual) <= usual * within) >= 0.75 else np.nan


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def _slips(column: Column) -> dict[str, str]:
    """Rare spellings of a name, such as `MAIN` in one row, each with the usual one.

    Names with an option in them stay apart, as `-o` and `-O` may both be meant.
    """
    counts = dict(zip(column.distinct, np.bincount(column.codes).tolist(), strict=True))
    usual: dict[str, str] = {}
    slips = {}
    for name in sorted(counts, key=lambda name: -counts[name]):
        plain = unicodedata.normalize("NFKC", _MARKUP.sub("", name)).casefold()
        first = usual.setdefault(" ".join(plain.split()), name)
        if 2 * counts[name] <= counts[first] and not re.search(r"(^| )-\w", name):
            slips[name] = first
    return slips
