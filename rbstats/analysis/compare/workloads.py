"""Whether the two sides of a comparison were given the same work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.model.batch import Batch
from rbstats.model.labels import as_number
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.phrases import listing

_LOAD_LABELS = ("concurrency", "workers", "messages", "url")
_RUNS_SAMPLED = 50  # Counting a run's threads takes a pass over its requests.


def workload_notes(sides: Sides, by: Collection[str]) -> Iterator[Note]:
    """``by`` holds the labels in which the sides are meant to differ."""
    differences = [*_request_counts(sides), *_load_labels(sides, by)]
    if not differences and not set(by) & set(_LOAD_LABELS):
        differences += _load_threads(sides)
    if "endpoint" not in by and _share_of_unshared_endpoints(sides) > 0.1:
        differences.append("different endpoints")
    old, new = ({run.outcome.checksum for run in batch.kept} - {None} for batch in sides.both)
    if old and new and not old & new:
        differences.append("different checksums")
    if differences:
        finding = f"The workloads differ: {sides.title} has {listing(differences)}."
        yield Note("workloads-differ", finding, "Give both sides the same work.")


def _request_counts(sides: Sides) -> Iterator[str]:
    """Tools that stop by the clock send more requests to the faster side, and rightly so."""
    old, new = (_median(batch.kept, lambda run: run.request_count) for batch in sides.both)
    if old and new and not _within(0.05, old, new):
        durations = (_median(batch.kept, _duration) for batch in sides.both)
        if not _within(0.05, *durations) and not any(run.measured.partial for run in sides.runs):
            yield f"{new:,.0f} requests a run against {old:,.0f}"


def _load_labels(sides: Sides, by: Collection[str]) -> Iterator[str]:
    for label in (label for label in _LOAD_LABELS if label not in by):
        old, new = (batch.label_values(label) for batch in sides.both)
        differ = len(old) == len(new) == 1 and old[0] and new[0] and old != new
        if differ and not _within(0.1, as_number(old[0]), as_number(new[0])):  # siege measures it.
            yield f"{label} {new[0]} against {old[0]}"


def _load_threads(sides: Sides) -> Iterator[str]:
    old, new = (_median(batch.kept[:_RUNS_SAMPLED], _thread_count) for batch in sides.both)
    if old and new and old != new:
        yield f"{new:.0f} load threads against {old:.0f}"


def _share_of_unshared_endpoints(sides: Sides) -> float:
    """The share of one side's requests that went to common endpoints which the other never saw."""
    old, new = map(_endpoints, sides.both)
    if not old or not new:
        return 0.0
    return max(
        sum(n for path, n in own.items() if path not in other and n >= 10) / own.total()
        for own, other in ((old, new), (new, old))
    )


def _within(share: float, old: float | None, new: float | None) -> bool:
    return bool(old and new and abs(new / old - 1) <= share)


def _median(runs: Sequence[Run], value_of: Callable[[Run], float | None]) -> float | None:
    """None if any run lacks the value."""
    values = [value_of(run) for run in runs]
    return None if None in values else float(np.median(np.array(values, dtype=np.float64)))


def _duration(run: Run) -> float | None:
    rate = run.metrics.get("throughput")
    return run.request_count / rate.value if run.request_count and rate and rate.value else None


def _thread_count(run: Run) -> int | None:
    totals = run.requests.thread_totals() if run.requests and not run.measured.partial else None
    return None if totals is None else len(totals)


def _endpoints(batch: Batch) -> Counter[str]:
    counts: Counter[str] = Counter()
    for run in batch.kept:
        if run.requests is not None and "endpoint" in run.requests.tags:
            counts.update(run.requests.tags["endpoint"].tolist())
        elif "endpoint" in run.labels:
            counts[run.labels["endpoint"]] += run.request_count or 1
    return counts
