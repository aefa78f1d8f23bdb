"""rbstats' own batch JSON, documented in docs/batch-json.md.

Stored files must open in every later release. Add optional fields freely; for any other
change raise VERSION and migrate the older versions in `_read`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.requests import Column, Order, Requests
from rbstats.model.run import (
    Design,
    GcTrace,
    Measured,
    MemoryTrace,
    Origin,
    Outcome,
    Reading,
    Run,
    Tally,
)
from rbstats.phrases import excerpt
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.fields import AGAIN, LARGEST, shaped, timings

MARK = "rbstats-batch"
VERSION = 1

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
_Size = Annotated[float, msgspec.Meta(ge=0, le=LARGEST)]
_Number = Annotated[float, msgspec.Meta(ge=-LARGEST, le=LARGEST)]

# msgspec omits a default only if it is the very object, which a copy from a worker is not.
_IN_TIME_ORDER: Order = "time"
_NO_ROUNDING = 0.0


class _Part(msgspec.Struct, omit_defaults=True, kw_only=True):
    pass


class _Column(_Part):
    values: list[_Number | None]
    unit: str


class _Requests(_Part):
    latency: Any
    order: Order = _IN_TIME_ORDER
    start: Any = None
    status: list[Annotated[int, msgspec.Meta(ge=0, le=999)]] | None = None
    thread: list[Annotated[int, msgspec.Meta(ge=0, le=10**7)]] | None = None
    tags: dict[str, list[str]] = {}
    columns: dict[str, _Column] = {}
    clock: Any = None


class _Histogram(_Part):
    values: Any
    counts: list[_Count]


class _Memory(_Part):
    time: Any
    rss: Any
    process: list[str] | None = None


class _GcTrace(_Part):
    counters: dict[str, list[_Count]]
    time: Any = None


class _Reading(_Part):
    value: _Number
    unit: str
    rounding: _Size = _NO_ROUNDING


class _Tally(_Part):
    requests: _Count
    possible_5xx: _Count = 0
    transport: _Count = 0
    http_5xx: _Count = 0
    failed_checks: _Count = 0


class _Note(_Part, kw_only=True):
    code: str
    case: str = ""
    finding: str
    remedy: str = ""


class _Run(_Part):
    id: str = ""
    format: str = ""
    identity: str = ""
    labels: dict[str, str] = {}
    started: _Number | None = None
    machine: str = ""
    ruby: str = ""
    commit: str = ""
    command: str = ""
    design: Design | None = None
    read_as: str = ""
    inferred: bool = False
    ambiguity: str = ""
    metrics: dict[str, _Reading] = {}
    rounding: _Size = _NO_ROUNDING
    fixed_rate: bool = False
    partial: bool = False
    rows_guessed: Literal["runs", "requests"] | None = None
    tally: _Tally | None = None
    failed_share: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    succeeded: bool | None = None
    failure: str = ""
    unreadable: str = ""
    unexpected: _Count | None = None
    statuses: dict[str, _Count] = {}
    answer_size: _Size | None = None
    checksum: str | None = None
    workload: str = ""
    notes: list[_Note] = []
    gc_stat: dict[str, _Count] | None = None
    gc_trace: _GcTrace | None = None
    memory: _Memory | None = None
    histogram: _Histogram | None = None
    warmup: _Requests | None = None
    requests: _Requests | None = None


class _File(_Part):
    runs: list[_Run]
    name: str = ""


# Fields that have the same name and value in a part of a Run and in the file.
_MEASURED = ("rounding", "fixed_rate", "partial", "gc_stat")
_OUTCOME = (
    "failed_share",
    "succeeded",
    "failure",
    "unexpected",
    "statuses",
    "answer_size",
    "checksum",
    "workload",
)
_ORIGIN = (
    "format", "identity", "started", "machine", "ruby", "commit", "command", "design", "read_as",
)  # fmt: skip


def _picked(source: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def encode(name: str, runs: Sequence[Run]) -> bytes:
    """Unscreened runs as a batch file, one run a line."""
    opening = msgspec.json.encode({"format": MARK, "version": VERSION, "name": name})[:-1]
    lines = b",\n".join(msgspec.json.encode(_stored(run)) for run in runs)
    return opening + b',"runs":[\n' + lines + b"\n]}\n"


def stored_name(content: Content) -> str:
    """The name that a batch file gives its batch."""
    name = content.json.get("name")
    return name if isinstance(name, str) else ""


def _stored(run: Run) -> _Run:
    stored = _Run(
        id=run.id,
        labels=dict(run.labels),
        notes=[
            _Note(code=f.code, case=f.case, finding=f.sentence, remedy=f.remedy)
            for f in run.findings
        ],
        **_picked(run.measured, _MEASURED),
        **_picked(run.outcome, _OUTCOME),
        **_picked(run.origin, _ORIGIN),
    )
    stored.rounding = run.measured.rounding or _NO_ROUNDING
    stored.metrics = {
        k: _Reading(r.value, r.unit, r.rounding or _NO_ROUNDING)
        for k, r in run.measured.recorded.items()
    }
    stored.requests, stored.warmup = (
        _stored_requests(run.requests),
        _stored_requests(run.measured.warmup),
    )
    if run.outcome.tally:
        stored.tally = _Tally(**msgspec.structs.asdict(run.outcome.tally))
    if run.outcome.rejection and run.outcome.rejection.code == "unreadable":
        stored.unreadable = run.outcome.rejection.sentence
    if memory := run.measured.memory:
        process = None if memory.process is None else list(memory.process)
        stored.memory = _Memory(memory.time.tolist(), memory.rss.tolist(), process)
    if gc := run.measured.gc_trace:
        counters = {name: each.astype(np.int64).tolist() for name, each in gc.counters.items()}
        stored.gc_trace = _GcTrace(counters, None if gc.time is None else gc.time.tolist())
    if run.measured.histogram:
        stored.histogram = _Histogram(
            run.measured.histogram.values.tolist(), run.measured.histogram.weights.tolist()
        )
    return stored


def _stored_requests(requests: Requests | None) -> _Requests | None:
    if requests is None:
        return None
    optional = (requests.start, requests.status, requests.thread, requests.clock)
    start, status, thread, clock = (None if each is None else each.tolist() for each in optional)
    # msgspec writes NaN as null, and NumPy reads null as NaN.
    columns = {k: _Column(each.values.tolist(), each.unit) for k, each in requests.columns.items()}
    tags = {name: column.tolist() for name, column in requests.tags.items()}
    order = _IN_TIME_ORDER if requests.order == _IN_TIME_ORDER else requests.order
    return _Requests(requests.latency.tolist(), order, start, status, thread, tags, columns, clock)


def _recognise(content: Content) -> bool:
    return content.json_has("format") and content.json["format"] == MARK


def _read(content: Content) -> Iterator[Run]:
    if (version := content.json.get("version")) != VERSION:
        raise InputError(
            f"version: this rbstats reads batch files of version {VERSION}, "
            f"not {excerpt(version)}. Upgrade rbstats."
        )
    for index, stored in enumerate(shaped(content.json, _File).runs):
        yield _run(stored, f"runs[{index}]")


def _run(stored: _Run, place: str) -> Run:
    memory = histogram = None
    if stored.memory:
        time = timings(stored.memory.time, f"{place}.memory.time")
        rss = timings(stored.memory.rss, f"{place}.memory.rss")
        _check_lengths(f"{place}.memory", time, rss, stored.memory.process)
        memory = MemoryTrace(time, rss, stored.memory.process)
    if stored.histogram:
        values = timings(stored.histogram.values, f"{place}.histogram.values")
        _check_lengths(f"{place}.histogram", values, stored.histogram.counts)
        histogram = Distribution.of(values, stored.histogram.counts)
    measured = Measured(
        **_picked(stored, _MEASURED),
        recorded={k: Reading(r.value, r.unit, r.rounding) for k, r in stored.metrics.items()},
        requests=_requests(stored.requests, f"{place}.requests"),
        warmup=_requests(stored.warmup, f"{place}.warmup"),
        memory=memory,
        gc_trace=_gc_trace(stored.gc_trace, f"{place}.gc_trace"),
        histogram=histogram,
    )
    outcome = Outcome(
        **_picked(stored, _OUTCOME),
        tally=Tally(**msgspec.structs.asdict(stored.tally)) if stored.tally else None,
        rejection=Finding("unreadable", error=stored.unreadable) if stored.unreadable else None,
    )
    origin = Origin(**_picked(stored, _ORIGIN))
    return Run(
        id=stored.id,
        labels=stored.labels,
        measured=measured,
        outcome=outcome,
        origin=origin,
        findings=tuple(_findings(stored)),
    )


def _findings(stored: _Run) -> Iterator[Finding]:
    """Files of 0.1.0 keep three kinds of guess apart from their notes."""
    for note in stored.notes:
        yield Finding.as_stored(f"{note.code}/{note.case}", note.finding, note.remedy)
    if stored.ambiguity:
        yield Finding.as_stored("reading-ambiguous", stored.ambiguity)
    if stored.rows_guessed:
        yield Finding(f"rows-assumed/{stored.rows_guessed}")
    elif stored.inferred:
        yield Finding("read-as", how=stored.read_as)


def _gc_trace(stored: _GcTrace | None, place: str) -> GcTrace | None:
    if stored is None:
        return None
    time = None if stored.time is None else timings(stored.time, f"{place}.time")
    _check_lengths(place, time, *stored.counters.values())
    return GcTrace({k: np.array(each, np.float64) for k, each in stored.counters.items()}, time)


def _requests(stored: _Requests | None, place: str) -> Requests | None:
    if stored is None:
        return None
    latency = timings(stored.latency, f"{place}.latency")
    start = None if stored.start is None else timings(stored.start, f"{place}.start", signed=True)
    clock = None if stored.clock is None else timings(stored.clock, f"{place}.clock", signed=True)
    others = (*stored.tags.values(), *(column.values for column in stored.columns.values()))
    _check_lengths(place, latency, start, clock, stored.status, stored.thread, *others)
    requests = Requests(
        latency,
        stored.order,
        start,
        None if stored.status is None else np.array(stored.status, np.int16),
        None if stored.thread is None else np.array(stored.thread, np.int32),
        {name: np.array(column, dtype=object) for name, column in stored.tags.items()},
        {k: Column(np.array(c.values, np.float64), c.unit) for k, c in stored.columns.items()},
        clock,
    )
    return requests if start is None else requests.by_start()


def _check_lengths(place: str, *columns: Any) -> None:
    if len({len(column) for column in columns if column is not None}) > 1:
        raise InputError(f"{place}: its lists differ in length. {AGAIN}")


FORMAT = Format(MARK, "rbstats batch JSON", _recognise, _read)
