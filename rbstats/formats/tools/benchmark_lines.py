"""The lines that Ruby's Benchmark module prints: each is a run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format, data_lines
from rbstats.formats.fields import number
from rbstats.model.run import Measured, Reading, Run
from rbstats.phrases import excerpt

_BENCHMARK = re.compile(r"(?:(.*?\S)\s+)??(?:\d+\.\d+\s+){3}\(\s*(\S+?)\s*\)")
_BENCHMARK_CAPTION = re.compile(r"user\s+system\s+total\s+real")


def _benchmark_line(line: str) -> re.Match[str] | None:
    return _BENCHMARK.fullmatch(line) if len(line) < 300 and line.endswith(")") else None


def _recognise(content: Content) -> bool:
    return any(_benchmark_line(line) for _, line in data_lines(content.head[:4096]))


def _read(content: Content) -> Iterator[Run]:
    rehearsal = False  # Benchmark.bmbm times everything twice, and the first is not a result.
    for line_number, line in data_lines(content.text):
        if line.startswith(("Rehearsal -", "--")):
            rehearsal = line.startswith("Rehearsal")
        elif match := _benchmark_line(line):
            name = (match[1] or "").rstrip(":")
            if not rehearsal and not name.startswith(">"):  # `>total:` and `>avg:` are derived.
                real = Reading(number(match[2], f"line {line_number}"))
                yield Run(
                    labels={"variant": name} if name else {},
                    measured=Measured(recorded={"time": real}),
                )
        elif not _BENCHMARK_CAPTION.fullmatch(line):
            raise InputError(
                f"line {line_number}: {excerpt(line)} is not a line of Ruby's Benchmark. Remove it."
            )


FORMAT = Format("ruby-benchmark", "Ruby's Benchmark lines", _recognise, _read)
