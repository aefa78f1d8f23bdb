"""Which runs and requests count: not failed runs, copies, those left unselected, or a warmup.

A slow run is never rejected for being slow.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Finding
from rbstats.model.labels import (
    NO_VALUE,
    as_label,
    filter_runs,
    find_label,
    group_runs,
    natural_key,
)
from rbstats.model.metrics import describes_requests
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Measurement, Run, Tally
from rbstats.model.secrets import as_shown
from rbstats.model.units import REQUEST_RATE
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.registry import how_to_record_requests
from rbstats.read.paths import stem_of

_NOTHING_COUNTED = Tally(0)
_TELLING = 5  # So many different timings do not come again in the same order by chance.
_OF_REQUESTS = ("http-5xx", "possible-5xx", "transport-error", "failed-checks")


def screen(runs: Sequence[Run], *, max_error_rate: float = 0.0) -> list[Run]:
    """Mark the runs to reject. Tolerated failures lose their timings."""
    return _screen_checksums([_screen(run, max_error_rate) if run.kept else run for run in runs])


def screen_window(run: Run) -> Run:
    """A stretch of a log only describes, so its failures are counted, not held against it."""
    if not (statuses := _statuses(run)):
        return run
    of_the_whole = ("some-4xx", "errors-tolerated")
    notes = tuple(note for note in run.findings if note.code not in of_the_whole)
    run = run.with_fields(findings=notes).with_outcome(rejection=None)
    failed = _tally(run.with_outcome(tally=None), statuses).failed
    if failed == sum(statuses.values()):
        return _screen(run, 0.0)
    return _without_failures(run, failed) if failed else run


def answers_by_status(run: Run) -> Mapping[str, int]:
    """How many requests got each status, such as ``"302"`` or ``"3xx"``; empty if unknown."""
    if run.outcome.statuses or run.requests is None or run.requests.status is None:
        return run.outcome.statuses
    counts = np.bincount(run.requests.status)
    return {str(code): int(counts[code]) for code in np.flatnonzero(counts)}


def is_failure(status: str) -> bool:
    return status[0] in "056789"


def failed_requests(run: Run) -> int:
    """How many got a 5xx or no answer, warmup included."""
    return _tally(run, _statuses(run)).failed


def failed_share(run: Run) -> float:
    """Those as a share of its requests, whether they are listed, counted or given as a rate."""
    tally = _tally(run, _statuses(run))
    return tally.failed / max(tally.requests, tally.failed, 1) or run.outcome.failed_share or 0.0


def errors_checked(run: Run) -> bool:
    """Whether the run's format could have shown a failure."""
    has_statuses = run.requests is not None and run.requests.status is not None
    outcome = run.outcome
    return has_statuses or (outcome.tally, outcome.succeeded, outcome.failed_share) != (None,) * 3


def require_runs(batches: Sequence[Batch]) -> None:
    for batch in batches:
        if not batch.kept:
            raise UsageError(no_usable_run(batch))


def no_usable_run(batch: Batch) -> str:
    each = [f"run {run.id}, {why.code}: {why.clause}" for run, why in batch.rejections]
    more = f"; and {len(each) - 3} more" if len(each) > 3 else ""
    tolerable = any(why.code in _OF_REQUESTS for _, why in batch.rejections)
    tolerate = f", or tolerate some failed requests with {option('max_error_rate')}"
    return (
        f"{batch.origin}: no usable run, as all were rejected ({'; '.join(each[:3])}{more}). "
        f"Remove the cause and record again{tolerate if tolerable else ''}."
    )


