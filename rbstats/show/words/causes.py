"""The methods and queries behind a change, in words."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.analysis.compare.result import Comparison
from rbstats.model import numbers
from rbstats.model.causes import Cause, QueryChange
from rbstats.model.units import SECONDS
from rbstats.show.document import Block, Code, Table

LITTLE = 0.25  # If the causes explain less of a change than this, none is named as its cause.

_SHOWN = 3
_COUNTS = ("calls", "allocations", "queries")
_ELSEWHERE = "Look for a change in Ruby, its garbage collector, a C library or a setting."


def place(cause: Cause) -> str:
    return f"{cause.file}:{cause.line}"


def title(cause: Cause) -> str:
    """``Issue#css_classes (app/models/issue.rb:1412)``. A template has no other name."""
    return place(cause) if cause.name == cause.file else f"{cause.name} ({place(cause)})"


def is_named(comparison: Comparison) -> bool:
    """Whether tracing found a cause that explains enough of the change to be called one."""
    share = comparison.explained
    return bool(comparison.causes) and (share is None or share >= LITTLE)


def sentences(comparison: Comparison) -> Iterator[str]:
    if comparison.traced is None:
        return
    causes, share = comparison.causes, comparison.explained
    if not causes:
        yield "Tracing found no method of the app that changed."
        yield from [_ELSEWHERE] * (comparison.verdict in ("better", "worse"))
        return
    if share is not None and share < LITTLE:
        yield f"The app's own methods explain only {numbers.percent(share)} of it. {_ELSEWHERE}"
        return
    first = causes[0]
    changed = f"changed in {comparison.candidate}" if first.changed else "itself unchanged"
    where = f"{place(first)} ({changed})"
    if first.name != first.file:
        where = f"{first.name} ({place(first)}, {changed})"
    opening = "The main cause is" if first.seconds > 0 else "The main saving is in"
    each = "the average request" if comparison.sides.runs[0].requests else "a run"
    time, way = numbers.quantity(abs(first.seconds), SECONDS), first.seconds > 0
    yield f"{opening} {where}: {time} {'more' if way else 'less'} in {each}."
    if share is not None:
        they = "It explains" if len(causes) == 1 else f"With {len(causes) - 1} more, it explains"
        yield f"{they} about {'all' if share > 0.8 else f'{round(share, 1):.0%}'} of the change."


def queries(comparison: Comparison) -> list[Block]:
    lines = [line for each in comparison.queries[:_SHOWN] for line in _query_lines(each)]
    return [Code(lines)] if lines else []


def _query_lines(query: QueryChange) -> tuple[str, str]:
    count, way = abs(query.times), "more" if query.times > 0 else "fewer"
    times = f"{numbers.plain(count)} {way} {'time' if count == 1 else 'times'} on {query.endpoint}"
    return query.sql, f"  {query.file}:{query.line}, {times}" if query.file else f"  {times}"


def details(comparison: Comparison) -> list[Block]:
    """Every cause, and the queries that the answer left out."""
    like = max((abs(each.seconds) for each in comparison.causes), default=0.0)

    counts = [x for x in _COUNTS if any(getattr(each, x) for each in comparison.causes)]

    def row(cause: Cause) -> list[str]:
        ends = cause.seconds, cause.low, cause.high
        seconds, low, high = (numbers.signed_quantity(x, SECONDS, like=like) for x in ends)
        moved = (getattr(cause, name) for name in counts)
        cells = (f"{x:+,.3g}" if abs(x) < 100 else f"{x:+,.0f}" for x in moved)
        return [title(cause), seconds, f"{low.split()[0]} to {high.split()[0]}", *cells]

    header, rows = ("cause", "time", "95% interval", *counts), [*map(row, comparison.causes)]
    tables: list[Block] = [Table(header, rows, "Causes, in traced runs")] if rows else []
    rest = [line for each in comparison.queries[_SHOWN:] for line in _query_lines(each)]
    return [*tables, Code(rest)] if rest else tables
