"""Notes on batches, whatever the analysis: how they were read, and how they were recorded."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import rounding_share
from rbstats.model.batch import Batch, kept_runs
from rbstats.model.findings import Finding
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
from rbstats.read.formats.registry import title_of
from rbstats.read.screening import errors_checked
from rbstats.stats import diagnostics, mann_whitney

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


def findings_of(batches: Sequence[Batch]) -> Iterator[Finding]:
    """What reading and recording found. What is not true of every batch names its own."""
    own = [dict.fromkeys(each for run in batch.kept for each in run.findings) for batch in batches]
    for batch, findings in zip(batches, own, strict=True):
        yield from batch.findings
        for each in findings:
            yield each if all(each in other for other in own) else each.at(batch.name)


def loading_notes(batches: Sequence[Batch]) -> Iterator[Finding]:
    """What loading found, and what the formats could not show."""
    yield from findings_of(batches)
    runs = kept_runs(batches)
    unchecked = [b.name for b in batches if not all(map(errors_checked, b.kept))]
    if unchecked:
        case = "server" if any(map(_is_of_a_server, runs)) else "program"
        yield Finding(f"errors-unchecked/{case}", names=unchecked)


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
    return ["; ".join(filter(None, (title_of(name), how))) for name, how in ways]


def mixed_notes(batch: Batch, *, ignoring: Collection[str] = ()) -> Iterator[Finding]:
    """A batch should hold one configuration, measured one way."""
    runs = batch.kept
    if len(formats := sorted({run.origin.format for run in runs})) > 1:
        yield Finding("mixed-batch/formats", name=batch.name, formats=formats)
    varying = {k: values for k, values in varying_settings(runs).items() if k not in ignoring}
    if varying:
        first, *others = varying
        values = [value[:40] or NO_VALUE for value in sorted(varying[first], key=natural_key)]
        key = "mixed-batch/settings" if others else "mixed-batch/setting"
        yield Finding(key, name=batch.name, label=first, values=values, others=others)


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


def _fine_values(batch: Batch, metric: Metric) -> Floats | None:
    """None unless they are positive, and printed finely enough to show their spread."""
    values = batch.values(metric.name)
    is_fine = len(values) and values.min() > 0 and rounding_share(metric.name, [batch]) < 0.05
    return values if is_fine else None


def outlying_runs(batch: Batch, metric: Metric) -> list[Run]:
    if (values := _fine_values(batch, metric)) is None:
        return []
    runs = [run for run in batch.kept if run.measurement(metric.name)]
    return [runs[index] for index in diagnostics.outliers(np.log(values))]


def outlier_notes(batch: Batch, metric: Metric, group: str | None = None) -> Iterator[Finding]:
    if (values := _fine_values(batch, metric)) is None:
        return
    facts: dict[str, object] = {"name": batch.name, "metric": metric.name, "unit": metric.unit}
    if medians := diagnostics.two_groups(values):
        yield Finding("two-groups", lower=medians[0], upper=medians[1], **facts).at(group or "")
        return
    for run in outlying_runs(batch, metric):
        if measurement := run.measurement(metric.name):
            facts |= {
                "run": run.id,
                "value": measurement.value,
                "typical": float(np.median(values)),
            }
            yield Finding("outlier", **facts).at(group or "")


def run_times(batches: Sequence[Batch], *, or_blocks: bool = False) -> list[Floats] | None:
    """When each kept run took place, by the clock or by its place in the order; else None."""
    for label in (None, "order", *(["block"] if or_blocks else [])):
        times = [
            [as_number(r.labels.get(label, "")) if label else r.origin.started for r in batch.kept]
            for batch in batches
        ]
        if not any(None in each for each in times):
            return [np.array(each, dtype=np.float64) for each in times]
    return None


def drift_notes(batches: Sequence[Batch], metric: Metric) -> Iterator[Finding]:
    measured = [
        b.with_runs([run for run in b.kept if run.measurement(metric.name)]) for b in batches
    ]
    if (times := run_times(measured, or_blocks=True)) is None:
        return
    p, sign = diagnostics.trend(
        [(t, b.values(metric.name)) for t, b in zip(times, measured, strict=True)]
    )
    if p <= QUIET_LEVEL:
        names = [batch.name for batch in batches]
        yield Finding(
            "drift/rose" if sign > 0 else "drift/fell", metric=metric.name, names=names, p=p
        )


def short_run_notes(batches: Sequence[Batch], metrics: Sequence[str]) -> Iterator[Finding]:
    runs = [run for batch in batches if not batch.single_timings for run in batch.kept]
    counts = [run.request_count or 0 for run in runs]
    for name in metrics:
        level = percentile_level(column_and_statistic(name)[1])
        if level is None or min(counts, default=0) >= requests_needed(level):
            continue
        short = [run.measured for run in runs if run.too_short_for(name)]
        if any(x.distribution() is not None or name in x.recorded for x in short):
            needed = requests_needed(level)
            yield Finding("percentile-unsupported", metric=name, needed=needed, has=min(counts))


def experiment_notes(sides: Sides, metric: Metric, paired_by: Sequence[str]) -> Iterator[Finding]:
    """Flaws in how two sides were measured, which weaken a verdict without ruling it out."""
    for batch in sides.both:
        if not batch.kept:
            reasons = sorted({why.code for _, why in batch.rejections})
            yield Finding("no-usable-runs", name=batch.name, reasons=reasons).at(sides.group or "")
    if not sides.usable:
        return
    for batch in sides.both:
        mixed = list(mixed_notes(batch, ignoring=paired_by))
        yield from mixed or outlier_notes(batch, metric, sides.group)
        lacking = [
            r
            for r in batch.kept
            if not (r.measurement(metric.name) or r.too_short_for(metric.name))
        ]
        if lacking:
            ids = [run.id for run in lacking]
            yield Finding("runs-without-metric", name=batch.name, metric=metric.name, runs=ids)
    designs = [design for run in sides.runs if (design := run.origin.design)]
    sizes = sorted({design.blocks for design in designs})
    if len(sizes) > 1 and len({design.recording for design in designs}) == 1:
        yield Finding("size-changed", sizes=sizes)
    yield from _order(sides)
    yield from _imbalance(sides)
    if sides.paired:
        return
    yield from drift_notes(sides.both, metric)
    old, new = (set(batch.label_values("block")) - {""} for batch in sides.both)
    if len(old & new) > 1:
        yield Finding("pairing-available")
    few, many = sorted(sides.both, key=lambda batch: len(batch.kept))
    small, large = few.values(metric.name), many.values(metric.name)
    if 2 < len(small) <= len(large) / 1.5 and small.std(ddof=1) > 2 * large.std(ddof=1):
        yield Finding("unequal-noise/fewer", few=few.name, many=many.name)


def _order(sides: Sides) -> Iterator[Finding]:
    times = run_times(sides.both)
    if times is None or min(map(len, times)) < 3 or sides.only_describes:
        return
    apart = times[0].max() < times[1].min() or times[1].max() < times[0].min()
    if apart or mann_whitney.rank_test(*times).p <= QUIET_LEVEL:
        first, second = sides.both[:: 1 if np.median(times[0]) < np.median(times[1]) else -1]
        key = "not-interleaved/apart" if apart else "not-interleaved/mostly"
        yield Finding(key, first=first.name, second=second.name)


def _imbalance(sides: Sides) -> Iterator[Finding]:
    """Blocks that were only shuffled may have put one side first far more often."""
    if not sides.pairs or sides.set_size or not all(run.origin.design for run in sides.runs):
        return
    orders = ([as_number(run.labels.get("order", "")) or 0 for run in x] for x in sides.pairs)
    firsts = Counter(sides.both[new < old].name for old, new in orders)
    (name, count), blocks = firsts.most_common(1)[0], len(sides.pairs)
    if count >= max(2 / 3 * blocks, blocks / 2 + 1):
        yield Finding("order-unbalanced", name=name, count=count, blocks=blocks)


def noisier_throughout(every: Sequence[Sides], metric: Metric) -> Iterator[Finding]:
    """Relabelling runs assumes that the sides are equally noisy, which matters in a family."""
    samples = [sides.sample(metric.name) for sides in every if not sides.paired and len(every) > 2]
    logs = [s.on_log_scale() for s in samples if min(len(s.old), len(s.new)) > 3]
    spreads = [(s.old.std(ddof=1), s.new.std(ddof=1)) for s in logs]
    ratios = [math.log(new / old) for old, new in spreads if old and new]
    if len(ratios) < 3:
        return
    independent = 1 if logs[0].old_runs[0].measured.partial else len(ratios)
    error = math.sqrt(1 / (min(len(logs[0].old), len(logs[0].new)) - 1) / independent)
    if abs(typical := float(np.median(ratios))) > max(math.log(2), 3 * error):
        name = every[0].both[typical > 0].name
        yield Finding("unequal-noise/throughout", name=name, times=math.exp(abs(typical)))
