"""The lines that Ruby's Benchmark module prints: each is a run."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rbstats.errors import InputError
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.phrases import excerpt
from rbstats.read.formats.fields import AGAIN, number
from rbstats.read.formats.tools.printed import (
    Printout,
    as_heading,
    checked_for_sizes,
    printed_format,
    printouts,
    starts_of,
)

_TIMES = re.compile(r"(?<!\S)(?:\d+\.\d+ +){3}\( *([^\s()]+) *\)")
_DAMAGED = re.compile(r"(?<!\S)(?:\d+\.\d+ +){2}\S* *\(|\( *\d+\.\d{6}\)")
_CAPTION = r"(?<!\S)user +system +total +real *$"
_BACKTRACE = re.compile(r":\d+:in [`'].*\(([A-Z][\w:]*)\)$")
_ORIGIN = Origin(read_as="each line is one run; its real time")


def _appears(text: str) -> bool:
    lines = text.split("\n") if ")" in text else []
    return any(_TIMES.search(line[-200:]) for line in lines if line.rstrip().endswith(")"))


def _read(text: str) -> list[Run]:
    # A line of `Benchmark.measure` has no caption, so the text before the first may hold some.
    outs = printouts(text, [0, *starts_of(_CAPTION, text)])
    rehearsed: dict[str, float] = {}  # A rehearsal comes before the caption of its results.
    timed = [(heading, out.own(run)) for out in outs for heading, run in _timed(out, rehearsed)]
    # `puts "parse"; puts Benchmark.measure { ... }` names a line by the one above it.
    if len({heading for heading, run in timed if "variant" not in run.labels} - {""}) > 1:
        timed = [("", run.with_fields(labels={"variant": h, **run.labels})) for h, run in timed]
    return checked_for_sizes([run for _, run in timed])


def _timed(out: Printout, rehearsed: dict[str, float]) -> Iterator[tuple[str, Run]]:
    """Each result, with the last line of prose above it."""
    heading, rehearsal = "", False
    has_caption = bool(re.match(_CAPTION, out.text, re.MULTILINE))
    label = None  # While a table is unbroken, the text printed since its last result.
    for line_number, line in out.lines():
        if line.startswith("Rehearsal -") or (rehearsal and line.startswith("--")):
            rehearsal = not rehearsal  # `bmbm` times everything twice; the first is its warmup.
        elif found := _TIMES.search(line):
            name = (line[: found.start()].strip() or (has_caption and label) or "").rstrip(":")
            seconds = number(found[1], f"line {line_number}")
            if rehearsal:
                rehearsed[name] = seconds
            elif not name.startswith(">"):  # `>total:` and `>avg:` are derived.
                yield heading, _run(name, seconds, rehearsed.pop(name, None))
            label = ""
        elif _DAMAGED.search(line):
            raise InputError(f"line {line_number}: {excerpt(line)} has no readable times. {AGAIN}")
        elif label is not None and (raised := _BACKTRACE.search(line[-500:])):
            raise InputError(
                f"line {line_number}: the benchmark stopped with {raised[1]}. Mend that, and "
                "record it again."
            )
        elif re.match(_CAPTION, line):
            label = ""
        else:
            heading = as_heading(line) or heading
            label = None if not line or label is None else label or as_heading(line)
    # A label is printed before its code runs, so a process that died leaves it on an open line.
    last = out.text.rpartition("\n")[2]
    if label and last.endswith(" ") and last.strip() == label:
        failed = Outcome(succeeded=False, failure="its label was printed, but no times")
        yield heading, Run(labels={"variant": label}, outcome=failed, origin=_ORIGIN)


def _run(name: str, seconds: float, rehearsal: float | None) -> Run:
    warmup = None if rehearsal is None else Requests(np.array([rehearsal]))
    return Run(
        labels={"variant": name} if name else {},
        measured=Measured(recorded={"time": Reading(seconds)}, warmup=warmup),
        origin=_ORIGIN,
    )


FORMAT = printed_format("ruby-benchmark", "Ruby's Benchmark lines", _appears, _read)