def _screen(run: Run, max_error_rate: float) -> Run:
    statuses = _statuses(run)
    tally = _tally(run, statuses)
    tolerated = tally.failed <= max_error_rate * tally.requests * (1 + 1e-12)
    # A crash explains the requests that got no answer, but not a 5xx before it.
    if not tolerated and (tally.http_5xx or run.outcome.succeeded is not False):
        return run.with_outcome(rejection=_failed_requests(tally, statuses))
    if run.outcome.succeeded is False:
        said = run.outcome.failure
        why = Finding("failed/saying", said=said) if said else Finding("failed/silently")
        return run.with_outcome(rejection=why)
    if (share := run.outcome.failed_share or 0) > max_error_rate * (1 + 1e-12):
        return run.with_outcome(rejection=Finding("possible-5xx/share", share=share))
    if tally.failed:
        run = _without_failures(run, tally.failed)
    run = _screen_answers(run)
    if run.kept and not _has_measurements(run):
        return run.with_outcome(rejection=Finding("empty"))
    return run


def _has_measurements(run: Run) -> bool:
    if run.request_count is not None:
        return run.request_count > 0
    return bool(run.measured.recorded or run.measured.memory or run.measured.gc_stat)


def _statuses(run: Run) -> dict[int, int]:
    """How many of the listed requests, warmup included, got each status."""
    phases = (run.measured.warmup, run.requests)
    if not (listed := [each.status for each in phases if each and each.status is not None]):
        return {}
    codes, counts = np.unique(np.concatenate(listed), return_counts=True)
    return dict(zip(codes.tolist(), counts.tolist(), strict=True))


def _tally(run: Run, statuses: Mapping[int, int]) -> Tally:
    """All the run's requests, listed or only counted, by how they ended."""
    counts = run.outcome.tally or _NOTHING_COUNTED
    if not statuses:
        return counts
    return Tally(
        counts.requests + sum(statuses.values()),
        possible_5xx=counts.possible_5xx,
        transport=counts.transport + statuses.get(NO_ANSWER, 0),
        failed_checks=counts.failed_checks,
        http_5xx=counts.http_5xx + sum(n for code, n in statuses.items() if code >= 500),
    )


def _failed_requests(tally: Tally, statuses: Mapping[int, int]) -> Finding:
    errors = {code: count for code, count in statuses.items() if code >= 500}
    kinds = {
        "http-5xx/listed" if errors else "http-5xx/counted": tally.http_5xx,
        "possible-5xx/counted": tally.possible_5xx,
        "failed-checks": tally.failed_checks,
        "transport-error": tally.transport,
    }
    key, failed = next((key, count) for key, count in kinds.items() if count)
    return Finding(key, failed=failed, requests=max(tally.requests, failed), statuses=errors)


def _without_failures(run: Run, failed: int) -> Run:
    def answered(phase: Requests | None) -> Requests | None:
        if phase is None or phase.status is None:
            return phase
        phase = phase.by_start()  # Failures took time too: the starts keep it.
        assert phase.status is not None
        return phase.take((phase.status != NO_ANSWER) & (phase.status < 500))

    run = run.with_outcome(statuses=answers_by_status(run))
    requests, recorded = answered(run.requests), dict(run.measured.recorded)
    is_listed = requests is not None and requests.status is not None
    if is_listed and run.requests and requests and (span := run.requests.span()):
        recorded.setdefault("throughput", Measurement(len(requests) / span, REQUEST_RATE))
    key = "errors-tolerated/listed" if is_listed else "errors-tolerated/counted"
    return run.with_findings(Finding(key, run=run.id, failed=failed)).with_measured(
        requests=requests, warmup=answered(run.measured.warmup), recorded=recorded
    )


def _screen_answers(run: Run) -> Run:
    """Answers that came, but not from the code that was meant to be measured."""
    counts = {code: n for code, n in answers_by_status(run).items() if not is_failure(code)}
    if not counts:
        return run
    client, answers = sum(n for code, n in counts.items() if code[0] == "4"), sum(counts.values())
    # The experiment says what it expects, which may be a 404.
    if run.outcome.unexpected is not None:
        client = min(client, run.outcome.unexpected)
    for count, most, some in (
        (client, "mostly-4xx", "some-4xx"),
        (run.outcome.unexpected or 0, "unexpected-status", "some-unexpected"),
    ):
        if count > answers / 2:
            return run.with_outcome(rejection=Finding(most, count=count, answers=answers))
        if count and count >= (run.outcome.unexpected or 0):
            return run.with_findings(Finding(some, run=run.id, count=count, answers=answers))
    return run


