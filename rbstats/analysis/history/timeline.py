"""From inputs to a history's shape: its points in order, and each series' value at each."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.history.series import Series
from rbstats.analysis.metrics import find_metric
from rbstats.analysis.order import Order, RunsByPoint, order_of, short
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import (
    NO_VALUE,
    find_label,
    find_labels,
    group_runs,
    is_a_hash,
    natural_key,
)
from rbstats.model.metrics import PARTS, Metric
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, direction_of
from rbstats.phrases import listing, option
from rbstats.read.paths import stem_of
from rbstats.read.screening import without_copies
from rbstats.stats.history import SHORT
from rbstats.stats.steps import noise_of

NEVER_A_SERIES = ("run", "folder", "subject", "date", "status")
_INPUT = "input"
_CLOCKS = ("date", "started", "started_at", "timestamp")  # A table may rename one to another.
_INVERSE = {"time": "throughput", "throughput": "time"}
_LATEST = 5  # The points that show what a history's series are today, and what they measure.


@dataclass(frozen=True)
class Timeline:
    """``skipped`` series have no metric to follow, and ``unplaced`` runs belong to no point."""

    over: str
    order: Order
    runs_at: RunsByPoint
    series: list[Series]
    skipped: dict[str, RunsByPoint]
    unplaced: list[Run]
    findings: list[Finding]


def timeline_of(
    batches: Sequence[Batch],
    *,
    over: str | None,
    per: Sequence[str],
    metric: str | None,
    repo: str | os.PathLike[str] | None,
) -> Timeline:
    findings: list[Finding] = []
    over, batches = _with_point_label(batches, over, findings)
    runs = all_runs(_told_apart(_with_whole_hashes(batches, over), over))
    points = {name: own for (name,), own in group_runs(runs, [over]).items() if name}
    if not points:
        raise UsageError(f"{over} is empty in every run. Name another label with {option('over')}.")
    labels = _series_labels(runs, points, over, per)
    order = order_of(points, over, runs, repo, within=labels)
    if settings := _settings([points[name] for name in order.names[-_LATEST:]], labels, over):
        labels += settings
        order = order_of(points, over, runs, repo, within=labels)

    alone = batches[0].name if len(batches) == 1 else "the benchmark"
    named: dict[str, dict[str, list[Run]]] = {}
    for point in order.names:
        for key, own in group_runs(points[point], labels).items():
            own, repeated = without_copies(own, final=True) if len(own) > 1 else (own, [])
            named.setdefault(", ".join(x or NO_VALUE for x in key) or alone, {})[point] = own
            findings += repeated
    series, skipped, errors = [], dict[str, RunsByPoint](), []
    for name in sorted(named, key=natural_key):
        try:
            followed = _metric_of(named[name], metric)
        except UsageError as error:
            errors.append(error)
            skipped[name] = named[name]
            findings.append(Finding("series-skipped", name=name, error=str(error)))
            continue
        samples = [_values(named[name].get(point, ()), followed) for point in order.names]
        values = [float(x[0] if len(x) == 1 else median(x) if x else math.nan) for x in samples]
        own_runs = [*filter(None, samples)] if len(named[name]) <= SHORT else []
        series.append(Series(name, followed, named[name], own_runs, values))
        findings += _series_findings(series[-1], order.names, over)
    if not series:
        raise errors[0]
    untagged = (run for run in runs if run.requests is None or over not in run.requests.tags)
    unplaced = [run for run in untagged if not run.labels.get(over)]
    return Timeline(over, order, points, series, skipped, unplaced, [*order.findings, *findings])


def _with_point_label(
    batches: Sequence[Batch], over: str | None, findings: list[Finding]
) -> tuple[str, Sequence[Batch]]:
    """Where no run has the label, a point is a recorded commit, an input, a folder or a file."""
    runs = all_runs(batches)
    try:
        return find_label(runs, over or "commit"), batches
    except UsageError as error:
        missing = error
    if over in (None, "commit") and len({run.origin.commit for run in runs} - {""}) > 1:
        what, names = "commit", [[run.origin.commit for run in b.members] for b in batches]
    elif len(batches) > 1:
        what, names = "input", [[batch.name] * len(batch.members) for batch in batches]
    elif any("folder" in run.labels for run in runs):
        what, names = "folder", [[run.labels.get("folder", "").split(os.sep)[0] for run in runs]]
    elif len({run.origin.source for run in runs}) > 1:
        what, names = "file", [[stem_of(run.origin.source) for run in runs]]
    elif over in (None, *_CLOCKS) and (clocks := [x for x in _CLOCKS if x in runs[0].labels]):
        return clocks[0], batches
    elif len(runs) == 1:
        raise UsageError(
            f"{batches[0].origin} was read as one run, and a history needs one for each point. "
            f"If each row is a point, pass {option('rows', 'runs')}."
        )
    elif over is None:
        known = listing(dict.fromkeys(label for run in runs for label in run.labels), 12)
        raise UsageError(
            f"say which label tells the points of the history apart, as in "
            f"{option('over', 'date')}. The runs have {known}."
        )
    else:
        raise missing
    if over not in (None, what):
        findings.append(Finding("points-assumed", label=over, taken=what))
    label = over or what
    return label, [_labelled(b, label, own) for b, own in zip(batches, names, strict=True)]


def _labelled(batch: Batch, label: str, values: Sequence[str]) -> Batch:
    pairs = zip(batch.members, values, strict=True)
    return batch.with_runs([run.with_labels({label: value}) for run, value in pairs])


def same_hash(one: str, other: str) -> bool:
    brief, whole = sorted((one.lower(), other.lower()), key=len)
    return is_a_hash(whole) and len(brief) >= 7 and whole.startswith(brief)


def _with_whole_hashes(batches: Sequence[Batch], over: str) -> Sequence[Batch]:
    """A commit is one point, however far its hash was abbreviated."""
    names = {run.labels.get(over, "") for batch in batches for run in batch.members}
    whole: dict[str, str] = {}
    for longer, name in pairwise(sorted(names, key=str.lower, reverse=True)):
        if same_hash(name, longer):
            whole[name] = whole.get(longer, longer)
    if not whole:
        return batches
    own = ([run.labels.get(over, "") for run in batch.members] for batch in batches)
    return [_labelled(b, over, [*map(whole.get, x, x)]) for b, x in zip(batches, own, strict=True)]


def _told_apart(batches: Sequence[Batch], over: str) -> Sequence[Batch]:
    """Inputs that each hold a history of the same benchmarks, as two machines do, stay apart."""
    if len(batches) == 1:
        return batches
    cells = [{(r.labels.get("benchmark"), r.labels.get(over)) for r in b.members} for b in batches]
    seen = Counter(cell for own in cells for cell in own)
    if any(
        len({point for _, point in own}) > 2 and 2 * sum(seen[cell] > 1 for cell in own) > len(own)
        for own in cells
    ):
        return [_labelled(b, _INPUT, [b.name] * len(b.members)) for b in batches]
    return batches


def _series_labels(
    runs: Sequence[Run], points: RunsByPoint, over: str, per: Sequence[str]
) -> list[str]:
    """Variants are series where they share a point. One for each point only names it."""
    asked = [label for text in per for label in find_labels(runs, text)]
    if over in asked:
        raise UsageError(
            f"{over} cannot be both the points and the series. Leave out {option('per')}."
        )
    known = set().union(*(run.labels for run in runs))
    labels = [each for each in (_INPUT, "benchmark") if each in known]
    if "variant" in known and any(_splits("variant", own, labels) for own in points.values()):
        labels.append("variant")
    return [label for label in dict.fromkeys([*labels, *asked]) if label != over]


def _splits(label: str, runs: Sequence[Run], known: Sequence[str]) -> bool:
    """Whether the label tells apart runs that the ``known`` labels do not."""
    found = {tuple(map(run.labels.get, (*known, label))) for run in runs if run.kept}
    return len(found) > len({key[:-1] for key in found})


def _settings(latest: Sequence[Sequence[Run]], known: Sequence[str], over: str) -> list[str]:
    """The labels, such as ``scenario``, that split a point's runs and whose values come again."""
    found: list[str] = []
    for label in quality.varying_settings([run for own in latest for run in own if run.kept]):
        values = [{run.labels.get(label) for run in own if run.kept} for own in latest]
        recurs = set.intersection(*values) or any(len(a & b) > 1 for a, b in pairwise(values))
        is_free = label not in (*known, over, *NEVER_A_SERIES)
        if is_free and recurs and any(_splits(label, own, [*known, *found]) for own in latest):
            found.append(label)
    # A point's rows may have been taken for requests, though they are of several settings.
    first, last = latest[0][0], latest[-1][0]
    if last.has_finding("rows-assumed/requests") and first.requests and last.requests:
        earlier, tags = first.requests.tags, last.requests.tags
        found += [x for x in tags if len({*tags[x]} & {*earlier.get(x, ())}) > 1 and x not in known]
    return found


