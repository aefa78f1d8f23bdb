"""Notes on batches, whatever the analysis: how they were read, and how they were recorded."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from rbstats.analysis.metrics import rounding_share
from rbstats.model import numbers
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, as_number, natural_key
from rbstats.model.metrics import (
    TIMING_NAMES,
    Metric,
    column_and_statistic,
    metric_of_heading,
    percentile_level,
    requests_needed,
)
from rbstats.model.run import Run
from rbstats.model.units import REQUEST_RATE, Floats
from rbstats.phrases import counted, listing, option
from rbstats.read.formats.registry import FORMATS
from rbstats.read.screening import errors_checked
from rbstats.stats import diagnostics

QUIET_LEVEL = 0.01
"""Checks on an experiment use a strict level, so that a good one seldom gets a note."""

# Labels that differ between replicates of one configuration.
_PER_RUN_LABEL = re.compile(
    r"run|block|order|started|rep(_num|licate|etition)?|trial|iteration|n|(random_)?seed|checksum"
    r"|status|exit_code|date|time(stamp)?|out_(file|dir)|port(_num)?|pid|notes?|comments?"
    r"|.*git status|.*instance.id|(.*[_ -])?(id|pid|port)",
    re.IGNORECASE,
)
_SETTINGS = ("threads", "workers", "processes", "concurrency", "version", "ruby", "ruby_version")


def loading_notes(batches: Sequence[Batch]) -> Iterator[Finding]:
    """What loading found, and what the formats could not show."""
    own = [dict.fromkeys(each for run in batch.kept for each in run.findings) for batch in batches]
    for batch, findings in zip(batches, own, strict=True):
        yield from batch.findings
        for each in findings:
            yield each if all(each in other for other in own) else each.at(batch.name)
    runs = kept_runs(batches)
    unchecked = [b.name for b in batches if not all(map(errors_checked, b.kept))]
    if unchecked:
        finding = f"Errors could not be checked in {listing(unchecked)}: no status is recorded."
        remedy = "A failed request is often a fast one, so check the server's log."
        yield Note("errors-unchecked", finding, remedy if any(map(_is_of_a_server, runs)) else "")


def _is_of_a_server(run: Run) -> bool:
    """As far as one can tell: a microbenchmark has a name, or a single timing."""
    if "benchmark" in run.labels:
        return False
    rate = run.metrics.get("throughput")
    is_timed_once = "time" in run.metrics or (rate is not None and rate.unit != REQUEST_RATE)
    return not is_timed_once


def how_it_was_read(runs: Iterable[Run]) -> list[str]:
    """A line for each way in which some of the runs were read."""
    ways = dict.fromkeys(
        (run.origin.format, run.origin.read_as) for run in runs if run.origin.format
    )
    titles = {each.name: each.title for each in FORMATS} | {"rbstats-record": "rbstats recording"}
    return ["; ".join(filter(None, (titles.get(name, name), how))) for name, how in ways]


def mixed_notes(batch: Batch, *, ignoring: Collection[str] = ()) -> Iterator[Finding]:
    """A batch should hold one configuration, measured one way."""
    runs = batch.kept
    if len(formats := sorted({run.origin.format for run in runs})) > 1:
        finding = f"{batch.name} mixes files of different formats ({listing(formats)})."
        yield Note("mixed-batch", finding, "If they describe the same runs, keep only one kind.")
    varying = {k: values for k, values in varying_settings(runs).items() if k not in ignoring}
    if varying:
        shown = [
            f"{label} ({listing((v[:40] or NO_VALUE for v in sorted(values, key=natural_key)), 3)})"
            for label, values in varying.items()
        ]
        first = next(iter(varying))
        yield Note(
            "mixed-batch",
            f"{batch.name} mixes configurations: its runs differ in {listing(shown, 4)}.",
            f"Part them with {option('by', first)} or {option('per', first)}, or choose one with "
            f"{option('where')}.",
        )


def varying_settings(runs: Sequence[Run]) -> dict[str, set[str]]:
    """The labels that set a run up, and yet differ among these runs, with their values."""
    labels = dict.fromkeys(name for run in runs for name in run.labels)
    values = {label: {run.labels.get(label, "") for run in runs} for label in labels}
    return {
        label: own
        for label, own in values.items()
        if _is_setting(label, runs[0]) and _varies(label, own, runs)
    }


def _varies(label: str, values: set[str], runs: Sequence[Run]) -> bool:
    if label == "concurrency" and all(sizes := [as_number(value) or 0 for value in values]):
        return max(sizes) > 1.2 * min(sizes)  # siege measures it, so no two runs agree.
    is_an_id = len(values) == len(runs) > 3 and label not in ("url", "section")
    return len(values) > 1 and not is_an_id


def _is_setting(label: str, run: Run) -> bool:
    name = metric_of_heading(label)[0]
    is_metric = name in run.measured.recorded or (
        "time" in run.measured.recorded and name in TIMING_NAMES
    )
    return name in _SETTINGS or not (is_metric or _PER_RUN_LABEL.fullmatch(label))


def outlying_runs(batch: Batch, metric: Metric) -> list[Run]:
    values = batch.values(metric.name)
    if not len(values) or values.min() <= 0 or rounding_share(metric.name, [batch]) >= 0.05:
        return []
    runs = [run for run in batch.kept if run.reading(metric.name)]
    return [runs[index] for index in diagnostics.outliers(np.log(values))]


def outlier_notes(batch: Batch, metric: Metric, group: str | None = None) -> Iterator[Finding]:
    for run in outlying_runs(batch, metric):
        typical, reading = float(np.median(batch.values(metric.name))), run.reading(metric.name)
        value = numbers.quantity(reading.value if reading else None, metric.unit, like=typical)
        yield Note(
            "outlier",
            f"{batch.name} run {run.id} is far from the others{f' on {group}' if group else ''}: "
            f"{metric.name} {value}, against a median of {numbers.quantity(typical, metric.unit)}.",
            "It was kept, and moves a rank test little. Check what else the machine was doing.",
        )


def run_times(batches: Sequence[Batch], *, or_blocks: bool = False) -> list[Floats] | None:
    """When each kept run took place, by the clock or by its place in the order; else None."""
    for label in (None, "order", *(["block"] if or_blocks else [])):
        times = [
            [
                run.origin.started if label is None else as_number(run.labels.get(label, ""))
                for run in b.kept
            ]
            for b in batches
        ]
        if not any(None in each for each in times):
            return [np.array(each, dtype=np.float64) for each in times]
    return None


def drift_notes(batches: Sequence[Batch], metric: Metric) -> Iterator[Finding]:
    measured = [b.with_runs([run for run in b.kept if run.reading(metric.name)]) for b in batches]
    if (times := run_times(measured, or_blocks=True)) is None:
        return
    p, sign = diagnostics.trend(
        [(t, b.values(metric.name)) for t, b in zip(times, measured, strict=True)]
    )
    if p <= QUIET_LEVEL:
        yield Note(
            "drift",
            f"{metric.name} {'rose' if sign > 0 else 'fell'} as the runs of "
            f"{listing(batch.name for batch in batches)} went on ({numbers.p_is(p)}).",
            "The machine was changing: interleave the sides in blocks, and use "
            f"{option('paired_by')}.",
        )


def short_run_notes(batches: Sequence[Batch], metrics: Sequence[str]) -> Iterator[Finding]:
    runs = [run for batch in batches if not batch.single_timings for run in batch.kept]
    counts = [run.request_count or 0 for run in runs]
    for name in metrics:
        level = percentile_level(column_and_statistic(name)[1])
        if level is None or min(counts, default=0) >= requests_needed(level):
            continue
        if any(run.too_short_for(name) and _has_timings(run, name) for run in runs):
            yield Note(
                "percentile-unsupported",
                f"The runs are too short for {name}: it needs {requests_needed(level):,} requests "
                f"in every run, and one has {counted(min(counts), 'request')}.",
                "Record longer runs.",
            )


def _has_timings(run: Run, percentile: str) -> bool:
    return (
        run.requests is not None
        or run.measured.histogram is not None
        or percentile in run.measured.recorded
    )
