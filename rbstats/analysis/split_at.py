"""Parting a log's requests at a moment, such as that of a deploy."""

from __future__ import annotations

from datetime import UTC, datetime
from numbers import Real

from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.labels import piece_of
from rbstats.phrases import excerpt, option
from rbstats.read import dates
from rbstats.read.screening import no_usable_run


def before_and_after(when: object, everything: Batch) -> list[Batch]:
    """The requests that began before a moment, and the rest."""
    clocks = {}
    for run in everything.members:
        if (clock := run.request_clock()) is not None and len(clock):
            clocks[run] = clock
        elif run.requests is not None or run.kept:
            raise UsageError(
                f"{run.origin.source} does not say when each request was made, which "
                f"{option('split_at')} needs. Use a log or a table that has timestamps."
            )
    if not clocks:
        raise UsageError(no_usable_run(everything.named("the input")))
    first, last = min(c.min() for c in clocks.values()), max(c.max() for c in clocks.values())
    moment = _moment(when, first)
    if not first < moment <= last:
        begins, ends, asked = (f"{_utc(t):%Y-%m-%d %H:%M:%S}" for t in (first, last, moment))
        raise UsageError(
            f"{option('split_at')} is {asked} UTC, but the requests run from {begins} to {ends} "
            "UTC. Give a time between those, with its zone if it is not UTC."
        )
    sides = []
    for name, is_before in (("before", True), ("after", False)):
        masks = ((run, (clock < moment) == is_before) for run, clock in clocks.items())
        pieces = [piece_of(run, mask, name, window=True) for run, mask in masks if mask.any()]
        sides.append(Batch(name, tuple(pieces), everything.findings))
    return sides


def _utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), 2**35), UTC)


def _moment(when: object, first: float) -> float:
    """Unix time. A time without a zone is UTC, and one without a date is the log's first such."""
    text = str(when)
    if dates.is_ambiguous(text):
        raise UsageError(f"{option('split_at', text)} is ambiguous. Write the date as 2026-01-31.")
    moment = float(text) if isinstance(when, Real) else dates.moment(text, day=first)
    if moment is None:
        raise UsageError(
            f"{option('split_at')} is {excerpt(when)}, which is not a time. Write it as "
            "2026-01-31T21:09:56Z, with an offset such as +01:00, or as 21:09:56."
        )
    return moment + dates.DAY * (moment < first and bool(dates.TIME_OF_DAY.match(text)))
