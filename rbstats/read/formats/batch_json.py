"""rbstats' own batch JSON, documented in docs/batch-json.md.

Stored files must open in every later release. A run is stored under the names of its fields, so
a new field of the model is a new optional key. For any other change, such as a field's name, raise
VERSION and migrate the older versions in `_read`.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from rbstats.errors import InputError, UsageError
from rbstats.model.causes import Traced
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.requests import Column, Order, Requests
from rbstats.model.run import GcTrace, Measured, Measurement, MemoryTrace, Origin, Outcome, Run
from rbstats.model.units import Floats
from rbstats.phrases import excerpt, option
from rbstats.read.formats.content import (
    AGAIN,
    LARGEST,
    Content,
    Count,
    Figure,
    Format,
    check_range,
    check_version,
    shaped,
    timings,
)

MARK = "rbstats-batch"
VERSION = 1

# These are worked out on loading, or are stored under another name.
_NOT_STORED = {"source", "sha256", "window", "rejection", "recorded"}
_OPTION = re.compile(r"(?:--|\b(?=\w+=))(rows|column|unit|decimal)")


def encode(name: str, runs: Sequence[Run]) -> bytes:
    """Unscreened runs as a batch file, one run a line."""
    opening = msgspec.json.encode({"format": MARK, "version": VERSION, "name": name})[:-1]
    lines = b",\n".join(msgspec.json.encode(_stored_run(run)) for run in runs)
    return opening + b',"runs":[\n' + lines + b"\n]}\n"


def _stored_run(run: Run) -> dict[str, Any]:
    rejection = run.outcome.rejection
    notes = [_Note(each.code, each.sentence, each.remedy, each.case) for each in run.findings]
    own = {
        "id": run.id,
        "labels": dict(run.labels),
        "metrics": _stored(run.measured.recorded),
        "notes": notes,
        "unreadable": rejection.sentence if rejection and rejection.code == "unreadable" else "",
    }
    stored = {key: value for key, value in own.items() if value}
    if histogram := run.measured.histogram:
        run = run.with_measured(histogram=Distribution(histogram.values, histogram.weights))
    for part in (run.origin, run.outcome, run.measured):
        stored |= _stored(part)
    return stored


def _stored(value: Any) -> Any:
    """A part of a run as plain values, without the fields that are empty by default and still."""
    if isinstance(value, np.ndarray):
        return value.tolist()  # msgspec writes NaN as null.
    if isinstance(value, Mapping):
        return {key: _stored(each) for key, each in value.items()}
    kind: type = type(value)
    if not (defaults := _defaults(kind)):
        return value
    every = ((name, _stored(getattr(value, name)), default) for name, default in defaults.items())
    return {name: each for name, each, default in every if each or each != default}


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    """For each field that is stored. Only the model's classes have any."""
    if not (dataclasses.is_dataclass(kind) or issubclass(kind, msgspec.Struct)):
        return {}
    fields: Any = dataclasses.fields if dataclasses.is_dataclass(kind) else msgspec.structs.fields
    return {
        each.name: {} if each.default_factory is dict else each.default
        for each in fields(kind)
        if each.name not in _NOT_STORED
    }


class _Note(msgspec.Struct, omit_defaults=True):
    code: str
    finding: str
    remedy: str = ""
    case: str = ""


class _Column(msgspec.Struct):
    values: list[float | None]
    unit: str


class _Requests(msgspec.Struct):
    latency: Floats
    order: Order = "time"
    start: Any = None
    clock: Any = None
    status: list[Annotated[int, msgspec.Meta(ge=0, le=999)]] | None = None
    thread: list[Annotated[int, msgspec.Meta(ge=0, le=10**7)]] | None = None
    size: list[float | None] | None = None
    tags: dict[str, list[str]] = {}
    columns: dict[str, _Column] = {}


class _Histogram(msgspec.Struct):
    values: Floats
    counts: list[Count]


class _Run(msgspec.Struct):
    """The keys that are not read straight into the run's Origin and Outcome."""

    id: str = ""
    labels: dict[str, str] = {}
    metrics: dict[str, Measurement] = {}
    rounding: Figure = 0.0
    fixed_rate: bool = False
    partial: bool = False
    requests: _Requests | None = None
    warmup: _Requests | None = None
    histogram: _Histogram | None = None
    memory: MemoryTrace | None = None
    gc_stat: dict[str, Count] | None = None
    gc_trace: GcTrace | None = None
    traced: Traced | None = None
    unreadable: str = ""
    notes: list[_Note] = []
    # Only 0.1.0 wrote these.
    rows_guessed: Literal["runs", "requests"] | None = None
    inferred: bool = False
    ambiguity: str = ""


def stored_name(content: Content) -> str:
    """The name that a batch file gives its batch."""
    name = content.json.get("name")
    return name if isinstance(name, str) else ""