def _metric_of(runs_at: RunsByPoint, text: str | None) -> Metric:
    """That of the series' latest points, since its unit may have changed on the way."""
    kept = [own for runs in runs_at.values() if (own := [run for run in runs if run.kept])]
    errors = []
    for runs in ([run for own in kept[-_LATEST:] for run in own], *reversed(kept)) if kept else ():
        try:
            metric = find_metric(text, runs)
        except UsageError as error:
            errors.append(error)
            continue
        if metric.direction:
            return metric
        if (stated := runs[-1].labels.get("better")) in ("higher", "lower"):
            return replace(metric, direction="higher" if stated == "higher" else "lower")
        raise UsageError(
            f"rbstats does not guess which way {metric.name} is better. Pass "
            f"{option('metric', f'{metric.name}:lower')} or {metric.name}:higher; or give its "
            f"unit, as in {option('unit', 'ms')}."
        )
    raise errors[0] if errors else UsageError("all of its runs were rejected.")


def _values(runs: Sequence[Run], metric: Metric) -> list[float]:
    return [value for run in runs if run.kept and (value := _value(run, metric)) is not None]


def _value(run: Run, metric: Metric) -> float | None:
    """A lone time and a lone rate are each other's inverse. Only a count can be zero."""
    recorded = run.measured.recorded
    measurement = (
        recorded.get(metric.name) if run.request_count is None else run.measurement(metric.name)
    )
    if measurement is None:
        other = recorded.get(_INVERSE.get(metric.name, "")) if len(recorded) == 1 else None
        return 1 / other.value if other and other.value > 0 and run.requests is None else None
    both_rates = direction_of(measurement.unit) == direction_of(metric.unit) == "higher"
    if measurement.value < 0 or (measurement.unit != metric.unit and not both_rates):
        return None
    return measurement.value if measurement.value or not is_speed(metric) else None


