"""A run: one lifetime of a fresh process or server, and the unit of every test.

These are Structs, as a long table has a run in every row, and dataclasses take ten times as long
to make and to copy.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rbstats.model.causes import Traced
from rbstats.model.distribution import Distribution
from rbstats.model.findings import Finding
from rbstats.model.metrics import column_and_statistic, percentile_level, requests_needed
from rbstats.model.requests import Requests
from rbstats.model.units import REQUEST_RATE, SECONDS, Floats

USUAL_LEVELS = (50, 90, 99)


class Measurement(Struct, frozen=True):
    """One number in a base unit. ``rounding`` is the step in which the tool printed it."""

    value: float
    unit: str = SECONDS
    rounding: float = 0.0


class Tally(Struct, frozen=True):
    """Counts of requests that the run does not list with a status, and of their failures."""

    requests: int
    possible_5xx: int = 0
    transport: int = 0
    http_5xx: int = 0
    failed_checks: int = 0  # Answered, but the tool's own assertion on the answer failed.

    @property
    def failed(self) -> int:
        return self.possible_5xx + self.transport + self.http_5xx + self.failed_checks


class MemoryTrace(Struct, frozen=True, eq=False):
    """Resident set size in bytes, against seconds since the run began."""

    time: Floats
    rss: Floats
    process: Sequence[str] | None = None  # Whose each sample is, where workers are listed apart.


class GcTrace(Struct, frozen=True, eq=False):
    """Counters of ``GC.stat`` in the order taken, with ``pid`` where the source has it."""

    counters: Mapping[str, Floats]
    time: Floats | None = None  # On the clock of the run's RSS. GC.stat itself has none.


class Measured(Struct, frozen=True, eq=False, kw_only=True):
    """What was measured, and the metrics that follow from it."""

    requests: Requests | None = None
    warmup: Requests | None = None
    histogram: Distribution | None = None
    recorded: Mapping[str, Measurement] = {}
    rounding: float = 0.0  # The step of each request's timing.
    fixed_rate: bool = False
    partial: bool = False  # Only some of the run's requests, so it has no throughput.
    window: bool = False  # One stretch of a longer run, which describes but cannot decide.
    memory: MemoryTrace | None = None
    gc_stat: Mapping[str, int] | None = None  # The last; GC.stat_heap's are named "0.slot_size".
    gc_trace: GcTrace | None = None
    traced: Traced | None = None  # One run of a candidate holds what its traced blocks found.

    def distribution(self, column: str | None = None) -> Distribution | None:
        """The timings, or another column. None for a summary, from which none are invented."""
        if self.requests is None:
            return self.histogram if not column and self.histogram and self.histogram.size else None
        values = self.requests.latency
        if column is not None:
            if column not in self.requests.columns:
                return None
            values = self.requests.columns[column].values
            values = values[~np.isnan(values)]
        return Distribution.of(values) if len(values) else None

    def usual_metrics(self) -> dict[str, Measurement]:
        """A recorded value beats a computed one."""
        found: dict[str, Measurement] = {}
        requests = self.requests
        if requests is not None and len(requests) == 1:
            found["time"] = self._timing(requests.latency[0])
        elif requests is not None and not self.partial and (span := requests.span()):
            found["throughput"] = Measurement(len(requests) / span, REQUEST_RATE)
        if (timings := self.distribution()) is not None:
            mean, sd = timings.mean_and_sd()
            found["mean"] = self._timing(mean)
            if sd is not None:
                found["sd"] = self._timing(sd)
            for level, value in zip(USUAL_LEVELS, timings.percentiles(USUAL_LEVELS), strict=True):
                found[f"p{level}"] = self._timing(value)
        for name, column in requests.columns.items() if requests else ():
            if len(known := column.values[~np.isnan(column.values)]):
                found.setdefault(name, Measurement(float(known.mean()), column.unit))
        return found | dict(self.recorded)

    def computed(self, metric: str) -> Measurement | None:
        """A statistic of a column, such as ``p99.9`` or ``db.p90``."""
        column, statistic = column_and_statistic(metric)
        if (values := self.distribution(column)) is None:
            return None
        if (level := percentile_level(statistic)) is not None:
            value: float | None = float(values.percentiles([level])[0])
        else:
            value = values.mean_and_sd()[statistic == "sd"]
        if value is None:
            return None
        if column is None or self.requests is None:
            return self._timing(value)
        return Measurement(value, self.requests.columns[column].unit)

    def has_column(self, column: str | None) -> bool:
        return column is None or (self.requests is not None and column in self.requests.columns)

    def _timing(self, seconds: float) -> Measurement:
        return Measurement(float(seconds), SECONDS, self.rounding)


class Outcome(Struct, frozen=True, kw_only=True):
    """How a run ended, and what answers it got. Readers state facts; screening rejects."""

    tally: Tally | None = None
    failed_share: float | None = None  # Of the requests, where there is a rate but no count.
    succeeded: bool | None = None  # How the process ended, where the format tells.
    failure: str = ""
    unexpected: int | None = None  # Answers whose status the experiment did not expect.
    # Where requests are not listed with a status: how many got each, as "302" or "3xx".
    statuses: Mapping[str, int] = {}
    answer_size: float | None = None  # The mean, in bytes.
    checksum: str | None = None
    workload: str = ""  # Checksums are comparable only between equal workloads.
    rejection: Finding | None = None


class StoppingRule(Struct, frozen=True, kw_only=True):
    """What a recording looked at after each block, to stop as soon as that was decided."""

    metric: str | None = None
    alpha: float = 0.05
    margin: float = 0.02
    fail_if_worse: tuple[str, ...] = ()  # As on the command line: "5%", "p99=20%".


class Design(Struct, frozen=True, kw_only=True):
    """How rbstats recorded a run. Only runs of one ``recording`` can form a block."""

    recording: str
    blocks: int  # As planned when this run was made; with ``until``, the budget.
    turn: int | None = None
    pinned: bool = False
    until: StoppingRule | None = None
    varied: tuple[str, ...] = ()  # Which of "ruby", "commit" and "command" the variants set apart.
    position: int = 0  # In its block, from 1, if blocks came in mirrored sets.
    set_size: int = 0  # The blocks of such a set, in which each variant has each position once.
    booted_together: bool = False


class Origin(Struct, frozen=True, kw_only=True):
    """Where a run came from, and how it was read. What is unknown is empty."""

    started: float | None = None  # Unix time.
    machine: str = ""
    ruby: str = ""
    commit: str = ""
    command: str = ""
    design: Design | None = None

    format: str = ""
    source: str = ""
    sha256: str = ""  # Of the file that was read.
    identity: str = ""  # Equal for copies of one run, also after `convert`.
    read_as: str = ""  # What a row is, and which columns gave the timing and the status.


class Run(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    """What was measured, how it ended, and where it came from."""

    id: str = ""
    labels: Mapping[str, str] = {}
    measured: Measured = Measured()
    outcome: Outcome = Outcome()
    origin: Origin = Origin()
    findings: tuple[Finding, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """With the metrics that a worker has worked out."""
        return *super().__reduce__(), vars(self)

    def with_fields(self, **changes: Any) -> Run:
        return replace(self, **changes)

    def with_labels(self, labels: Mapping[str, str]) -> Run:
        """With these labels too."""
        return replace(self, labels={**self.labels, **labels})

    def with_findings(self, *findings: Finding) -> Run:
        """With these findings too."""
        return replace(self, findings=(*self.findings, *findings))

    def read_as(self, how: str, *, inferred: bool) -> Run:
        """Say how it was read. What was worked out, rather than stated, is a finding too."""
        others = tuple(each for each in self.findings if each.code != "read-as")
        findings = (*others, Finding("read-as", how=how)) if inferred else others
        return replace(self, origin=replace(self.origin, read_as=how), findings=findings)

    def has_finding(self, key: str) -> bool:
        """``key`` is a code, or a code and its case."""
        return any(key in (each.code, each.key) for each in self.findings)

    def with_measured(self, **changes: Any) -> Run:
        return replace(self, measured=replace(self.measured, **changes))

    def with_outcome(self, **changes: Any) -> Run:
        return replace(self, outcome=replace(self.outcome, **changes))

    def with_origin(self, **changes: Any) -> Run:
        return replace(self, origin=replace(self.origin, **changes))

    @property
    def requests(self) -> Requests | None:
        return self.measured.requests

    @property
    def kept(self) -> bool:
        return self.outcome.rejection is None

    @property
    def request_count(self) -> int | None:
        if self.measured.requests is not None:
            return len(self.measured.requests)
        if self.measured.histogram is not None:
            return self.measured.histogram.size
        return self.outcome.tally.requests if self.outcome.tally else None

    def request_clock(self) -> Floats | None:
        """The Unix time at which each request began, where that is known."""
        if (requests := self.requests) is None:
            return None
        if requests.clock is not None or requests.start is None or not len(requests):
            return requests.clock
        started = self.origin.started
        return None if started is None else started + (requests.start - float(requests.start.min()))

    def distribution(self) -> Distribution | None:
        return self.measured.distribution()

    @cached_property
    def metrics(self) -> Mapping[str, Measurement]:
        """The usual metrics that this run supports."""
        found = self.measured.usual_metrics()
        return {
            name: measurement for name, measurement in found.items() if not self.too_short_for(name)
        }

    def measurement(self, metric: str) -> Measurement | None:
        """Any metric, ``db.p99.9`` included; None where the run lacks it or is too short."""
        if (usual := self.metrics.get(metric)) is not None or self.too_short_for(metric):
            return usual
        return self.measured.computed(metric)

    def too_short_for(self, metric: str) -> bool:
        column, statistic = column_and_statistic(metric)
        if (level := percentile_level(statistic)) is None or not self.measured.has_column(column):
            return False
        return (count := self.request_count) is not None and count < requests_needed(level)
