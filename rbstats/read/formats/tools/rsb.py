"""Rails Simpler Bench: one run a file, as wrk's histogram, which is never expanded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import BYTES, REQUEST_RATE
from rbstats.phrases import excerpt
from rbstats.read.formats.content import AGAIN, Content, Format, labels_of, number, shaped, timings
from rbstats.read.formats.tools.rrb import origin_of

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
_VERSION = "wrk:2"


class _Phase(msgspec.Struct):
    latencies: list[_Count] = []
    errors: dict[str, _Count] | None = None

    @property
    def histogram(self) -> Distribution:
        # The harness drops a final count of zero, which leaves its value alone.
        pairs = np.array(self.latencies[: len(self.latencies) // 2 * 2]).reshape(-1, 2)
        return Distribution.of(pairs[:, 0] / 10**6, pairs[:, 1])


class _Phases(msgspec.Struct):
    benchmark: _Phase
    warmup: _Phase = msgspec.field(default_factory=_Phase)


class _Timings(msgspec.Struct):
    benchmark: Any


class _File(msgspec.Struct):
    version: Any
    requests: Any
    settings: dict[str, Any]
    environment: dict[str, Any] = {}
    mem: dict[str, Any] | None = None


def _recognise(content: Content) -> bool:
    if not content.json_has("version"):
        return False
    requests = content.json.get("requests")
    is_first = "settings" in content.json and isinstance(requests, dict) and "benchmark" in requests
    return is_first or str(content.json["version"]).startswith("wrk:")


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, _File)
    if file.version not in (1, _VERSION):
        raise InputError(
            f"version: rbstats reads Rails Simpler Bench's 1 and {_VERSION}, not "
            f"{excerpt(file.version)}. Record it again with a current harness."
        )
    run = _from_ab(file) if file.version == 1 else _from_wrk(file)
    if size := (file.mem or {}).get("final bytes"):
        rss = Reading(number(size, "mem.final bytes"), BYTES)
        run = run.with_findings(Finding("rss-of-one-process"))
        run = run.with_measured(recorded={**run.measured.recorded, "rss": rss})
    labels, stamp = labels_of(file.settings, file.environment), file.settings.get("timestamp")
    if "wrk_connections" in labels:
        labels.setdefault("concurrency", labels["wrk_connections"])
    started = float(stamp) if isinstance(stamp, int) and 0 < stamp < 10**10 else None
    yield run.with_fields(labels=labels, origin=origin_of(labels, started, run.origin.read_as))


def _from_ab(file: _File) -> Run:
    """The first layout lists ab's processing times, which ab has sorted."""
    listed = shaped(file.requests, _Timings, "requests").benchmark
    requests = Requests(timings(listed, "requests.benchmark") / 1000, order="none")
    return Run(
        measured=Measured(requests=requests, rounding=1e-3),
        origin=Origin(read_as="a file is one run; its requests (whole ms)"),
    )


def _from_wrk(file: _File) -> Run:
    phases = shaped(file.requests, _Phases, "requests")
    measured, warmup = phases.benchmark, phases.warmup
    seconds = number(file.settings.get("benchmark_seconds"), "settings.benchmark_seconds")
    if not seconds:
        raise InputError(f"settings.benchmark_seconds: it is zero. {AGAIN}")
    histogram = measured.histogram
    errors = [pair for phase in (warmup, measured) for pair in (phase.errors or {}).items()]
    tally = Tally(
        histogram.size + warmup.histogram.size,
        possible_5xx=sum(count for kind, count in errors if kind == "status"),
        transport=sum(count for kind, count in errors if kind != "status"),
    )
    return Run(
        findings=(Finding("throughput-estimated"), Finding("errors-incomplete/wrk")),
        measured=Measured(
            histogram=histogram,
            recorded={"throughput": Reading(histogram.size / seconds, REQUEST_RATE)},
            rounding=1e-6,
        ),
        outcome=Outcome(tally=tally if errors else None),
        origin=Origin(read_as="a file is one run; a histogram of its requests (microseconds)"),
    )


FORMAT = Format(
    "rsb",
    "Rails Simpler Bench",
    _recognise,
    _read,
    "wrk keeps no order; for each request use `rbstats record`, or hey -o csv.",
)
