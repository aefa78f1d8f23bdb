"""Which runs are rejected, and why. A slow run is never rejected for being slow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbstats.errors import counted, listing
from rbstats.model.notes import Note
from rbstats.model.requests import NO_ANSWER, Requests
from rbstats.model.run import Reading, Rejection, Run, Tally
from rbstats.model.units import REQUEST_RATE


@dataclass(frozen=True)
class _Outcomes:
    """A run's requests, warmup included, by how they ended."""

    total: int
    statuses: Counter[int]
    tally: Tally

    @property
    def http_5xx(self) -> int:
        return self.tally.http_5xx + sum(n for code, n in self.statuses.items() if code >= 500)

    @property
    def transport(self) -> int:
        return self.tally.transport + self.statuses[NO_ANSWER]

    @property
    def failed(self) -> int:
        return self.http_5xx + self.tally.possible_5xx + self.transport


def screen(runs: Sequence[Run], *, max_error_rate: float = 0.0) -> list[Run]:
    """Mark the runs to reject. Tolerated failures lose their timings."""
    return _screen_checksums([_screen(run, max_error_rate) if run.kept else run for run in runs])


def errors_checked(run: Run) -> bool:
    """Whether the run's format could have shown a failure."""
    has_statuses = run.requests is not None and run.requests.status is not None
    return has_statuses or run.tally is not None or run.succeeded is not None


def _screen(run: Run, max_error_rate: float) -> Run:
    outcomes = _outcomes(run)
    tolerated = outcomes.failed <= max_error_rate * outcomes.total * (1 + 1e-12)
    # A crash explains the requests that got no answer, but not a 5xx before it.
    if not tolerated and (outcomes.http_5xx or run.succeeded is not False):
        return replace(run, rejection=_failed_requests(outcomes))
    if run.succeeded is False:
        return replace(run, rejection=Rejection("failed", run.failure or "the run failed"))
    if outcomes.failed:
        run = _without_failures(run, outcomes)
    run = _screen_answers(run)
    if run.kept and not _has_measurements(run):
        return replace(run, rejection=Rejection("empty", "it has no timings"))
    return run


def _has_measurements(run: Run) -> bool:
    if run.request_count is not None:
        return run.request_count > 0
    return bool(run.recorded or run.memory or run.gc_stat)


def _outcomes(run: Run) -> _Outcomes:
    tally = run.tally or Tally(0)
    statuses: Counter[int] = Counter()
    total = tally.requests
    for phase in (run.warmup, run.requests):
        if phase is not None and phase.status is not None:
            codes, counts = np.unique(phase.status, return_counts=True)
            statuses.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
            total += len(phase)
    return _Outcomes(total, statuses, tally)


def _failed_requests(outcomes: _Outcomes) -> Rejection:
    def of_all(count: int) -> str:
        if count > outcomes.total:
            return counted(count, "request")
        return f"{count:,} of {counted(outcomes.total, 'request')}"

    if outcomes.http_5xx:
        codes = [f"{n:,} x {code}" for code, n in sorted(outcomes.statuses.items()) if code >= 500]
        which = f" ({listing(codes)})" if codes else ""
        return Rejection("http-5xx", f"{of_all(outcomes.http_5xx)} got a 5xx{which}")
    if count := outcomes.tally.possible_5xx:
        detail = f"{of_all(count)} did not succeed, and the tool does not say which were 5xx"
        return Rejection("possible-5xx", detail)
    return Rejection("transport-error", f"{of_all(outcomes.transport)} got no answer in time")


def _without_failures(run: Run, outcomes: _Outcomes) -> Run:
    def answered(phase: Requests | None) -> Requests | None:
        if phase is None or phase.status is None:
            return phase
        phase = phase.by_start()  # Failures took time too: the starts keep it.
        assert phase.status is not None
        return phase.take((phase.status != NO_ANSWER) & (phase.status < 500))

    requests, recorded = answered(run.requests), dict(run.recorded)
    is_listed = requests is not None and requests.status is not None
    if is_listed and run.requests and requests and (span := run.requests.span()):
        recorded.setdefault("throughput", Reading(len(requests) / span, REQUEST_RATE))
    effect = "left out of its timings" if is_listed else "still inside the tool's figures"
    finding = f"Run {run.id} kept: {counted(outcomes.failed, 'failed request')}, {effect}."
    notes = (*run.notes, Note("errors-tolerated", finding))
    return replace(
        run, requests=requests, warmup=answered(run.warmup), recorded=recorded, notes=notes
    )


def _screen_answers(run: Run) -> Run:
    """Answers that came, but not from the code that was meant to be measured."""
    if run.requests is None or run.requests.status is None:
        return run
    status, answers = run.requests.status, len(run.requests)
    client = int(((status >= 400) & (status < 500)).sum())
    if run.unexpected is not None:  # The experiment says what it expects, which may be a 404.
        client = min(client, run.unexpected)
    for count, reason, code, what in (
        (client, "mostly-4xx", "some-4xx", "4xx"),
        (run.unexpected or 0, "unexpected-status", "some-unexpected", "not the expected status"),
    ):
        facts = f"{count:,} of {counted(answers, 'answer')} were {what}"
        if count > answers / 2:
            return replace(run, rejection=Rejection(reason, facts))
        if count and count >= (run.unexpected or 0):
            note = Note(code, f"In run {run.id}, {facts}.", "Their timings count; check the URLs.")
            return replace(run, notes=(*run.notes, note))
    return run


def _screen_checksums(runs: list[Run]) -> list[Run]:
    """Reject a checksum that is not the commonest for its workload; with a tie, none is."""
    votes: dict[str, Counter[str]] = {}
    for run in runs:
        if run.kept and run.checksum is not None:
            votes.setdefault(run.workload, Counter())[run.checksum] += 1

    def screened(run: Run) -> Run:
        if not run.kept or run.checksum is None or len(votes[run.workload]) == 1:
            return run
        (usual, most), (_, next_most) = votes[run.workload].most_common(2)
        if most > next_most and run.checksum == usual:
            return run
        others = f"most runs have {usual}" if most > next_most else "no checksum is the commonest"
        detail = f"its checksum is {run.checksum}, and {others}"
        return replace(run, rejection=Rejection("wrong-checksum", detail))

    return [screened(run) for run in runs]
