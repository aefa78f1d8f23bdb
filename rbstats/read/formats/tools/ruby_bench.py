"""ruby-bench (yjit-bench): one process, and so one run, for each Ruby and benchmark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import BYTES, Floats
from rbstats.read.formats.content import Content, Format, number, shaped, timings

_READ_AS = "each Ruby and benchmark is one run; its iterations"


class _Process(msgspec.Struct):
    bench: Any
    bench_by_ractors: dict[str, Any] = {}
    warmup: Any = None
    rss: Any = None
    maxrss: Any = None
    ruby: str = msgspec.field(default="", name="RUBY_DESCRIPTION")
    command_line: str = ""


def _recognise(content: Content) -> bool:
    if content.json_has("RUBY_DESCRIPTION", "bench"):
        return True
    if not content.json_has("metadata") or not isinstance(content.json["metadata"], dict):
        return False
    rubies = [value for key, value in content.json.items() if key != "metadata"]
    return "raw_data" in content.json or bool(
        rubies
        and all(isinstance(each, dict) for each in rubies)
        and all(isinstance(times, list) for each in rubies for times in each.values())
    )


def _read(content: Content) -> Iterator[Run]:
    if "RUBY_DESCRIPTION" in content.json:  # What the harness writes for one benchmark alone.
        yield from _runs(content.json, "", {})
        return
    is_old = "raw_data" not in content.json  # Before April 2023: lists of milliseconds.
    top = "" if is_old else "raw_data"
    found = (
        {k: v for k, v in content.json.items() if k != "metadata"} if is_old else content.json[top]
    )
    for ruby, benchmarks in shaped(found, dict[str, dict[str, Any]], top).items():
        description = as_label(content.json["metadata"].get(ruby))
        for name, entry in benchmarks.items():
            place, labels = f"{top}.{ruby}.{name}".lstrip("."), {"variant": ruby, "benchmark": name}
            runs = _in_milliseconds(entry, place, labels) if is_old else _runs(entry, place, labels)
            yield from (run.with_origin(ruby=run.origin.ruby or description) for run in runs)


def _in_milliseconds(entry: Any, place: str, labels: dict[str, str]) -> Iterator[Run]:
    measured = Measured(requests=Requests(timings(entry, place) / 1000))
    yield Run(labels=labels, measured=measured, origin=Origin(read_as=f"{_READ_AS} (ms)"))


def _runs(entry: Any, place: str, labels: dict[str, str]) -> Iterator[Run]:
    """The process's run; for a benchmark of Ractors, a benchmark for each number of them."""
    process = shaped(entry, _Process, place)
    bench = timings(process.bench, f"{place}.bench".lstrip("."))
    sizes = {"rss": process.rss, "peak_rss": process.maxrss}
    recorded = {k: Reading(number(v, f"{place}, {k}"), BYTES) for k, v in sizes.items() if v}
    warmup = _warmup(process.warmup, bench)
    whole = Run(
        labels=labels,
        findings=(Finding("warmup-unused"),) if process.warmup and warmup is None else (),
        measured=Measured(requests=Requests(bench), warmup=warmup, recorded=recorded),
        origin=Origin(ruby=process.ruby, command=process.command_line, read_as=f"{_READ_AS} (s)"),
    )
    if not process.bench_by_ractors:
        yield whole
    for ractors, listed in process.bench_by_ractors.items():
        name = f"{labels.get('benchmark', '')} ractors={ractors}".lstrip()
        own = Requests(timings(listed, f"{place}.bench_by_ractors.{ractors}".lstrip(".")))
        part = whole.with_fields(labels={**labels, "benchmark": name, "ractors": ractors})
        yield part.with_measured(requests=own, warmup=None)


def _warmup(listed: Any, bench: Floats) -> Requests | None:
    """Some harnesses store a placeholder here, or sizes in bytes."""
    try:
        values = timings(listed, "")
    except InputError:
        return None
    if not len(values) or not len(bench) or not values.min() or (values == values.round()).all():
        return None
    return Requests(values) if np.median(values) < 10_000 * np.median(bench) else None


FORMAT = Format("ruby-bench", "ruby-bench", _recognise, _read)
