"""Bare numbers: a JSON list, a list of lists, one a line, or Ruby's Benchmark lines."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format, Hints
from rbstats.formats.fields import number, timings
from rbstats.formats.table.cells import Column, Sheet
from rbstats.formats.table.numbers import Numbers, looks_numeric
from rbstats.formats.timed import assumed_unit, listed_requests, refuse_rate_of_requests
from rbstats.model.run import Reading, Run
from rbstats.model.units import SECONDS, Floats, Unit
from rbstats.phrases import excerpt

MOST_RUNS = 100
"""More bare numbers than this are taken for the requests of one run."""

_BENCHMARK = re.compile(r"(?:(.*?\S)\s+)??(?:\d+\.\d+\s+){3}\(\s*(\S+?)\s*\)")
_BENCHMARK_CAPTION = re.compile(r"user\s+system\s+total\s+real")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield line_number, line


def _recognise(content: Content) -> bool:
    if content.json is not None:
        return isinstance(content.json, list) and not any(
            isinstance(item, dict) for item in content.json[:1]
        )
    first = next(_lines(content.head), (0, ""))[1]
    return looks_numeric(first.strip('"')) or first.lower() in ("nan", "inf", "infinity", "null")


def _read(content: Content) -> list[Run]:
    if content.json is None:
        line_numbers, cells = zip(*_lines(content.text), strict=True)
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
    return [Run(requests=listed_requests(unit.convert(each)), notes=notes) for each in lists]


def _runs(values: Floats, written: Unit | None, hints: Hints) -> list[Run]:
    unit, notes = assumed_unit(written, hints)
    values = unit.convert(values)
    rows = hints.rows or ("requests" if len(values) > MOST_RUNS else "runs")
    if unit.base != SECONDS and not hints.rows:
        rows = "runs"  # A rate or a size is no request's timing.
    blank = Run(notes=notes, rows_guessed=None if hints.rows else rows)
    if rows == "requests":
        refuse_rate_of_requests(unit)
        return [replace(blank, requests=listed_requests(values))]
    metric = "throughput" if unit.is_rate else "time" if unit.base == SECONDS else "size"
    return [replace(blank, recorded={metric: Reading(v, unit.base)}) for v in values.tolist()]


def _benchmark_line(line: str) -> re.Match[str] | None:
    return _BENCHMARK.fullmatch(line) if len(line) < 300 and line.endswith(")") else None


def _recognise_benchmark(content: Content) -> bool:
    return any(_benchmark_line(line) for _, line in _lines(content.head[:4096]))


def _read_benchmark(content: Content) -> Iterator[Run]:
    rehearsal = False  # Benchmark.bmbm times everything twice, and the first is not a result.
    for line_number, line in _lines(content.text):
        if line.startswith(("Rehearsal -", "--")):
            rehearsal = line.startswith("Rehearsal")
        elif match := _benchmark_line(line):
            name = (match[1] or "").rstrip(":")
            if not rehearsal and not name.startswith(">"):  # `>total:` and `>avg:` are derived.
                real = Reading(number(match[2], f"line {line_number}"))
                yield Run(labels={"variant": name} if name else {}, recorded={"time": real})
        elif not _BENCHMARK_CAPTION.fullmatch(line):
            raise InputError(
                f"line {line_number}: {excerpt(line)} is not a line of Ruby's Benchmark. Remove it."
            )


FORMAT = Format("numbers", "bare numbers", _recognise, _read)
BENCHMARK_FORMAT = Format(
    "ruby-benchmark", "Ruby's Benchmark lines", _recognise_benchmark, _read_benchmark
)
