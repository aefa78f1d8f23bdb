"""From inputs to a history's shape: its points in order, and each series' value at each."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import numpy as np

from rbstats.analysis import quality
from rbstats.analysis.metrics import find_metric
from rbstats.analysis.order import Order, order_of
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, find_label, find_labels, group_runs, natural_key
from rbstats.model.metrics import PARTS, Metric
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, Floats, direction_of
from rbstats.phrases import listing, option
from rbstats.read.identity import without_copies
from rbstats.read.paths import stem_of

Cells = dict[str, list[Run]]
"""One series' runs, by the name of their point."""

_INPUT = "input"
_NEVER_A_SERIES = ("run", "folder", "subject", "date", "status")
_CLOCKS = ("date", "started", "started_at", "timestamp")  # A table may rename one to another.
_INVERSE = {"time": "throughput", "throughput": "time"}


@dataclass(frozen=True)
class Track:
    """One series: its runs, and their median at each of the history's points, or NaN."""

    name: str
    metric: Metric
    cells: Cells
    values: Floats


@dataclass(frozen=True)
class Timeline:
    """``unplaced`` runs belong to no point, and ``skipped`` series have no metric to follow."""

    over: str
    order: Order
    points: Cells
    tracks: list[Track]
    skipped: dict[str, Cells]
    unplaced: list[Run]
    notes: list[Finding]


def timeline_of(
    batches: Sequence[Batch],
    *,
    over: str | None,
    per: Sequence[str],
    metric: str | None,
    repo: str | os.PathLike[str] | None,
) -> Timeline:
    notes: list[Finding] = []
    over, batches = _with_point_label(batches, over, notes)
    runs = all_runs(_told_apart(batches, over))
    points = {name: own for (name,), own in group_runs(runs, [over]).items() if name}
    unplaced = [run for run in runs if not run.labels.get(over) and not _has_tag(run, over)]
    if not points:
        raise UsageError(f"{over} is empty in every run. Name another label with {option('over')}.")
    labels = _series_labels(runs, points, over, per)
    order = order_of(points, over, runs, repo, within=labels)
    series: dict[tuple[str, ...], Cells] = {}
    for point in order.names:
        for key, own in group_runs(points[point], labels).items():
            series.setdefault(key, {})[point] = own
    alone = batches[0].name if len(batches) == 1 else "the benchmark"
    named = {_name(key) or alone: cells for key, cells in series.items()}
    tracks = _tracks(named, order.names, metric, notes)
    for track in tracks:
        notes += _pooling_notes(track, over)
    followed = {track.name for track in tracks}
    skipped = {name: cells for name, cells in named.items() if name not in followed}
    return Timeline(over, order, points, tracks, skipped, unplaced, [*order.notes, *notes])


def _has_tag(run: Run, label: str) -> bool:
    return run.requests is not None and label in run.requests.tags


def _name(key: Sequence[str]) -> str:
    return ", ".join(value or NO_VALUE for value in key)


def _with_point_label(
    batches: Sequence[Batch], over: str | None, notes: list[Finding]
) -> tuple[str, Sequence[Batch]]:
    """Where no run has the label, a point is a recorded commit, an input, a folder or a file."""
    runs = all_runs(batches)
    try:
        return find_label(runs, over or "commit"), batches
    except UsageError as error:
        missing = error
    if over in (None, "commit") and len({run.origin.commit for run in runs} - {""}) > 1:
        return "commit", [
            _labelled(b, "commit", [r.origin.commit for r in b.members]) for b in batches
        ]
    if len(batches) > 1:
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
    if over is not None and over != what:
        finding = f"No run has the label {over}, so each {what} was taken as one {over}."
        notes.append(Note("points-assumed", finding))
    label = over or what
    return label, [_labelled(b, label, own) for b, own in zip(batches, names, strict=True)]


def _labelled(batch: Batch, label: str, values: Sequence[str]) -> Batch:
    pairs = zip(batch.members, values, strict=True)
    return batch.with_runs([run.with_labels({label: v}) for run, v in pairs])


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


def _series_labels(runs: Sequence[Run], points: Cells, over: str, per: Sequence[str]) -> list[str]:
    """Variants are series where they share a point. One for each point only names it."""
    asked = [label for text in per for label in find_labels(runs, text)]
    if over in asked:
        raise UsageError(
            f"{over} cannot be both the points and the series. Leave out {option('per')}."
        )
    known = set().union(*(run.labels for run in runs))
    labels = [each for each in (_INPUT, "benchmark") if each in known]
    if "variant" in known and any(
        _values_within(own, labels, "variant") for own in points.values()
    ):
        labels.append("variant")
    labels = [label for label in dict.fromkeys([*labels, *asked]) if label != over]
    for label in dict.fromkeys(label for own in points.values() for label in own[0].labels):
        if label not in (*labels, over, *_NEVER_A_SERIES) and _names_series(label, points, labels):
            labels.append(label)
    return [*labels, *(tag for tag in _settings_among_rows(points) if tag not in labels)]


def _settings_among_rows(points: Cells) -> list[str]:
    """A point's rows may have been taken for requests, though they are of several settings."""
    first, last = (list(points.values())[index][0] for index in (0, -1))
    if not last.has_finding("rows-assumed/requests") or not (first.requests and last.requests):
        return []
    return [
        name
        for name, values in last.requests.tags.items()
        if len(set(values) & set(first.requests.tags.get(name, ()))) > 1
    ]


