"""Whether the two sides did the same work. A server that answers with errors is often quick."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.compare.workloads import SAME_WORK, median_of
from rbstats.analysis.metrics import known_metrics, metric_named
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import ENDPOINT, NO_VALUE, natural_key
from rbstats.model.metrics import Metric
from rbstats.model.numbers import percent
from rbstats.model.run import Run
from rbstats.model.units import BYTES, REQUEST_RATE
from rbstats.phrases import counted, listing, option
from rbstats.read.screening import answers_by_status
from rbstats.stats.diagnostics import fisher_exact
from rbstats.stats.significance import significant

DOUBTS = (
    "unmatched-groups",
    "unequal-rejections",
    "metric-missing",
    "unpaired-runs",
    "statuses-differ",
    "endpoints-differ",
    "sizes-differ",
    "rates-differ",
    "counts-differ",
    "checksums-differ",
    "unfinished-requests",
)

_STANDARD_ERRORS = 4  # How far apart two shares must be before that is surely not chance.
_NOT_THE_SERVERS_FAULT = ("unreadable", "empty")
_Counts = Sequence[Mapping[str, int]]


@dataclass(frozen=True)
class Doubt:
    """A reason that no gate can pass. ``summary`` is a clause, for the headline and the gate."""

    summary: str
    note: Finding
    fails: bool = False


def check_allowed(codes: Sequence[str]) -> set[str]:
    allowed = {code.strip() for text in codes for code in text.split(",")}
    if unknown := allowed - set(DOUBTS):
        raise UsageError(
            f"{option('allow', min(unknown))} is not a doubt that holds a gate back. "
            f"Choose from {listing(DOUBTS, len(DOUBTS))}."
        )
    return allowed


def doubts_about(sides: Sides, meant: Collection[str], alpha: float) -> Iterator[Doubt]:
    """``meant`` holds the labels in which the sides, or their groups, are meant to differ."""
    yield from _rejections(sides, alpha)
    if not sides.usable:
        return
    for note in {note: None for run in sides.runs for note in run.findings}:
        if note.code == "unfinished-requests":
            yield Doubt("some requests began and never ended", note)
    yield from list(_statuses(sides)) or _statuses_of_endpoints(sides)
    if ENDPOINT not in meant and "url" not in meant:
        yield from _endpoints(sides)
    yield from _sizes(sides)
    yield from _rates(sides)
    yield from _unknown_counts(sides)
    old, new = ({run.outcome.checksum for run in batch.kept} - {None} for batch in sides.both)
    if old and new and not old & new:
        finding = f"{sides.title}: the checksums differ, so the two did not get the same result."
        yield Doubt("the checksums differ", Note("checksums-differ", finding, SAME_WORK))


def missing_groups(whole: Sides, label: str, compared: Collection[str]) -> Iterator[Doubt]:
    """What the baseline measured and the candidate did not, perhaps because it crashed."""
    had = {value or NO_VALUE for value in whole.baseline.values_of(label)}
    if missing := sorted(had - set(compared), key=natural_key):
        summary = f"{whole.candidate.name} lacks {label} {listing(missing, 3)}"
        finding = (
            f"Unmatched, as only {whole.baseline.name} has them: {label} {listing(missing, 50)}."
        )
        yield Doubt(
            summary, Note("unmatched-groups", finding, "They are in no comparison or mean.")
        )


def left_out(sides: Sides, metrics: Iterable[Metric]) -> Iterator[Doubt]:
    """Runs of the candidate that were kept, yet give the test nothing to go by."""
    if not sides.usable:
        return
    new, where = sides.candidate, "" if sides.group is None else f" of {sides.group}"
    for metric in metrics:
        before, after = (sum(_lacks(run, metric) for run in batch.kept) for batch in sides.both)
        if after / len(new.kept) > before / len(sides.baseline.kept):
            summary = (
                f"{after} of the {counted(len(new.kept), 'run')}{where} in {new.name} measured "
                f"no {metric.name}"
            )
            remedy = "A run that crashed may leave an empty cell or a zero. Find out why."
            yield Doubt(summary, Note("metric-missing", f"{summary}.", remedy))
    if sides.pairs is not None and (alone := len(new.kept) - len(sides.pairs)) > len(new.kept) / 3:
        summary = (
            f"{alone} of the {counted(len(new.kept), 'run')}{where} in {new.name} had no partner"
        )
        yield Doubt(
            summary, Note("unpaired-runs", f"{summary}.", "They are left out of the tests.")
        )


def _lacks(run: Run, metric: Metric) -> bool:
    if (reading := run.reading(metric.name)) is None:
        return not run.too_short_for(metric.name)
    return metric.name in ("throughput", "time") and reading.value == 0


def _rejection_gap(sides: Sides) -> tuple[float, float]:
    """The candidate's share of rejected runs less the baseline's, and Fisher's p for that."""
    (old, old_size), (new, new_size) = ((b.rejected_count, len(b.members)) for b in sides.both)
    return new / new_size - old / old_size, fisher_exact(old, old_size, new, new_size)