def _screen_checksums(runs: list[Run]) -> list[Run]:
    """Reject a checksum that is not the commonest for its workload; with a tie, none is."""
    votes: dict[tuple[str, str], dict[str, list[Run]]] = {}
    for run in runs:
        if run.kept and run.outcome.checksum is not None:
            work = votes.setdefault((run.outcome.workload, run.labels.get("variant", "")), {})
            work.setdefault(run.outcome.checksum, []).append(run)
    rejected: dict[Run, Finding] = {}
    for holders in (each for each in votes.values() if len(each) > 1 and not _are_sides(each)):
        usual, second, *_ = sorted(holders, key=lambda checksum: -len(holders[checksum]))
        case = "tie" if len(holders[usual]) == len(holders[second]) else "odd"
        for checksum in holders.keys() - ({usual} if case == "odd" else set()):
            why = Finding(f"wrong-checksum/{case}", checksum=checksum, usual=usual)
            rejected |= dict.fromkeys(holders[checksum], why)
    return [run.with_outcome(rejection=rejected[run]) if run in rejected else run for run in runs]


def _are_sides(holders: Mapping[str, Sequence[Run]]) -> bool:
    """Whether a label goes with the checksum. No vote can say which of two sides is right."""
    groups = list(holders.values())

    def goes_with_it(label: str) -> bool:
        values = [{run.labels.get(label) for run in group} for group in groups]
        is_apart = sum(map(len, values)) == len(set().union(*values)) < sum(map(len, groups)) / 1.9
        return is_apart and groups[0][0].labels[label] not in holders

    return min(map(len, groups)) > 1 and any(map(goes_with_it, groups[0][0].labels))


def copies(runs: Sequence[Run], earlier: Sequence[Run] = ()) -> list[Run]:
    """The runs that repeat an earlier one: the same file, or its timings in another file."""
    first: dict[Hashable, int] = {}
    every, found = (*earlier, *runs), []
    for position, run in enumerate(every):
        originals = {first.setdefault(mark, position) for mark in _fingerprints(run)} - {position}
        if position >= len(earlier) and any(_is_copy(run, every[each]) for each in originals):
            found.append(run)
    return found or _same_series(runs, earlier)


def _fingerprints(run: Run) -> Iterator[Hashable]:
    if run.origin.identity:
        yield run.origin.identity
    if run.requests is not None and run.requests.fingerprint:
        yield run.requests.fingerprint


def _is_copy(run: Run, other: Run) -> bool:
    return run.origin.identity == other.origin.identity or run.origin.sha256 != other.origin.sha256


def _same_series(runs: Sequence[Run], earlier: Sequence[Run]) -> list[Run]:
    """One number cannot show that a run is a copy, but a series can. Counts and sizes do repeat."""
    pairs = list(zip(runs, earlier, strict=False))
    if all(a.origin.source != b.origin.source and a.metrics == b.metrics for a, b in pairs):
        timings = {
            tuple(each for each in run.metrics.values() if each.unit.split("/")[-1] == "s")
            for run, _ in pairs
        }
        if len(timings) >= _TELLING:
            return [run for run, _ in pairs]
    return []


def without_copies(runs: Sequence[Run], *, final: bool = False) -> tuple[list[Run], list[Finding]]:
    """Count each run once. Until the batch is ``final``, labels may yet part a run and its copy."""
    marks = [mark for run in runs for mark in _fingerprints(run)]
    if len(set(marks)) == len(marks):
        return list(runs), []
    groups: dict[Hashable, list[Run]] = {}
    for run in dict.fromkeys(runs):
        groups.setdefault(None if final else frozenset(run.labels.items()), []).append(run)
    if not (extra := {run for group in groups.values() for run in copies(group)}):
        return list(runs), []
    finding = Finding("duplicate-runs", count=len(extra), files=_files_of(extra))
    return [run for run in runs if run not in extra], [finding]


