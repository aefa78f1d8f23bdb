"""A latency objective, and how one run at a fixed rate stands against it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.analysis.result import Entry
from rbstats.errors import UsageError
from rbstats.model.labels import as_number
from rbstats.model.metrics import metric_of_heading, percentile_level, percentile_name
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, parse_unit
from rbstats.phrases import excerpt, option
from rbstats.read.formats.registry import how_to_record_requests
from rbstats.read.screening import answers_by_status, failed_requests, failed_share
from rbstats.stats.capacity import Lateness, Stretch

RATE, STAGE = "rate", "stage"
SEARCH, CONFIRM = "search", "confirm"  # The stages of a recording of ours.
Objectives = str | Sequence[str] | Mapping[str, float | str]

_KEEPING_UP = 0.8  # A server that answers less than this share of what arrives is overloaded.
_WRITTEN = re.compile(r"\s*([\w.]+)\s*(?:<=|[=<:])\s*(\d+\.?\d*|\.\d+)\s*(\D+)")


@dataclass(frozen=True, eq=False, repr=False)
class Objective(Entry):
    """The ``percentile``, such as ``p90``, must be under so many ``seconds``."""

    percentile: str
    seconds: float

    @property
    def allowed(self) -> float:
        """The share of the requests that may be later."""
        return 1 - (percentile_level(self.percentile) or 0) / 100

    def latency_of(self, run: Run) -> float | None:
        found = run.measured.recorded.get(self.percentile) or run.measured.computed(self.percentile)
        return found.value if found else None

    def lateness(self, run: Run) -> Lateness:
        if timings := run.distribution():
            share = 1 - float(timings.share_up_to(np.array([self.seconds]))[0])
            return Lateness(share, self.allowed, max(self.seconds - float(timings.values[0]), 0))
        if (latency := self.latency_of(run)) is None and run.kept:
            raise UsageError(
                f"{run.origin.source} has no {self.percentile}. Choose a percentile that it has. "
                f"{how_to_record_requests(run.origin.format)}"
            )
        # A summary has only the percentile. The tail of a queue's waits is about exponential.
        share = 1.0 if latency is None else self.allowed ** (self.seconds / max(latency, 1e-9))
        return Lateness(share, self.allowed, self.seconds)


def objectives_in(given: Objectives) -> list[Objective]:
    """From ``"p90=300ms"``, a list of such, or ``{"p90": 0.3}``."""
    if isinstance(given, Mapping):
        given = [f"{name}={x if isinstance(x, str) else f'{x:.9f}s'}" for name, x in given.items()]
    texts = given if isinstance(given, list | tuple) else str(given).split(",")
    return [_objective(str(text)) for text in texts or [""]]


def _objective(text: str) -> Objective:
    if found := _WRITTEN.fullmatch(text):
        level = percentile_level(metric_of_heading(found[1])[0])
        unit = parse_unit(found[3].strip())
        if level and level < 100 and unit and unit.base == SECONDS and float(found[2]):
            return Objective(percentile_name(level), unit.convert(float(found[2])))
    raise UsageError(
        f"{excerpt(text)} is no objective. Give a percentile and a time with its unit, as in "
        f"{option('slo', 'p90=300ms')}."
    )


def is_of_a_search(run: Run) -> bool:
    """Whether its rate was chosen by how the runs before it went."""
    is_ours = run.origin.design and run.labels.get(STAGE) in (SEARCH, CONFIRM)
    return bool(is_ours) and RATE in run.labels


def rate_of(run: Run) -> float | None:
    """Its label; else the pace of its requests; else, for a summary, what was answered."""
    if (stated := as_number(run.labels.get(RATE, ""))) is not None:
        return stated if stated > 0 else None
    if not run.measured.fixed_rate:
        return None
    starts = run.requests.start if run.requests else None
    return _pace(starts) or (
        run.metrics["throughput"].value if "throughput" in run.metrics else None
    )


def _pace(times: np.ndarray | None) -> float | None:
    span = 0.0 if times is None or not len(times) else float(np.ptp(times))
    return (len(times) - 1) / span if times is not None and span else None


def stretch_of(run: Run, rate: float, objectives: Sequence[Objective]) -> Stretch | None:
    """None if it missed the objective while the generator was behind, which proves nothing."""
    requests, offered, throughput = run.requests, rate, run.metrics.get("throughput")
    delivered = throughput.value if throughput else rate
    if requests and requests.start is not None:
        offered = _pace(requests.start) or rate
        delivered = _pace(requests.start + requests.latency) or rate
    # A stall in a short stretch delays its last answers too, so the queue must also have grown.
    is_growing = delivered < _KEEPING_UP * offered and _slowed_throughout(run)
    answers = answers_by_status(run)
    throttled = answers.get("429", 0) / (sum(answers.values()) or 1)
    delivered *= max(1 - failed_share(run) - throttled, 0)
    is_refused = "429" in answers or run.has_finding("unfinished-requests")
    failed = not run.kept or is_growing or is_refused
    late = [each.lateness(run) for each in objectives]
    seconds = run.request_count / rate if run.request_count else math.inf
    stretch = Stretch(
        rate, late, 0.0 if not run.request_count and failed else delivered, seconds, failed
    )
    is_our_fault = run.has_finding("generator-behind") and not failed_requests(run)
    return None if is_our_fault and not stretch.holds else stretch


def _slowed_throughout(run: Run) -> bool:
    if run.requests is None or len(run.requests) < 3:
        return True
    first, middle, last = map(np.median, np.array_split(run.requests.by_start().latency, 3))
    return bool(first < middle < last)