def _rejection_note(sides: Sides, p: float) -> Finding:
    counts = [f"{b.rejected_count} of {len(b.members)} in {b.name}" for b in sides.both]
    where = "" if sides.group is None else f" for {sides.group}"
    return Note(
        "unequal-rejections",
        f"Runs were rejected unequally{where}: {listing(counts)} ({numbers.p_is(p)}).",
        "The runs that survive may be the lucky ones: remove the cause, and record again.",
    )


def baseline_rejection_notes(sides: Sides) -> Iterator[Finding]:
    """Where it is the baseline that lost more runs, which holds no gate back."""
    gap, p = _rejection_gap(sides)
    if gap <= -0.05 or (gap < 0 and p <= 0.05):
        yield _rejection_note(sides, p)


def _rejections(sides: Sides, alpha: float) -> Iterator[Doubt]:
    gap, p = _rejection_gap(sides)
    if gap > 0:
        new = sides.candidate
        reasons = sorted({why.code for _, why in new.rejections})
        all_broken = gap == 1 and not set(reasons) & set(_NOT_THE_SERVERS_FAULT)
        where = "" if sides.group is None else f" of {sides.group}"
        were = "was" if new.rejected_count == 1 else "were"
        summary = (
            f"{new.rejected_count} of {new.name}'s {counted(len(new.members), 'run')}{where} "
            f"{were} rejected ({listing(reasons, 3)})"
        )
        yield Doubt(summary, _rejection_note(sides, p), significant(p, alpha) or all_broken)


def _statuses(sides: Sides) -> Iterator[Doubt]:
    old, new = ([answers_by_status(run) for run in batch.kept] for batch in sides.both)
    if not (all(old) and all(new)):
        return
    if not all(code.isdigit() for counts in (*old, *new) for code in counts):
        old, new = ([_by_class(counts) for counts in side] for side in (old, new))
    moved = {
        code: shares
        for code, shares in _unequal_shares(old, new).items()
        if abs(shares[1] - shares[0]) > (0.05 if code[0] in "123" else 0.01)
    }
    if moved:
        code = max(moved, key=lambda code: (code[0] != "2", abs(moved[code][1] - moved[code][0])))
        name = "no answer" if code[0] == "0" else f"status {code}"
        summary = f"the statuses differ: {_from_and_to(sides, name, moved[code])}"
        each = "; ".join(_from_and_to(sides, code, shares) for code, shares in moved.items())
        finding = f"{sides.title}: the statuses differ, so the work does too: {each}."
        yield Doubt(summary, Note("statuses-differ", finding, "Check what the server answers."))


def _statuses_of_endpoints(sides: Sides) -> Iterator[Doubt]:
    """One page that now only redirects may be too small a share of the whole to show there."""
    if len({code for run in sides.runs for code in answers_by_status(run)}) < 2:
        return
    by_endpoint: dict[str, tuple[list[Counter[str]], list[Counter[str]]]] = {}
    for side, batch in enumerate(sides.both):
        for requests in (run.requests for run in batch.kept):
            if requests is None or requests.status is None or ENDPOINT not in requests.tags:
                return
            for name, at in requests.positions_by(ENDPOINT).items():
                if len(at) > 1 or name in by_endpoint:  # Paths with ids in them come once each.
                    counts = Counter(requests.status[at].tolist())
                    named = Counter({str(code): count for code, count in counts.items()})
                    by_endpoint.setdefault(name, ([], []))[side].append(named)
    for name, (old, new) in by_endpoint.items():
        enough = min(sum(counts.total() for counts in side) for side in (old, new)) >= 10
        moved = _unequal_shares(old, new) if enough else {}
        if risen := [code for code, (before, after) in moved.items() if after - before > 0.25]:
            change = _from_and_to(sides, f"status {risen[0]}", moved[risen[0]])
            summary = f"the statuses of {name} differ: {change}"
            remedy = "Check what the server answers."
            yield Doubt(summary, Note("statuses-differ", f"{sides.title}: {summary}.", remedy))


def _by_class(counts: Mapping[str, int]) -> Mapping[str, int]:
    classes: Counter[str] = Counter()
    for code, count in counts.items():
        classes[f"{code[0]}xx" if code.isdigit() else code] += count
    return classes


def _endpoints(sides: Sides) -> Iterator[Doubt]:
    old, new = ([_requests_by_endpoint(run) for run in batch.kept] for batch in sides.both)
    if not (all(old) and all(new)):
        return
    moved = _unequal_shares(old, new)
    gaps = [after - before for before, after in moved.values()]
    went_elsewhere = max(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0))
    has_vanished = any(
        not after and (before >= 0.02 or all(name in counts for counts in old))
        for name, (before, after) in moved.items()
    )
    if has_vanished or went_elsewhere > 0.1 or (moved and _change_from_the_mix(sides) > 0.02):
        largest = sorted(moved, key=lambda name: -abs(moved[name][1] - moved[name][0]))
        each = [_from_and_to(sides, name, moved[name]) for name in largest[:3]]
        finding = f"{sides.title}: the requests went to different endpoints: {'; '.join(each)}."
        remedy = f"Send the same requests to both, or compare with {option('per', ENDPOINT)}."
        yield Doubt(f"the endpoints differ: {each[0]}", Note("endpoints-differ", finding, remedy))


