"""``parts``: where the time went, by endpoint and by what a request spends it on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, Unpack

from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.breakdown import MEAN, OTHER, NamedChange
from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import ALPHA, MARGIN, Input
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.units import SECONDS
from rbstats.phrases import listing
from rbstats.show.figures import wording
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import (
    result_to_draw,
)
from rbstats.show.figures.options import Options
from rbstats.show.figures.rows import (
    Bar,
    Section,
    paint_sections,
    sections_height,
)
from rbstats.show.words import verdicts

_MOST_COMPARISONS = 4
_MOST_ENDPOINTS = 8
_NEGLIGIBLE = 0.02  # Of the longest bar.
_PARTS = {"db": "database", "view": "views", "gc": "GC", OTHER: "other code"}
_PLACES = _PARTS | {"db": "the database"}


class _Row(NamedTuple):
    """``adds`` is in seconds. A count, or a time that overlaps the others, has none."""

    name: str
    adds: float | None
    change: Change | None = None


def parts(
    *inputs: Input | CompareResult,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    margin: float = MARGIN,
    per: str | None = None,
    ax: Axes | None = None,
    **options: Unpack[Options],
) -> Axes:
    """Draw where the time went: what each endpoint and each part adds to the average request.

    The bars are the ``contribution`` of a comparison's ``endpoints`` and ``parts``. The runs need
    an endpoint for each request, or parts such as ``db`` and ``view``.

    Args:
        inputs: A result of :func:`rbstats.compare`, or what that takes.
        metric, baseline, paired_by, alpha, margin, per: Without a result, as for that function.
            Of many comparisons, it draws up to four that moved most.
        ax: An ``Axes`` to draw on, in place of a new figure.
        options: ``title``, ``theme`` and the others that ``help(rbstats.plot)`` lists.

    Returns:
        The ``Axes``. Pass it to :func:`rbstats.plot.save`.

    Example:
        >>> import pandas as pd
        >>> def log(posts):
        ...     return pd.DataFrame({"endpoint": ["/", "/posts"], "latency_ms": [10, posts]})
        >>> ax = rbstats.plot.parts({"main": log(20), "pr": log(50)})
        >>> [round(float(bar.get_width()), 1) for (bar,) in ax.containers]  # In all, /posts and /.
        [15.0, 15.0, 0.0]
    """
    own = {"metric": metric, "baseline": baseline, "paired_by": paired_by, "per": per}
    chart, result = result_to_draw(
        parts, compare, CompareResult, inputs, options, {**own, "alpha": alpha, "margin": margin}
    )
    every = result.comparisons
    first = sorted(every, key=Comparison.rank)[:_MOST_COMPARISONS]
    known = {each: shares for each in first if (shares := [*_endpoints(each), *each.parts])}
    if not known:
        raise UsageError(
            "these runs do not say where a request's time went. Record several endpoints, or parts "
            "such as db and view: Rails' log has them, and so has a recording with `probe = true`."
        )
    shown = [x for x in known if x.stands_out or any(map(_is_sure, known[x]))] or list(known)[:1]
    groups = [(x.candidate, *group) for x in shown for group in _groups(x, named=len(every) > 1)]
    largest = max(abs(row.adds or 0) for *_, rows in groups for row in rows)
    sections = [
        Section(heading, chart.pens[name].color, [_bar(row, largest) for row in rows])
        for name, heading, rows in groups
    ]
    key = "Each group of bars adds up to the whole change."
    key += " Pale bars are not confirmed." * any(
        b.length and not b.sure for s in sections for b in s.bars
    )
    key += " In brackets is each row's own change."
    if len(shown) < len(every):
        key += f" It shows the {len(shown)} of {len(every)} comparisons that moved most."
    layout = Layout(
        title=_title(shown[0]),
        xlabel=f"time added to the average request ({numbers.scale_for(largest, SECONDS)[1]})",
        key=key,
        alt=wording.as_alt(
            f"{heading}: {listing(map(_in_words, rows), 5)}" for _, heading, rows in groups
        ),
        height=sections_height(chart, sections),
        most_ticks=5,
    )
    return draw(chart, ax, layout, lambda ax, _: paint_sections(ax, chart, sections, 0.3))


def _is_sure(change: Change | None) -> bool:
    return change is not None and change.verdict in DECIDED


def _endpoints(comparison: Comparison) -> Sequence[NamedChange]:
    """A lone endpoint would only repeat the whole."""
    return every if len(every := comparison.endpoints) > 1 else []


def _whole(comparison: Comparison) -> _Row:
    mean = comparison.breakdown.mean
    assert mean is not None
    judged = (each for each in comparison.changes if each.metric == MEAN.name)
    return _Row("average request", mean.difference, next(judged, None))


def _groups(comparison: Comparison, *, named: bool) -> list[tuple[str, list[_Row]]]:
    whole = _whole(comparison)
    rows = [_Row(_PARTS.get(x.name, x.name), x.contribution, x) for x in comparison.parts]
    groups = {
        comparison.sides.title if named else "In all": [whole],
        "By endpoint": _endpoint_rows(x, whole.adds or 0) if (x := _endpoints(comparison)) else [],
        "By part": [row for row in rows if row.adds is not None],
        "Also, for each request": [row for row in rows if row.adds is None],
    }
    return [(heading, rows) for heading, rows in groups.items() if rows]


def _endpoint_rows(shares: Sequence[NamedChange], total: float) -> list[_Row]:
    adds = {each.name: each.contribution or 0 for each in shares}
    left_over, longest = total - sum(adds.values()), max(map(abs, adds.values()))
    # A rare endpoint adds little, but is worth its row if it surely changed.
    large = (x for x in shares if _is_sure(x) or abs(adds[x.name]) >= _NEGLIGIBLE * longest)
    named = {x.name for x in sorted(large, key=lambda x: not _is_sure(x))[:_MOST_ENDPOINTS]}
    rows = [_Row(each.name, each.contribution, each) for each in shares]
    if len(rest := [adds[name] for name in adds if name not in named]) > 1:
        rows = [*(row for row in rows if row.name in named), _Row(f"{len(rest)} others", sum(rest))]
    if abs(left_over) > 1e-6 * longest:
        rows.append(_Row("another mix of requests", left_over))
    return rows


def _bar(row: _Row, largest: float) -> Bar:
    """In the unit, and to the decimals, that suit the ``largest``."""
    name, adds, change = row
    sure, (size, unit) = _is_sure(change), numbers.scale_for(largest, SECONDS)
    words = wording.change_and_verdict(change, only_sure=True) if change else ""
    if adds is None:
        return Bar(name, None, words, sure, instead=_both_sides(change))
    if change and not sure and adds * change.share < 0:
        words = ""  # Two estimates of next to nothing can differ in sign.
    decimals = max(0, 2 - math.floor(math.log10(largest / size))) if largest else 0
    added = f"{round(adds / size, decimals) + 0.0:+,.{decimals}f} {unit}"
    return Bar(name, adds / size, added + f"  ({words.replace('  ', ', ')})" * bool(words), sure)


def _both_sides(change: Change | None) -> str:
    """``12.0 ms to 48.0 ms``, for a row that has no bar."""
    assert change is not None
    medians = change.baseline_median, change.candidate_median
    if change.unit != SECONDS:
        return " to ".join(map(numbers.plain, medians))
    return " to ".join(numbers.quantity(x, SECONDS, like=max(medians)) for x in medians)


def _in_words(row: _Row) -> str:
    if row.adds is None:
        return f"{row.name} went from {_both_sides(row.change)}"
    return f"{row.name} {numbers.signed_quantity(row.adds, SECONDS)}"


def _title(comparison: Comparison) -> str:
    if comparison.unlike:
        return wording.not_comparable(comparison)
    sides, whole, endpoints = comparison.sides, _whole(comparison), _endpoints(comparison)
    total, name = whole.adds or 0.0, sides.candidate.name
    request = f"the average request{f' for {sides.group}' if sides.group else ''}"
    if not _is_sure(whole.change) and (most := next(filter(_is_sure, endpoints), None)):
        share, adds = most.share, _adds(most.contribution or 0)
        size = f"{numbers.percent(abs(share))} {'more' if share > 0 else 'less'} time"
        return f"In {name}, {most.name} takes {size}, which {adds} {request}"
    if not _is_sure(whole.change) and whole.change and whole.change.looks_changed:
        return f"Here {name} {_adds(total)} {request}, but {verdicts.cannot_confirm(sides)}"
    if not _is_sure(whole.change):
        return f"No sure change in {request}: {numbers.signed_quantity(total, SECONDS)} in {name}"
    places = [
        names.get(each.name, each.name)
        for shares, names in ((endpoints, {}), (comparison.parts, _PLACES))
        for each in filter(_is_sure, shares)
        if (each.contribution or 0) * total > total**2 / 2
    ]
    return f"{name} {_adds(total)} {request}{f', mostly in {listing(places)}' * bool(places)}"


def _adds(seconds: float) -> str:
    size = numbers.quantity(abs(seconds), SECONDS)
    return f"adds {size} to" if seconds >= 0 else f"takes {size} off"