def with_companions_joined(runs: Sequence[Run]) -> tuple[list[Run], list[Finding]]:
    """Files that describe one run between them would count it two or three times.

    k6 and benchmark-ips can write one run in several ways, of which the fullest is kept. ab's
    text, ``-g`` and ``-e`` files share a folder and a name.
    """
    if len({run.origin.format for run in runs}) < 2:
        return list(runs), []
    from rbstats.read.formats.tools import ab, benchmark_ips, k6

    findings = []
    if again := {*k6.written_again(runs), *benchmark_ips.printed_again(runs)}:
        findings.append(Finding("files-joined/repeated", count=len(again), files=_files_of(again)))
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in (run for run in runs if run not in again):
        source = run.origin.source
        groups.setdefault((os.path.dirname(source), stem_of(source)), []).append(run)
    joined = {key: [whole] for key, group in groups.items() if (whole := ab.as_one_run(group))}
    if joined:
        findings.append(Finding("files-joined/ab", count=len(joined)))
    return [run for group in (groups | joined).values() for run in group], findings


def _files_of(runs: Iterable[Run]) -> list[str]:
    """A run that is still being recorded has no file."""
    return sorted({os.path.basename(run.origin.source) or f"run {run.id}" for run in runs})


def select(batches: Sequence[Batch], where: Mapping[str, object]) -> list[Batch]:
    """Keep the runs that have the wanted value of every label."""
    if not isinstance(where, Mapping):
        raise UsageError(f"where= takes a mapping, as in {option('where', {'run': 1})}.")
    for wanted_label, wanted in where.items():
        label = find_label(all_runs(batches), wanted_label)
        choices = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        shown = {value for batch in batches for value in batch.values_of(label)}
        values = [as_shown(as_label(value), shown) for value in choices]
        chosen = [b.with_runs(list(filter_runs(b.members, label, values))) for b in batches]
        for before, after in zip(batches, chosen, strict=True):
            if not after.members:
                present = {key[0] or NO_VALUE for key in group_runs(before.members, [label])}
                raise UsageError(
                    f"{before.origin}: no run has {label}={','.join(values)}. "
                    f"Choose from {listing(sorted(present, key=natural_key), 12)}."
                )
        batches = chosen
    return list(batches)


def is_in_time_order(run: Run) -> bool:
    return run.requests is not None and run.requests.order != "none"


def why_not_in_time_order(run: Run) -> str:
    """A sentence and its remedy, for a run that fails :func:`is_in_time_order`."""
    holds = "only a summary of each run"
    if run.requests is not None:
        holds = "requests sorted by their timing"
    elif run.measured.histogram is not None:
        holds = "only a histogram"
    return (
        f"{os.path.basename(run.origin.source)} holds {holds}, and so no time order. "
        f"{how_to_record_requests(run.origin.format)}"
    )


def trim(batch: Batch, count: Any) -> Batch:
    """Move the first ``count`` measured requests of each kept run to its warmup."""
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 0:
        raise UsageError(
            f"{option('warmup')} is {excerpt(count)}. Give a number of requests, 0 or more; "
            "the analyses also take 'auto'."
        )
    if not count:
        return batch
    return batch.with_runs([trim_run(r, int(count)) if r.kept else r for r in batch.members])


def trim_run(run: Run, count: int) -> Run:
    if run.requests is None or not is_in_time_order(run):
        raise UsageError(
            f"{option('warmup')} cannot find the first requests: {why_not_in_time_order(run)}"
        )
    if count >= len(run.requests):
        raise UsageError(
            f"{run.origin.source}: run {run.id} has "
            f"{len(run.requests):,} requests, so {option('warmup', count)} "
            "would leave none. Discard fewer, or record longer runs."
        )
    requests = run.requests.by_start()
    discarded = requests.take(slice(count))
    # A tool's own figures for the whole run no longer describe what is left.
    return run.with_measured(
        requests=requests.take(slice(count, None)),
        warmup=Requests.joined(run.measured.warmup, discarded)
        if run.measured.warmup
        else discarded,
        recorded={k: v for k, v in run.measured.recorded.items() if not describes_requests(k)},
    )