def is_speed(metric: Metric) -> bool:
    """Whether it is a whole timing or a rate, rather than a count, a size or time spent on GC."""
    is_timing = metric.unit == SECONDS and metric.name.partition(".")[0] not in PARTS
    return is_timing or direction_of(metric.unit) == "higher"


def _series_findings(series: Series, order: Sequence[str], over: str) -> Iterator[Finding]:
    """Each point should have a value, and its runs should be repeats of one measurement."""
    gaps = (point for point, value in zip(order, series.values, strict=True) if math.isnan(value))
    if lacking := [short(x) for x in gaps if any(run.kept for run in series.runs_at.get(x, ()))]:
        yield Finding("points-missing", name=series.name, metric=series.metric, points=lacking)
    *_, runs = series.runs_at.values()
    if len(runs) > 1:
        yield from quality.mixed_notes(Batch(series.name, tuple(runs)), ignoring=NEVER_A_SERIES)
        if _keep_apart(series, len(runs)):
            yield Finding("pooled-benchmarks", name=series.name, count=len(runs))
    files = list(dict.fromkeys(os.path.basename(run.origin.source) for run in runs))
    if len({re.sub(r"\d+", "", name).casefold() for name in files}) > 1:
        yield Finding("mixed-batch/files", files=files, name=series.name, over=over)


def _keep_apart(series: Series, count: int) -> bool:
    """Whether unnumbered runs lie at the same far-apart levels at each point, as no repeats do."""
    points = (
        x for x in series.runs_at.values() if not (x[0].origin.command or "run" in x[0].labels)
    )
    rows = [row for runs in points if len(row := _values(runs, series.followed)) == count]
    if len(rows) < _LATEST or np.min(rows) <= 0:
        return False
    ranked = np.log(np.sort(rows)).T
    gaps = np.quantile(np.diff(ranked, axis=0), 0.2, axis=1)
    return bool(gaps.max() > max(0.05, 3 * np.median([noise_of(each) for each in ranked])))