def _recognise(content: Content) -> bool:
    return content.first_object.get("format") == MARK


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, dict[str, Any])
    check_version(file.get("version"), VERSION)
    for index, keys in enumerate(shaped(file.get("runs"), list[dict[str, Any]], "runs")):
        run = _run({key: keys[key] for key in keys.keys() - _NOT_STORED}, f"runs[{index}]")
        if content.hints.unit and run.has_finding("unit-assumed"):
            raise UsageError(
                f"its numbers were stored as seconds, which {option('unit')} cannot change. "
                "Convert the original files again with that option."
            )
        yield run


def _run(keys: dict[str, Any], place: str) -> Run:
    stored, origin = shaped(keys, _Run, place), shaped(keys, Origin, place)
    run = Run(
        id=stored.id,
        labels=stored.labels,
        measured=_measured(stored, place),
        outcome=shaped(keys, Outcome, place),
        origin=origin,
        findings=tuple(_findings(stored, origin)),
    )
    _check_numbers(run, place)
    if stored.unreadable:
        return run.with_outcome(rejection=Finding("unreadable", error=stored.unreadable))
    return run


def _check_numbers(run: Run, place: str) -> None:
    outcome, measurements = run.outcome, run.measured.recorded.values()
    counts = [outcome.unexpected, outcome.answer_size, *outcome.statuses.values()]
    counts += msgspec.structs.astuple(outcome.tally) if outcome.tally else ()
    sizes = [abs(run.origin.started or 0)]
    sizes += [x for each in measurements for x in (abs(each.value), each.rounding)]
    for numbers, most in ((counts, 1e15), (sizes, LARGEST), ([outcome.failed_share], 1)):
        for number in numbers:
            if number and not 0 <= number <= most:
                raise InputError(f"{place}: {excerpt(number)} is out of range. {AGAIN}")


def _findings(stored: _Run, origin: Origin) -> Iterator[Finding]:
    for note in stored.notes:
        if note.code == "benchmark-differs" and not note.case and stored.requests:
            yield Finding("server-file-differs")  # That is the app, and not the benchmark.
            continue
        # 0.1.0 gave this code to a side column without a unit too, and that stopped no gate.
        is_aside = note.code == "unit-assumed" and " column " in note.finding and not note.case
        code = "column-unit-assumed" if is_aside else note.code
        finding = Finding.as_stored(f"{code}/{note.case}", note.finding, note.remedy)
        if finding.blocks or finding.effect == "informs":
            yield finding
    if stored.ambiguity:  # It had no code, and only the option that it names shows its kind.
        code = "rows" if set(_OPTION.findall(stored.ambiguity)) == {"rows"} else "reading"
        yield Finding.as_stored(
            f"{code}-ambiguous", stored.ambiguity, "Convert the original again."
        )
    if stored.rows_guessed:
        yield Finding(f"rows-assumed/{stored.rows_guessed}")
    elif stored.inferred:
        yield Finding("read-as", how=origin.read_as)


def _measured(stored: _Run, place: str) -> Measured:
    if histogram := stored.histogram:
        _check_lengths(f"{place}.histogram", histogram.values, histogram.counts)
    if memory := stored.memory:
        _check_lengths(f"{place}.memory", *msgspec.structs.astuple(memory))
    if trace := stored.gc_trace:
        _check_lengths(f"{place}.gc_trace", trace.time, *trace.counters.values())
    return Measured(
        recorded=stored.metrics,
        rounding=stored.rounding,
        fixed_rate=stored.fixed_rate,
        partial=stored.partial,
        gc_stat=stored.gc_stat,
        requests=_requests(stored.requests, f"{place}.requests"),
        warmup=_requests(stored.warmup, f"{place}.warmup"),
        histogram=Distribution.of(histogram.values, histogram.counts) if histogram else None,
        memory=memory,
        gc_trace=trace,
        traced=stored.traced,
    )


def _requests(stored: _Requests | None, place: str) -> Requests | None:
    if stored is None:
        return None
    latency = stored.latency
    start = None if stored.start is None else timings(stored.start, f"{place}.start", signed=True)
    clock = None if stored.clock is None else timings(stored.clock, f"{place}.clock", signed=True)
    others = (*stored.tags.values(), *(column.values for column in stored.columns.values()))
    _check_lengths(place, latency, start, clock, stored.status, stored.thread, stored.size, *others)
    requests = Requests(
        latency,
        stored.order,
        start,
        None if stored.status is None else np.array(stored.status, np.int16),
        None if stored.thread is None else np.array(stored.thread, np.int32),
        {name: np.array(column, dtype=object) for name, column in stored.tags.items()},
        {
            name: Column(_with_gaps(column.values, f"{place}.columns.{name}"), column.unit)
            for name, column in stored.columns.items()
        },
        clock,
        None if stored.size is None else _with_gaps(stored.size, f"{place}.size"),
    )
    return requests if start is None else requests.by_start()


def _with_gaps(listed: list[float | None], place: str) -> Floats:
    values = np.array(listed, np.float64)
    return check_range(values, lambda _: place, signed=True, blank=np.isnan(values))


def _check_lengths(place: str, *columns: Any) -> None:
    if len({len(column) for column in columns if column is not None}) > 1:
        raise InputError(f"{place}: its lists differ in length. {AGAIN}")


FORMAT = Format(MARK, "rbstats batch JSON", _recognise, _read)
