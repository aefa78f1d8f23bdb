"""What Ruby's Benchmark module prints: each line of times is a run."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from rbstats.errors import InputError
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run
from rbstats.phrases import excerpt
from rbstats.read.formats.content import AGAIN, number
from rbstats.read.formats.tools.printed import Printout, printed_format, printed_runs, starts_of
from rbstats.read.formats.tools.sections import as_heading

_TIMES = re.compile(r"(?<!\S)(?:\d+\.\d+ +){3}\( *([^\s()]+) *\)")
_DAMAGED = re.compile(r"(?<!\S)(?:\d+\.\d+ +){2}\S* *\(|\( *\d+\.\d{6}\)")
_CAPTION = r"(?<!\S)user +system +total +real *$"
_BACKTRACE = re.compile(r":\d+:in [`'].*\(([A-Z][\w:]*)\)$")
_HEADING = "heading"
_ORIGIN = Origin(read_as="each line is one run; its real time")


def _appears(text: str) -> bool:
    lines = text.split("\n") if ")" in text else []
    return any(_TIMES.search(line[-200:]) for line in lines if line.rstrip().endswith(")"))


def _read(text: str) -> list[Run]:
    # A line of `Benchmark.measure` has no caption, so the text before the first may hold some.
    starts = [0, *starts_of(text, r"Rehearsal -{3}", _CAPTION)]
    runs = printed_runs(text, starts, _timed_lines)
    # `puts "parse"; puts Benchmark.measure { ... }` names a line by the one above it.
    headings = {run.labels.get(_HEADING, "") for run in runs} - {""}
    for index, run in enumerate(runs):
        labels = dict(run.labels)
        if (heading := labels.pop(_HEADING, None)) is not None and len(headings) > 1:
            labels["variant"] = heading
        runs[index] = run.with_fields(labels=labels)
    return runs


def _timed_lines(out: Printout) -> Iterator[Run]:
    """A result without a label has the last line of prose above it as its heading."""
    heading, rehearsal = "", False
    rehearsed: dict[str, float] = {}
    has_caption = bool(re.search(_CAPTION, out.text, re.MULTILINE))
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
                labels = {"variant": name} if name else {_HEADING: heading}
                yield _timed_run(labels, seconds, rehearsed.pop(name, None))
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
        yield Run(labels={"variant": label}, outcome=failed, origin=_ORIGIN)


def _timed_run(labels: dict[str, str], seconds: float, rehearsal: float | None) -> Run:
    warmup = None if rehearsal is None else Requests(np.array([rehearsal]))
    measured = Measured(recorded={"time": Measurement(seconds)}, warmup=warmup)
    return Run(labels=labels, measured=measured, origin=_ORIGIN)


FORMAT = printed_format("ruby-benchmark", "Ruby's Benchmark lines", _appears, _read)
