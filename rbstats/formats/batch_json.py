"""rbstats' own batch JSON, documented in docs/batch-json.md.

Stored files must open in every later release. Add optional fields freely; for any other
change raise VERSION and migrate the older versions in `_read`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.formats.fields import AGAIN, LARGEST, shaped, timings
from rbstats.model.distribution import Distribution
from rbstats.model.notes import Note
from rbstats.model.requests import Order, Requests
from rbstats.model.run import MemoryTrace, Reading, Rejection, Run, Tally
from rbstats.phrases import excerpt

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


class _Requests(_Part):
    latency: Any
    order: Order = _IN_TIME_ORDER
    start: Any = None
    status: list[Annotated[int, msgspec.Meta(ge=0, le=999)]] | None = None
    thread: list[Annotated[int, msgspec.Meta(ge=0, le=10**7)]] | None = None
    tags: dict[str, list[str]] = {}


class _Histogram(_Part):
    values: Any
    counts: list[_Count]


class _Memory(_Part):
    time: Any
    rss: Any


class _Reading(_Part):
    value: _Number
    unit: str
    rounding: _Size = _NO_ROUNDING


class _Tally(_Part):
    requests: _Count
    possible_5xx: _Count = 0
    transport: _Count = 0
    http_5xx: _Count = 0


class _Run(_Part):
    id: str = ""
    format: str = ""
    identity: str = ""
    labels: dict[str, str] = {}
    started: _Number | None = None
    metrics: dict[str, _Reading] = {}
    rounding: _Size = _NO_ROUNDING
    fixed_rate: bool = False
    partial: bool = False
    rows_guessed: Literal["runs", "requests"] | None = None
    tally: _Tally | None = None
    succeeded: bool | None = None
    failure: str = ""
    unreadable: str = ""
    unexpected: _Count | None = None
    checksum: str | None = None
    workload: str = ""
    notes: list[Note] = []
    gc_stat: dict[str, _Count] | None = None
    memory: _Memory | None = None
    histogram: _Histogram | None = None
    warmup: _Requests | None = None
    requests: _Requests | None = None


class _File(_Part):
    runs: list[_Run]
    name: str = ""


# Fields that have the same name and value in a Run and in the file.
_PLAIN = (
    "id", "format", "identity", "labels", "started", "rounding", "fixed_rate", "partial",
    "rows_guessed", "succeeded", "failure", "unexpected", "checksum", "workload", "gc_stat",
)  # fmt: skip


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
    stored = _Run(**{field: getattr(run, field) for field in _PLAIN}, notes=list(run.notes))
    stored.rounding = run.rounding or _NO_ROUNDING
    stored.metrics = {
        k: _Reading(r.value, r.unit, r.rounding or _NO_ROUNDING) for k, r in run.recorded.items()
    }
    stored.requests, stored.warmup = _stored_requests(run.requests), _stored_requests(run.warmup)
    if run.tally:
        stored.tally = _Tally(**asdict(run.tally))
    if run.rejection and run.rejection.reason == "unreadable":
        stored.unreadable = run.rejection.detail
    if run.memory:
        stored.memory = _Memory(run.memory.time.tolist(), run.memory.rss.tolist())
    if run.histogram:
        stored.histogram = _Histogram(run.histogram.values.tolist(), run.histogram.weights.tolist())
    return stored


def _stored_requests(requests: Requests | None) -> _Requests | None:
    if requests is None:
        return None
    columns = (requests.start, requests.status, requests.thread)
    start, status, thread = (None if column is None else column.tolist() for column in columns)
    tags = {name: column.tolist() for name, column in requests.tags.items()}
    order = _IN_TIME_ORDER if requests.order == _IN_TIME_ORDER else requests.order
    return _Requests(requests.latency.tolist(), order, start, status, thread, tags)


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
        memory = MemoryTrace(time, timings(stored.memory.rss, f"{place}.memory.rss"))
        _check_lengths(f"{place}.memory", time, memory.rss)
    if stored.histogram:
        values = timings(stored.histogram.values, f"{place}.histogram.values")
        _check_lengths(f"{place}.histogram", values, stored.histogram.counts)
        histogram = Distribution.of(values, stored.histogram.counts)
    return Run(
        **{field: getattr(stored, field) for field in _PLAIN},
        recorded={k: Reading(r.value, r.unit, r.rounding) for k, r in stored.metrics.items()},
        requests=_requests(stored.requests, f"{place}.requests"),
        warmup=_requests(stored.warmup, f"{place}.warmup"),
        tally=Tally(**msgspec.structs.asdict(stored.tally)) if stored.tally else None,
        rejection=Rejection("unreadable", stored.unreadable) if stored.unreadable else None,
        notes=tuple(stored.notes),
        memory=memory,
        histogram=histogram,
    )


def _requests(stored: _Requests | None, place: str) -> Requests | None:
    if stored is None:
        return None
    latency = timings(stored.latency, f"{place}.latency")
    start = None if stored.start is None else timings(stored.start, f"{place}.start", signed=True)
    _check_lengths(place, latency, start, stored.status, stored.thread, *stored.tags.values())
    requests = Requests(
        latency,
        stored.order,
        start,
        None if stored.status is None else np.array(stored.status, np.int16),
        None if stored.thread is None else np.array(stored.thread, np.int32),
        {name: np.array(column, dtype=object) for name, column in stored.tags.items()},
    )
    return requests if start is None else requests.by_start()


def _check_lengths(place: str, *columns: Any) -> None:
    if len({len(column) for column in columns if column is not None}) > 1:
        raise InputError(f"{place}: its lists differ in length. {AGAIN}")


FORMAT = Format(MARK, "rbstats batch JSON", _recognise, _read)
