"""A run: one lifetime of a fresh process or server, and the unit of every test."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from rbstats.model.distribution import Distribution
from rbstats.model.metrics import percentile_level, requests_needed
from rbstats.model.notes import Note
from rbstats.model.requests import Requests
from rbstats.model.units import REQUEST_RATE, SECONDS, Floats

USUAL_LEVELS = (50, 90, 99)


@dataclass(frozen=True)
class Reading:
    """One number in a base unit. ``rounding`` is the step in which the tool printed it."""

    value: float
    unit: str = SECONDS
    rounding: float = 0.0


@dataclass(frozen=True)
class Tally:
    """Counts of requests that the run does not list with a status, and of their failures."""

    requests: int
    possible_5xx: int = 0
    transport: int = 0
    http_5xx: int = 0

    @property
    def failed(self) -> int:
        return self.possible_5xx + self.transport + self.http_5xx


@dataclass(frozen=True)
class Rejection:
    """Why a run is not used: a stable reason, and the facts behind it."""

    reason: str
    detail: str


@dataclass(frozen=True, eq=False)
class MemoryTrace:
    """Resident set size in bytes, against seconds since the run began."""

    time: Floats
    rss: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What a file says about one run. Readers state facts; screening sets ``rejection``."""

    id: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    started: float | None = None  # Unix time.

    requests: Requests | None = None
    warmup: Requests | None = None
    histogram: Distribution | None = None
    recorded: Mapping[str, Reading] = field(default_factory=dict)
    rounding: float = 0.0  # The step of each request's timing.
    fixed_rate: bool = False
    partial: bool = False  # Only some of the run's requests, so it has no throughput.
    memory: MemoryTrace | None = None
    gc_stat: Mapping[str, int] | None = None

    tally: Tally | None = None
    succeeded: bool | None = None  # How the process ended, where the format tells.
    failure: str = ""
    unexpected: int | None = None  # Answers whose status the experiment did not expect.
    checksum: str | None = None
    workload: str = ""  # Checksums are comparable only between equal workloads.
    rejection: Rejection | None = None

    format: str = ""
    source: str = ""
    sha256: str = ""  # Of the file that was read.
    identity: str = ""  # Equal for copies of one run, also after `convert`.
    rows_guessed: Literal["runs", "requests"] | None = None
    notes: tuple[Note, ...] = ()

    @property
    def kept(self) -> bool:
        return self.rejection is None

    @property
    def request_count(self) -> int | None:
        if self.requests is not None:
            return len(self.requests)
        if self.histogram is not None:
            return self.histogram.size
        return self.tally.requests if self.tally else None

    def distribution(self) -> Distribution | None:
        """The run's timings; None for a summary, from which none are ever invented."""
        if self.requests is not None:
            return Distribution.of(self.requests.latency) if len(self.requests) else None
        return self.histogram if self.histogram is not None and self.histogram.size else None

    @cached_property
    def metrics(self) -> Mapping[str, Reading]:
        """The usual metrics that this run supports. A recorded value beats a computed one."""
        found: dict[str, Reading] = {}
        if self.requests is not None and len(self.requests) == 1:
            found["time"] = self._timing(self.requests.latency[0])
        elif self.requests is not None and not self.partial and (span := self.requests.span()):
            found["throughput"] = Reading(len(self.requests) / span, REQUEST_RATE)
        if (timings := self.distribution()) is not None:
            mean, sd = timings.mean_and_sd()
            found["mean"] = self._timing(mean)
            if sd is not None:
                found["sd"] = self._timing(sd)
            for level, value in zip(USUAL_LEVELS, timings.percentiles(USUAL_LEVELS), strict=True):
                found[f"p{level}"] = self._timing(value)
        found.update(self.recorded)
        return {name: reading for name, reading in found.items() if not self.too_short_for(name)}

    def reading(self, metric: str) -> Reading | None:
        """Any metric, ``p99.9`` included; None where the run lacks it or is too short."""
        if (usual := self.metrics.get(metric)) is not None or self.too_short_for(metric):
            return usual
        level = percentile_level(metric)
        if level is None or (timings := self.distribution()) is None:
            return None
        return self._timing(timings.percentiles([level])[0])

    def too_short_for(self, metric: str) -> bool:
        if (level := percentile_level(metric)) is None:
            return False
        return (count := self.request_count) is not None and count < requests_needed(level)

    def _timing(self, seconds: float) -> Reading:
        return Reading(float(seconds), SECONDS, self.rounding)
