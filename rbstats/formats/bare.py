"""Bare numbers: a JSON list, a list of lists, or one a line."""

from __future__ import annotations

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format, Hints, data_lines
from rbstats.formats.fields import timings
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.numbers import Numbers, looks_numeric
from rbstats.formats.timed import assumed_unit, listed_requests, refuse_rate_of_requests
from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import SECONDS, Floats, Unit

_MOST_RUNS = 100
"""More bare numbers than this are taken for the requests of one run."""


def _recognise(content: Content) -> bool:
    if content.json is not None:
        return isinstance(content.json, list) and not any(
            isinstance(item, dict) for item in content.json[:1]
        )
    first = next(data_lines(content.head), (0, ""))[1]
    return looks_numeric(first.strip('"')) or first.lower() in ("nan", "inf", "infinity", "null")


def _read(content: Content) -> list[Run]:
    if content.json is None:
        line_numbers, cells = zip(*data_lines(content.text), strict=True)
        sheet = Sheet([Column("", [cell.strip('"') for cell in cells])], line_numbers)
        values, unit = Numbers(sheet, content.hints.decimal).read(sheet.columns[0])
        return _runs(values, unit, content.hints)
    if not content.json:
        raise InputError("item 1: the list is empty. Put at least one timing in it.")
    if not isinstance(content.json[0], list):
        return _runs(timings(content.json, ""), None, content.hints)
    unit, notes = assumed_unit(None, content.hints)
    refuse_rate_of_requests(unit)
    lists = (timings(each, f"list {index}") for index, each in enumerate(content.json, 1))
    return [
        Run(notes=notes, measured=Measured(requests=listed_requests(unit.convert(each))))
        for each in lists
    ]


def _runs(values: Floats, written: Unit | None, hints: Hints) -> list[Run]:
    unit, notes = assumed_unit(written, hints)
    values = unit.convert(values)
    rows = hints.rows or ("requests" if len(values) > _MOST_RUNS else "runs")
    if unit.base != SECONDS and not hints.rows:
        rows = "runs"  # A rate or a size is no request's timing.
    blank = Run(notes=notes, origin=Origin(rows_guessed=None if hints.rows else rows))
    if rows == "requests":
        refuse_rate_of_requests(unit)
        return [blank.with_measured(requests=listed_requests(values))]
    metric = "throughput" if unit.is_rate else "time" if unit.base == SECONDS else "size"
    return [blank.with_measured(recorded={metric: Reading(v, unit.base)}) for v in values.tolist()]


FORMAT = Format("numbers", "bare numbers", _recognise, _read)
