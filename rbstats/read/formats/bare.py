"""Bare numbers: a JSON list, a list of lists, or one a line."""

from __future__ import annotations

from typing import Any

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.run import Measurement, Origin, Run
from rbstats.model.units import SECONDS, Floats, Unit, spelled
from rbstats.read.formats.content import Content, Format, Hints, data_lines, timings
from rbstats.read.formats.table.cells import Column, Sheet
from rbstats.read.formats.table.numbers import Numbers, looks_like_a_timing
from rbstats.read.formats.timed import (
    MOST_RUNS,
    assumed_unit,
    listed_requests,
    metric_for,
    refuse_rate_of_requests,
)


def _recognise(content: Content) -> bool:
    if content.is_json:
        is_list = not content.is_json_lines and isinstance(content.json, list)
        return is_list and not any(isinstance(item, dict) for item in content.json[:1])
    first = next(data_lines(content.head), (0, ""))[1].strip('"')
    return looks_like_a_timing(first) or first.lower() in ("nan", "inf", "infinity", "null")


def _read(content: Content) -> list[Run]:
    if content.is_json:
        return runs_of(content.json, content.hints)
    line_numbers, cells = zip(*data_lines(content.text), strict=True)
    sheet = Sheet([Column("", [cell.strip('"') for cell in cells])], line_numbers)
    values, unit = Numbers(sheet, content.hints.decimal).read(sheet.columns[0])
    return _runs(values, unit, content.hints)


def runs_of(numbers: list[Any], hints: Hints) -> list[Run]:
    """The runs in a list of numbers, or in a list of each run's requests."""
    if not numbers:
        raise InputError("item 1: the list is empty. Put at least one timing in it.")
    if not isinstance(numbers[0], list):
        return _runs(timings(numbers, ""), None, hints)
    unit, notes = assumed_unit(None, hints)
    refuse_rate_of_requests(unit)
    origin = Origin(read_as=f"a list is a run; a number is a request ({spelled(unit)})")
    blank = Run(findings=notes, origin=origin)
    lists = (timings(each, f"list {index}") for index, each in enumerate(numbers, 1))
    return [blank.with_measured(requests=listed_requests(unit.convert(each))) for each in lists]


def _runs(values: Floats, written: Unit | None, hints: Hints) -> list[Run]:
    unit, notes = assumed_unit(written, hints)
    values = unit.convert(values)
    rows = hints.rows or ("requests" if len(values) > MOST_RUNS else "runs")
    if unit.base != SECONDS and not hints.rows:
        rows = "runs"  # A rate or a size is no request's timing.
    origin = Origin(read_as=f"a number is a {rows.removesuffix('s')} ({spelled(unit)})")
    guessed = () if hints.rows else (Finding(f"rows-assumed/{rows}"),)
    blank = Run(findings=(*notes, *guessed), origin=origin)
    if rows == "requests":
        refuse_rate_of_requests(unit)
        return [blank.with_measured(requests=listed_requests(values))]
    metric = metric_for(unit.base)
    return [
        blank.with_measured(recorded={metric: Measurement(v, unit.base)}) for v in values.tolist()
    ]


FORMAT = Format("numbers", "bare numbers", _recognise, _read)
