"""How the load was applied to each side: its size, its users, and who set its pace."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from statistics import median

from rbstats.analysis.compare.sides import Sides
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import as_number
from rbstats.model.metrics import Metric
from rbstats.model.run import Run
from rbstats.model.units import SECONDS
from rbstats.phrases import listing
from rbstats.stats import mann_whitney

SAME_WORK = "Give both sides the same work."
_LOAD_LABELS = ("concurrency", "workers", "messages", "url")
_RUNS_SAMPLED = 50  # Counting a run's threads takes a pass over its requests.


def latency_if_paced(sides: Sides) -> Metric | None:
    """The latency to go by, if the load tool and not the server set the throughput.

    With a fixed number of users, throughput falls as latency rises (Little's law). A summary
    cannot show that its load was paced, but two sides on which only the latency moves do.
    """
    name = next((n for n in ("mean", "p50") if sides.baseline.readings(n)), "mean")
    rates, means = sides.sample("throughput"), sides.sample(name)
    if not (len(rates.old) == len(means.old) > 0 and len(rates.new) == len(means.new) > 0):
        return None
    if not (rates.is_positive and means.is_positive) or list(_load_labels(sides, ())):
        return None
    rate, mean = (abs(math.log(median(x.new) / median(x.old))) for x in (rates, means))
    if mean <= 0.03 or rate >= mean / 4:
        return None
    waiting = mann_whitney.rank_test(rates.old * means.old, rates.new * means.new)
    return Metric(name, SECONDS, "lower") if waiting.p <= 0.05 or mean > 0.2 else None


def workload_notes(sides: Sides, by: Collection[str]) -> Iterator[Finding]:
    """``by`` holds the labels in which the sides are meant to differ."""
    if not sides.usable:
        return
    differences = [*_request_counts(sides), *_load_labels(sides, by)]
    if not differences and not set(by) & set(_LOAD_LABELS):
        differences += _load_threads(sides)
    if differences:
        finding = f"The workloads differ: {sides.title} has {listing(differences)}."
        yield Note("workloads-differ", finding, SAME_WORK)
    reused = [
        set(batch.label_values("keep_alive")) - {"", "false", "no", "0"} for batch in sides.both
    ]
    if "keep_alive" not in by and bool(reused[0]) != bool(reused[1]):
        yield Note(
            "workloads-differ",
            f"Only {sides.both[bool(reused[1])].name} used keep-alive connections (ab's -k), which "
            "spares every request a new connection.",
            SAME_WORK,
        )


def _request_counts(sides: Sides) -> Iterator[str]:
    """Tools that stop by the clock send more requests to the faster side, and rightly so."""
    old, new = (median_of(batch.kept, lambda run: run.request_count) for batch in sides.both)
    if old and new and not _within(0.05, old, new):
        durations = (median_of(batch.kept, _duration) for batch in sides.both)
        if not _within(0.05, *durations) and not any(run.measured.partial for run in sides.runs):
            yield f"{new:,.0f} requests a run against {old:,.0f}"


def _load_labels(sides: Sides, by: Collection[str]) -> Iterator[str]:
    for label in (label for label in _LOAD_LABELS if label not in by):
        old, new = (batch.label_values(label) for batch in sides.both)
        differ = len(old) == len(new) == 1 and old[0] and new[0] and old != new
        if differ and not _within(0.1, as_number(old[0]), as_number(new[0])):  # siege measures it.
            yield f"{label} {new[0]} against {old[0]}"


def _load_threads(sides: Sides) -> Iterator[str]:
    old, new = (median_of(batch.kept[:_RUNS_SAMPLED], _thread_count) for batch in sides.both)
    if old and new and old != new:
        yield f"{new:.0f} load threads against {old:.0f}"


def _within(share: float, old: float | None, new: float | None) -> bool:
    return bool(old and new and abs(new / old - 1) <= share)


def median_of(runs: Sequence[Run], value_of: Callable[[Run], float | None]) -> float | None:
    """None if any run lacks the value."""
    values = [value for run in runs if (value := value_of(run)) is not None]
    return float(median(values)) if values and len(values) == len(runs) else None


def _duration(run: Run) -> float | None:
    rate = run.metrics.get("throughput")
    return run.request_count / rate.value if run.request_count and rate and rate.value else None


def _thread_count(run: Run) -> int | None:
    totals = run.requests.thread_totals() if run.requests and not run.measured.partial else None
    return None if totals is None else len(totals)
