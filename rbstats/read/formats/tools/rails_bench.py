"""Rails Ruby Bench and Rails Simpler Bench, whose files each hold a run and its settings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run, Tally
from rbstats.model.units import BYTES, REQUEST_RATE
from rbstats.read.formats.content import (
    AGAIN,
    Content,
    Format,
    check_version,
    joined_timings,
    labels_of,
    number,
    shaped,
    timings,
    with_keys,
)


def _origin(labels: Mapping[str, str], started: float | None, holds: str) -> Origin:
    return Origin(
        started=started,
        ruby=labels.get("RUBY_DESCRIPTION") or labels.get("RUBY_VERSION", ""),
        commit=labels.get("discourse git sha") or labels.get("rsb git sha", ""),
        machine=labels.get("ec2 instance type", ""),
        read_as=f"a file is one run; {holds}",
    )


# Rails Ruby Bench lists the requests of each load thread. A file may also be a list of runs.


class _Phase(msgspec.Struct):
    times: list[Any] = []


class _Rrb(msgspec.Struct):
    requests: _Phase
    version: Any = None
    settings: dict[str, Any] = {}
    environment: dict[str, Any] = {}
    startup: _Phase | None = None
    warmup: _Phase | None = None
    memory: dict[str, Any] | None = None


def _read_rrb(content: Content) -> list[Run]:
    if isinstance(content.json, list):
        return [_rrb_run(each, f"[{at}].", None) for at, each in enumerate(content.json)]
    stamp = re.search(r"(?<!\d)(\d{10})$", content.stem)
    return [_rrb_run(content.json, "", float(stamp[1]) if stamp else None)]


def _rrb_run(document: Any, place: str, started: float | None) -> Run:
    file = shaped(document, _Rrb, place.rstrip("."))
    check_version(file.version, None, 2, 3)
    cumulative = file.version is None
    requests = _threads(file.requests, f"{place}requests.times", cumulative)
    warmup = _threads(file.warmup, f"{place}warmup.times", cumulative) if file.warmup else None
    recorded = _boot_and_memory(file, place)
    labels = labels_of(file.settings, file.environment)
    if "random_seed" in labels:
        labels["seed"] = labels["random_seed"]
    return Run(
        labels=labels,
        findings=(Finding("rss-of-master"),) if "rss" in recorded else (),
        measured=Measured(requests=requests, warmup=warmup or None, recorded=recorded),
        origin=_origin(labels, started, "the requests of each load thread (s)"),
    )


def _threads(phase: _Phase, place: str, cumulative: bool) -> Requests:
    values = joined_timings(phase.times, place)
    sizes = tuple(map(len, phase.times))
    thread = _thread_numbers(sizes)
    if cumulative:
        continues = np.diff(thread, prepend=-1) == 0
        values = np.where(continues, np.diff(values, prepend=0.0), values)
        if (values < 0).any():
            number = int(thread[falls := int(np.argmax(values < 0))])
            raise InputError(
                f'{place}[{number}], item {falls - sum(sizes[:number]) + 1}: with no "version" the '
                f"times are running totals, but this one falls. {AGAIN}"
            )
    return Requests(values, order="thread", thread=thread)


@lru_cache(maxsize=4)
def _thread_numbers(sizes: tuple[int, ...]) -> NDArray[np.int32]:
    """Runs of one study mostly share a layout, and then share this column too."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _boot_and_memory(file: _Rrb, place: str) -> dict[str, Measurement]:
    recorded = {}
    if file.startup and file.startup.times:
        boots = timings(file.startup.times, f"{place}startup.times")
        recorded["startup"] = Measurement(float(boots.mean()))
    memory = file.memory or {}
    if nested := memory.get("master_puma_process"):
        memory = shaped(nested, dict[str, Any], f"{place}memory")
    for key, metric in (("final_rss", "rss"), ("loaded_rss", "loaded_rss")):
        if memory.get(key) not in (None, ""):
            recorded[metric] = Measurement(number(memory[key], f"{place}memory.{key}"), BYTES)
    return recorded


# Rails Simpler Bench keeps wrk's histogram, which is never expanded.

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]


class _Wrk(msgspec.Struct):
    latencies: list[_Count] = []
    errors: dict[str, _Count] | None = None

    @property
    def histogram(self) -> Distribution:
        # The harness drops a final count of zero, which leaves its value alone.
        pairs = np.array(self.latencies[: len(self.latencies) // 2 * 2]).reshape(-1, 2)
        return Distribution.of(pairs[:, 0] / 10**6, pairs[:, 1])


class _Rsb(msgspec.Struct):
    version: Any
    requests: dict[str, Any]
    settings: dict[str, Any]
    environment: dict[str, Any] = {}
    mem: dict[str, Any] | None = None


def _is_rsb(content: Content) -> bool:
    is_from_wrk = str(content.first_object.get("version")).startswith("wrk:")
    return is_from_wrk or content.has("version", "settings", "requests.benchmark")


def _read_rsb(content: Content) -> Iterator[Run]:
    file = shaped(content.json, _Rsb)
    check_version(file.version, 1, "wrk:2")
    if file.version == 1:  # The first layout lists ab's processing times, which ab has sorted.
        times = timings(file.requests.get("benchmark"), "requests.benchmark") / 1000
        run = Run(measured=Measured(requests=Requests(times, order="none"), rounding=1e-3))
        holds = "its requests (whole ms)"
    else:
        run, holds = _from_wrk(file), "a histogram of its requests (microseconds)"
    if size := (file.mem or {}).get("final bytes"):
        rss = Measurement(number(size, "mem.final bytes"), BYTES)
        run = run.with_findings(Finding("rss-of-one-process"))
        run = run.with_measured(recorded={**run.measured.recorded, "rss": rss})
    labels, stamp = labels_of(file.settings, file.environment), file.settings.get("timestamp")
    if "wrk_connections" in labels:
        labels.setdefault("concurrency", labels["wrk_connections"])
    started = float(stamp) if isinstance(stamp, int) and 0 < stamp < 10**10 else None
    yield run.with_fields(labels=labels, origin=_origin(labels, started, holds))


def _from_wrk(file: _Rsb) -> Run:
    measured = shaped(file.requests.get("benchmark"), _Wrk, "requests.benchmark")
    warmup = shaped(file.requests.get("warmup", {}), _Wrk, "requests.warmup")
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
    recorded = {"throughput": Measurement(histogram.size / seconds, REQUEST_RATE)}
    return Run(
        findings=(Finding("throughput-estimated"), Finding("errors-incomplete/wrk")),
        measured=Measured(histogram=histogram, recorded=recorded, rounding=1e-6),
        outcome=Outcome(tally=tally if errors else None),
    )


FORMATS = (
    Format("rrb", "Rails Ruby Bench", with_keys("requests.times"), _read_rrb),
    Format("rsb", "Rails Simpler Bench", _is_rsb, _read_rsb),
)