def _change_from_the_mix(sides: Sides) -> float:
    """By what share the mean would move if no endpoint's own timing had changed."""
    seconds: dict[str, float] = defaultdict(float)
    counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()
    for own, batch in zip(counts, sides.both, strict=True):
        for requests in (run.requests for run in batch.kept):
            if requests is None or ENDPOINT not in requests.tags:
                return 0.0
            for name, at in requests.positions_by(ENDPOINT).items():
                seconds[name] += float(requests.latency[at].sum())
                own[name] += len(at)
    means = {name: total / (counts[0][name] + counts[1][name]) for name, total in seconds.items()}
    before, after = (
        sum(means[name] * n for name, n in own.items()) / own.total() for own in counts
    )
    return abs(after / before - 1) if before else 0.0


def _requests_by_endpoint(run: Run) -> dict[str, int]:
    if run.requests is not None and ENDPOINT in run.requests.tags:
        return {name: len(at) for name, at in run.requests.positions_by(ENDPOINT).items()}
    name = run.labels.get(ENDPOINT)
    if name is None and (url := run.labels.get("url")):
        name = re.sub(r"^\w+://[^/]*", "", url) or "/"  # The sides may well have their own ports.
    return {} if name is None else {name: run.request_count or 1}


def _unequal_shares(old: _Counts, new: _Counts) -> dict[str, tuple[float, float]]:
    """Each kind's share of the requests on the two sides, where they differ beyond chance."""
    sizes = [np.array([sum(counts.values()) for counts in side]) for side in (old, new)]
    totals: Counter[str] = Counter()
    for counts in (*old, *new):
        totals.update(counts)
    found = {}
    for name, _ in totals.most_common(200) if all(each.all() for each in sizes) else ():
        counted = [np.array([counts.get(name, 0) for counts in side]) for side in (old, new)]
        before, after = (
            float(n.sum() / size.sum()) for n, size in zip(counted, sizes, strict=True)
        )
        pooled = totals[name] / totals.total()
        variance = pooled * (1 - pooled) * sum(1 / size.sum() for size in sizes)
        if abs(after - before) > _STANDARD_ERRORS * math.sqrt(variance) or abs(after - before) == 1:
            found[name] = before, after
    return found


def _from_and_to(sides: Sides, name: str, shares: tuple[float, float]) -> str:
    old, new = sides.both
    return f"{name} is {percent(shares[1])} of {new.name} and {percent(shares[0])} of {old.name}"


def _sizes(sides: Sides) -> Iterator[Doubt]:
    old, new = (median_of(batch.kept, lambda run: run.outcome.answer_size) for batch in sides.both)
    one_tool = len({run.origin.format for run in sides.runs}) == 1  # Some count the headers too.
    if one_tool and old is not None and new is not None and min(old, new) < 0.8 * max(old, new):
        before, after = (numbers.quantity(size, BYTES) for size in (old, new))
        summary = f"the answers' size {'fell' if new < old else 'rose'} from {before} to {after}"
        remedy = "Check that both serve the same pages."
        yield Doubt(summary, Note("sizes-differ", f"{sides.title}: {summary}.", remedy))


def _rates(sides: Sides) -> Iterator[Doubt]:
    """A fixed rate that was not kept up has stalled somewhere that the latency may not show."""
    old, new = sides.values("throughput")
    if len(old) and len(new) and all(run.measured.fixed_rate for run in sides.runs):
        rates = float(np.median(old)), float(np.median(new))
        if min(rates) < 0.95 * max(rates) and (new.max() < old.min() or old.max() < new.min()):
            before, after = (numbers.quantity(rate, REQUEST_RATE) for rate in rates)
            summary = f"the load's fixed rate was {before} on one side and {after} on the other"
            remedy = "Either it was set differently, or one server could not keep up."
            yield Doubt(summary, Note("rates-differ", f"{sides.title}: {summary}.", remedy))


def _unknown_counts(sides: Sides) -> Iterator[Doubt]:
    """Under any name, failures are 0 while all is well, and a share of successes is 1 or 100."""
    tables = [run for run in sides.runs if run.origin.format == "table"]
    for name in known_metrics(tables):
        old, new = sides.values(name)
        if not len(old) or np.ptp(old) or metric_named(name, tables).direction:
            continue
        if old[0] in (0, 1, 100) and (new < old[0] if old[0] else new > 0).any():
            summary = f"{name} is always {old[0]:g} in {sides.baseline.name} alone"
            role = "success" if old[0] else "errors"
            remedy = (
                f"If it tells of failures, pass {option('columns', {role: name})}; "
                f"if it is a setting, {option('columns', {'label': name})}."
            )
            yield Doubt(summary, Note("counts-differ", f"{sides.title}: {summary}.", remedy))
