"""Rules shared by the formats that leave their unit or their order unsaid."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Run
from rbstats.model.units import BYTES, SECONDS, Floats, Unit, direction_of
from rbstats.phrases import option
from rbstats.read.formats.content import Hints

MOST_RUNS = 100
"""More bare numbers than this are taken for the requests of one run."""


def assumed_unit(written: Unit | None, hints: Hints) -> tuple[Unit, tuple[Finding, ...]]:
    """The file's unit, else the user's, else seconds with a finding that holds up a gate."""
    if written is not None:
        return written, () if hints.unit in (None, written) else (Finding("unit-ignored"),)
    if hints.unit:
        return hints.unit, ()
    return Unit(SECONDS), (Finding("unit-assumed"),)


def as_requests(batch: Batch) -> Batch:
    """One run for each list of numbers that was taken for runs, for want of a better guess.

    Where another input has too many for that, all must be read alike. A count cannot tell 100 runs
    from 101 requests, and only this reading can never make evidence out of a single process.
    """
    found: list[Run] = []
    for (is_guess, *_), group in groupby(batch.members, _list_of_numbers):
        own = list(group)
        if not is_guess:
            found += own
            continue
        first, times = own[0], np.array([run.measured.recorded["time"].value for run in own])
        labels = {k: v for k, v in first.labels.items() if all(r.labels[k] == v for r in own)}
        findings = [each for each in first.findings if each.code not in ("rows-assumed", "read-as")]
        joined = first.with_fields(
            labels=labels,
            measured=Measured(requests=listed_requests(times)),
            findings=(*findings, Finding("rows-assumed/requests")),
        )
        found.append(joined.read_as("a number is a request", inferred=False))
    return batch.with_runs(found)


def _list_of_numbers(run: Run) -> tuple[bool, str, str | None]:
    is_guess = run.kept and run.has_finding("rows-assumed/runs") and "time" in run.measured.recorded
    return is_guess, run.origin.source, run.labels.get("variant")


def metric_for(base_unit: str) -> str:
    """The name of a run's one number."""
    if direction_of(base_unit) == "higher":
        return "throughput"
    return {SECONDS: "time", BYTES: "size"}.get(base_unit, "value")


def mean_size(sizes: Floats | None, rows: NDArray[np.intp]) -> float | None:
    """The mean size of the answers in some rows, where any is known."""
    if sizes is None or not len(known := sizes[rows][sizes[rows] >= 0]):
        return None
    return float(known.mean())


def refuse_rate_of_requests(unit: Unit) -> None:
    if unit.base != SECONDS:
        raise UsageError(
            f"the numbers are read as requests, whose timings cannot be in {unit.base}. "
            f"If each number is a run, pass {option('rows', 'runs')}."
        )


def listed_requests(latency: Floats) -> Requests:
    """Requests taken to be in time order, unless someone has plainly sorted them."""
    steps = np.diff(latency)
    is_sorted = bool((steps >= 0).all()) and np.count_nonzero(steps) >= 10
    return Requests(latency, order="none" if is_sorted else "time")
