"""Whether the two sides did the same work. A server that answers with errors is often quick."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.errors import UsageError
from rbstats.model.labels import ENDPOINT, NO_VALUE, as_number, natural_key
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.model.units import BYTES, REQUEST_RATE
from rbstats.phrases import listing, option
from rbstats.render import numbers
from rbstats.render.numbers import percent
from rbstats.screening import answers_by_status
from rbstats.stats import mann_whitney
from rbstats.stats.diagnostics import fisher_exact
from rbstats.stats.significance import significant

DOUBTS = (
    "unmatched-groups",
    "unequal-rejections",
    "statuses-differ",
    "endpoints-differ",
    "sizes-differ",
    "rates-differ",
    "checksums-differ",
    "unfinished-requests",
)

_SAME_WORK = "Give both sides the same work."
_LOAD_LABELS = ("concurrency", "workers", "messages", "url")
_RUNS_SAMPLED = 50  # Counting a run's threads takes a pass over its requests.
_STANDARD_ERRORS = 4  # How far apart two shares must be before that is surely not chance.
_NOT_THE_SERVERS_FAULT = ("unreadable", "empty")
_Counts = Sequence[Mapping[str, int]]


@dataclass(frozen=True)
class Doubt:
    """A reason that no gate can pass. ``summary`` is a clause, for the headline and the gate."""

    summary: str
    note: Note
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
    for note in {note: None for run in sides.runs for note in run.notes}:
        if note.code == "unfinished-requests":
            yield Doubt("some requests began and never ended", note)
    yield from _statuses(sides)
    if ENDPOINT not in meant and "url" not in meant:
        yield from _endpoints(sides)
    yield from _sizes(sides)
    yield from _rates(sides)
    old, new = ({run.outcome.checksum for run in batch.kept} - {None} for batch in sides.both)
    if old and new and not old & new:
        finding = f"{sides.title}: the checksums differ, so the two did not get the same result."
        yield Doubt("the checksums differ", Note("checksums-differ", finding, _SAME_WORK))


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


def _rejection_gap(sides: Sides) -> tuple[float, float]:
    """The candidate's share of rejected runs less the baseline's, and Fisher's p for that."""
    (old, old_size), (new, new_size) = ((b.rejected_count, len(b.members)) for b in sides.both)
    return new / new_size - old / old_size, fisher_exact(old, old_size, new, new_size)


def _rejection_note(sides: Sides, p: float) -> Note:
    counts = [f"{b.rejected_count} of {len(b.members)} in {b.name}" for b in sides.both]
    where = "" if sides.group is None else f" for {sides.group}"
    return Note(
        "unequal-rejections",
        f"Runs were rejected unequally{where}: {listing(counts)} ({numbers.p_is(p)}).",
        "The runs that survive may be the lucky ones: remove the cause, and record again.",
    )


def _rejections(sides: Sides, alpha: float) -> Iterator[Doubt]:
    gap, p = _rejection_gap(sides)
    if gap > 0:
        new = sides.candidate
        reasons = sorted({why.reason for _, why in new.rejections})
        all_broken = gap == 1 and not set(reasons) & set(_NOT_THE_SERVERS_FAULT)
        where = "" if sides.group is None else f" of {sides.group}"
        were = "was" if new.rejected_count == 1 else "were"
        summary = (
            f"{new.rejected_count} of {new.name}'s {len(new.members)} runs{where} {were} rejected "
            f"({listing(reasons, 3)})"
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
    has_vanished = any(before >= 0.02 and not after for before, after in moved.values())
    if (
        has_vanished
        or max(sum(gap for gap in gaps if gap > 0), -sum(gap for gap in gaps if gap < 0)) > 0.1
    ):
        largest = sorted(moved, key=lambda name: -abs(moved[name][1] - moved[name][0]))
        each = [_from_and_to(sides, name, moved[name]) for name in largest[:3]]
        finding = f"{sides.title}: the requests went to different endpoints: {'; '.join(each)}."
        remedy = f"Send the same requests to both, or compare with {option('per', ENDPOINT)}."
        yield Doubt(f"the endpoints differ: {each[0]}", Note("endpoints-differ", finding, remedy))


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
    old, new = (_median(batch.kept, lambda run: run.outcome.answer_size) for batch in sides.both)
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


def is_paced(sides: Sides) -> bool:
    """Whether the load tool, and not the server, set the throughput.

    With a fixed number of users, throughput falls as latency rises (Little's law). A summary
    cannot show that its load was paced, but two sides on which only the latency moves do.
    """
    rates, means = sides.sample("throughput"), sides.sample("mean")
    if not (len(rates.old) == len(means.old) > 0 and len(rates.new) == len(means.new) > 0):
        return False
    if not (rates.is_positive and means.is_positive) or list(_load_labels(sides, ())):
        return False
    rate, mean = (abs(math.log(np.median(x.new) / np.median(x.old))) for x in (rates, means))
    waiting = mann_whitney.rank_test(rates.old * means.old, rates.new * means.new)
    return mean > 0.03 and rate < mean / 4 and (waiting.p <= 0.05 or mean > 0.2)


def workload_notes(sides: Sides, by: Collection[str]) -> Iterator[Note]:
    """Differences in the load, and in the baseline's favour, which hold no gate back."""
    gap, p = _rejection_gap(sides)
    if gap <= -0.05 or (gap < 0 and p <= 0.05):
        yield _rejection_note(sides, p)
    if not sides.usable:
        return
    differences = [*_request_counts(sides), *_load_labels(sides, by)]
    if not differences and not set(by) & set(_LOAD_LABELS):
        differences += _load_threads(sides)
    if differences:
        finding = f"The workloads differ: {sides.title} has {listing(differences)}."
        yield Note("workloads-differ", finding, _SAME_WORK)
    reused = [
        set(batch.label_values("keep_alive")) - {"", "false", "no", "0"} for batch in sides.both
    ]
    if "keep_alive" not in by and bool(reused[0]) != bool(reused[1]):
        yield Note(
            "workloads-differ",
            f"Only {sides.both[bool(reused[1])].name} used keep-alive connections (ab's -k), which "
            "spares every request a new connection.",
            _SAME_WORK,
        )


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
