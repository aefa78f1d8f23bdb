"""The words of ``summary``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rbstats.analysis.inputs import PERCENTILES
from rbstats.analysis.metrics import Profile, request_profile
from rbstats.analysis.summary import SummaryBatch, SummaryResult
from rbstats.model import numbers
from rbstats.phrases import listing
from rbstats.show.document import Block, Table, profile_table, request_title, run_counts


def headline(result: SummaryResult) -> str:
    names = listing(batch.name for batch in result.inputs)
    return f"{names}: {run_counts(result.inputs, named=False)}"


def blocks(result: SummaryResult) -> list[Block]:
    found: list[Block] = [*_readings(result.batches)]
    if not (batches := [batch for batch in result.inputs if batch.kept]):
        return [*found, "Every run was rejected, so there is nothing to summarise."]
    profiles = [request_profile(batch, result.levels) for batch in batches]
    if result.levels != PERCENTILES or not all(profile.is_tiny for profile in profiles):
        found += profile_table(request_title(batches, profiles), profiles)
    totals = [
        Profile.of(batch.name, timings, result.levels)
        for batch in batches
        if (timings := batch.thread_totals()) is not None
    ]
    if any((each.size or 0) > 1 for each in totals):
        found += profile_table("Percentiles of the load threads' total times", totals)
    for entry in result.batches:
        found += [*_gc_sentence(entry), *([_table(entry)] if entry.metrics else [])]
    return found


def _readings(batches: Sequence[SummaryBatch]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for batch in batches:
        if batch.read_as:
            names.setdefault(batch.read_as, []).append(batch.name)
    yield from (f"Read {listing(own, 3)} as: {how}." for how, own in names.items())


def _gc_sentence(batch: SummaryBatch) -> Iterator[str]:
    if batch.gc_share is not None:
        tail = batch.gc_tail_share
        slowest = "" if tail is None else f", and {numbers.percent(tail)} in the slowest 1% of them"
        share = numbers.percent(batch.gc_share)
        yield f"In {batch.name}, garbage collection takes {share} of the requests' time{slowest}."


def _table(batch: SummaryBatch) -> Table:
    rows = []
    for name, spread in batch.metrics.items():
        like = numbers.typical([spread.min, spread.median, spread.max], spread.unit)
        values = (spread.median, spread.mean, spread.sd, spread.min, spread.max)
        cells = (numbers.quantity(value, spread.unit, like=like) for value in values)
        noise = numbers.MISSING if spread.noise is None else numbers.percent(spread.noise)
        rows.append([name, *cells, noise])
    if batch.kept == 1:
        return Table(("", ""), [row[:2] for row in rows], f"{batch.name}, its one run")
    header = ("", "median", "mean", "SD", "min", "max", "noise")
    return Table(header, rows, f"{batch.name}, from run to run (noise is SD / mean)")