def _values_within(runs: Sequence[Run], known: Sequence[str], label: str) -> set[str | None]:
    """The label's values at a point, if it parts runs that the ``known`` labels do not."""
    found = {tuple(map(run.labels.get, (*known, label))) for run in runs if run.kept}
    return {key[-1] for key in found} if len(found) > len({key[:-1] for key in found}) else set()


def _names_series(label: str, points: Cells, known: Sequence[str]) -> bool:
    """Whether the same values of a setting, such as ``scenario``, part point after point."""
    latest = [[run for run in own if run.kept] for own in list(points.values())[-5:]]
    values = list(filter(None, (_values_within(own, known, label) for own in latest)))
    if not any(len(earlier & later) > 1 for earlier, later in pairwise(values)):
        return False
    runs = [
        run.with_fields(labels={label: run.labels.get(label, "")}) for own in latest for run in own
    ]
    return any(label in note.remedy for note in quality.mixed_notes(Batch("", tuple(runs))))


def _tracks(
    series: Mapping[str, Cells], points: Sequence[str], text: str | None, notes: list[Finding]
) -> list[Track]:
    tracks, errors = [], []
    for name in sorted(series, key=natural_key):
        cells = {point: _once_each(runs, notes) for point, runs in series[name].items()}
        try:
            metric = _metric_of(cells, text)
        except UsageError as error:
            errors.append(error)
            notes.append(Note("series-skipped", f"{name} is left out: {error}"))
            continue
        values = np.array([_value(cells.get(point, ()), metric) for point in points])
        lacking = [
            p
            for p, value in zip(points, values.tolist(), strict=True)
            if value != value and any(run.kept for run in cells.get(p, ()))
        ]
        if lacking:
            finding = f"{name} has no usable {metric.name} at {listing(lacking, 4)}."
            remedy = (
                "A value that is absent, in another kind of unit, or a time of zero is left out."
            )
            notes.append(Note("points-missing", finding, remedy))
        tracks.append(Track(name, metric, cells, values))
    if not tracks:
        raise errors[0]
    return tracks


def _once_each(runs: list[Run], notes: list[Finding]) -> list[Run]:
    if len(runs) == 1:
        return runs
    runs, said = without_copies(runs, final=True)
    notes += said
    return runs


def _metric_of(cells: Cells, text: str | None) -> Metric:
    """That of the series' latest points, since its unit may have changed on the way."""
    kept = [own for runs in cells.values() if (own := [run for run in runs if run.kept])]
    errors = [UsageError("all of its runs were rejected.")]
    for runs in ([run for own in kept[-5:] for run in own], *reversed(kept)) if kept else ():
        try:
            metric = find_metric(text, runs)
        except UsageError as error:
            errors.append(error)
            continue
        stated = runs[-1].labels.get("better")
        if metric.direction is None and stated in ("higher", "lower"):
            return replace(metric, direction="higher" if stated == "higher" else "lower")
        if metric.direction is None:
            raise UsageError(
                f"rbstats does not guess which way {metric.name} is better. Pass "
                f"{option('metric', f'{metric.name}:lower')} or {metric.name}:higher; or give its "
                f"unit, as in {option('unit', 'ms')}."
            )
        return metric
    raise errors[min(1, len(errors) - 1)]


def _value(runs: Sequence[Run], metric: Metric) -> float:
    values = [value for run in runs if run.kept and (value := _reading(run, metric)) is not None]
    return values[0] if len(values) == 1 else median(values) if values else np.nan


def _reading(run: Run, metric: Metric) -> float | None:
    """A lone time and a lone rate are each other's inverse. Only a count can be zero."""
    recorded = run.measured.recorded
    reading = recorded.get(metric.name) if run.request_count is None else run.reading(metric.name)
    if reading is None:
        other = recorded.get(_INVERSE.get(metric.name, "")) if len(recorded) == 1 else None
        return 1 / other.value if other and other.value > 0 and run.requests is None else None
    both_rates = direction_of(reading.unit) == direction_of(metric.unit) == "higher"
    if reading.value < 0 or (reading.unit != metric.unit and not both_rates):
        return None
    is_speed = both_rates or (metric.unit == SECONDS and metric.name.partition(".")[0] not in PARTS)
    return None if is_speed and not reading.value else reading.value


def _pooling_notes(track: Track, over: str) -> Iterator[Finding]:
    """The runs at a point should be repeats of one measurement."""
    runs = next(reversed(track.cells.values()))
    if len(runs) > 1:
        yield from quality.mixed_notes(Batch(track.name, tuple(runs)), ignoring=_NEVER_A_SERIES)
    files = dict.fromkeys(os.path.basename(run.origin.source) for run in runs)
    if len({re.sub(r"\d+", "", name) for name in files}) > 1:
        yield Note(
            "mixed-batch",
            f"The files {listing(files, 3)} were taken as repeats of {track.name}.",
            "If they are different benchmarks, name them in a glob, as in "
            f"'results/{{{over}}}/{{benchmark}}.json'.",
        )
