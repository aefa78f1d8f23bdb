"""``parts``: where the time went, by endpoint and by what a request spends it on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from matplotlib.axes import Axes

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.breakdown import MEAN, OTHER, NamedChange
from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import CompareResult, Comparison
from rbstats.analysis.inputs import Input
from rbstats.analysis.options import ALPHA, MARGIN
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.units import SECONDS
from rbstats.phrases import listing
from rbstats.show.figures.axis import mark_row, name_rows
from rbstats.show.figures.chart import Chart
from rbstats.show.figures.drawing import Layout, draw
from rbstats.show.figures.inputs import result_to_draw
from rbstats.show.figures.options import Options
from rbstats.show.figures.style import SMALL
from rbstats.show.figures.text import wrapped
from rbstats.show.figures.wording import as_alt, change_and_verdict, not_comparable
from rbstats.show.words import verdicts

_MOST_COMPARISONS = 4
_MOST_ENDPOINTS = 8
_NEGLIGIBLE = 0.02  # Of the longest bar.
_PARTS = {"db": "database", "view": "views", "gc": "GC", OTHER: "other code"}
_PLACES = _PARTS | {"db": "the database"}


@dataclass(frozen=True, eq=False)
class _Row:
    """``adds`` is in seconds. A count, or a time that overlaps the others, has none."""

    name: str
    adds: float | None
    change: Change | None = None

    @property
    def sure(self) -> bool:
        return self.change is not None and self.change.verdict in DECIDED

    @property
    def sides(self) -> str:
        """``12.0 to 48.0 ms``, for a row that has no bar."""
        assert self.change is not None
        medians = self.change.baseline_median, self.change.candidate_median
        if self.change.unit != SECONDS:
            return " to ".join(map(numbers.plain, medians))
        return " to ".join(numbers.quantity(x, SECONDS, like=max(medians)) for x in medians)


@dataclass(frozen=True)
class _Section:
    heading: str
    candidate: str
    rows: Sequence[_Row]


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
    shown = _worth_showing(every)
    if not shown:
        raise UsageError(
            "these runs do not say where a request's time went. Record several endpoints, or parts "
            "such as db and view: Rails' log has them, and so has a recording with `probe = true`."
        )
    sections = [s for each in shown for s in _sections(each, named=len(every) > 1)]
    rows = [row for section in sections for row in section.rows]
    largest = max(abs(row.adds or 0) for row in rows)
    size, unit = numbers.scale_for(largest, SECONDS)
    decimals = max(0, 2 - math.floor(math.log10(largest / size))) if largest else 0

    def spell(seconds: float) -> str:
        return f"{round(seconds / size, decimals) + 0.0:+,.{decimals}f} {unit}"

    # Each section's heading takes a row of its own.
    names = [name for section in sections for name in ("", *(row.name for row in section.rows))]

    def paint(ax: Axes, _: str) -> None:
        top = 0
        for section in sections:
            _paint_section(ax, chart, section, top, size, spell)
            top += len(section.rows) + 1
        ax.use_sticky_edges = False

    def ticks(ax: Axes, _: str) -> None:
        ax.locator_params(axis="x", nbins=5)
        ax.spines["left"].set_visible(False)
        name_rows(ax, names, chart.panel_width * 0.3, lines=1)

    key = "Each group of bars adds up to the whole change."
    key += " Pale bars are not confirmed." * any(row.adds and not row.sure for row in rows)
    key += " In brackets is each row's own change."
    if len(shown) < len(every):
        key += f" It shows the {len(shown)} of {len(every)} comparisons that moved most."
    layout = Layout(
        title=_title(shown[0]),
        xlabel=f"time added to the average request ({unit})",
        key=key,
        alt=as_alt([_in_words(section) for section in sections]),
        height=0.8 + 0.27 * len(names),
    )
    return draw(chart, ax, layout, paint, ticks)


def _worth_showing(every: Sequence[Comparison]) -> list[Comparison]:
    """Of the first few by rank, those in which something moved; if none did, the very first."""
    shares = {
        each: [*_endpoints(each), *each.parts]
        for each in sorted(every, key=Comparison.rank)[:_MOST_COMPARISONS]
    }
    known = [each for each in shares if shares[each]]
    moved = [each for each in known if each.stands_out or any(map(_is_sure, shares[each]))]
    return moved or known[:1]


def _endpoints(comparison: Comparison) -> Sequence[NamedChange]:
    """A lone endpoint would only repeat the whole."""
    return every if len(every := comparison.endpoints) > 1 else []


def _whole(comparison: Comparison) -> _Row:
    mean = comparison.breakdown.mean
    assert mean is not None
    judged = (each for each in comparison.changes if each.metric == MEAN.name)
    return _Row("average request", mean.difference, next(judged, None))


def _sections(comparison: Comparison, *, named: bool) -> Iterator[_Section]:
    name, whole = comparison.candidate, _whole(comparison)
    yield _Section(comparison.sides.title if named else "In all", name, [whole])
    if endpoints := _endpoints(comparison):
        yield _Section("By endpoint", name, _endpoint_rows(endpoints, whole.adds or 0))
    rows = [_Row(_PARTS.get(x.name, x.name), x.contribution, x) for x in comparison.parts]
    if timed := [row for row in rows if row.adds is not None]:
        yield _Section("By part", name, timed)
    if counts := [row for row in rows if row.adds is None]:
        yield _Section("Also, for each request", name, counts)


def _endpoint_rows(shares: Sequence[NamedChange], total: float) -> list[_Row]:
    rows = [_Row(each.name, each.contribution, each) for each in shares]
    left_over = total - sum(row.adds or 0 for row in rows)
    longest = max(abs(row.adds or 0) for row in rows)
    # A rare endpoint adds little, but is worth its row if it surely changed.
    large = (row for row in rows if row.sure or abs(row.adds or 0) >= _NEGLIGIBLE * longest)
    named = sorted(large, key=lambda row: not row.sure)[:_MOST_ENDPOINTS]
    if len(rest := [row.adds or 0 for row in rows if row not in named]) > 1:
        rows = [*(row for row in rows if row in named), _Row(f"{len(rest)} others", sum(rest))]
    if abs(left_over) > 1e-6 * longest:
        rows.append(_Row("another mix of requests", left_over))
    return rows


def _paint_section(
    ax: Axes, chart: Chart, section: _Section, top: int, size: float, spell: Callable[[float], str]
) -> None:
    theme, color = chart.theme, chart.pens[section.candidate].color
    plain: dict[str, Any] = {"xycoords": ("axes fraction", "data"), "va": "center", "size": SMALL}
    ax.axhspan(top - 0.6, top + 0.5, color=theme.paper, lw=0, zorder=2)
    heading = wrapped(section.heading, chart.panel_width * 0.6, SMALL, bold=True, lines=1)
    ax.annotate(heading, (0.01, top + 0.1), weight="bold", **plain)
    for y, row in enumerate(section.rows, top + 1):
        words = change_and_verdict(row.change, only_sure=True) if row.change else ""
        if row.adds is None:
            ax.axhspan(y - 0.5, y + 0.5, color=theme.paper, lw=0, zorder=2)
            ax.annotate(row.sides, (0.01, y), **plain)
        else:
            ax.barh(y, row.adds / size, 0.66, color=color, alpha=1 if row.sure else 0.35, lw=0)
            added = spell(row.adds)
            if row.change and not row.sure and row.adds * row.change.share < 0:
                words = ""  # Two estimates of next to nothing can differ in sign.
            words = f"{added}  ({words.replace('  ', ', ')})" if words else added
            ax.vlines(0, y - 0.5, y + 0.5, color=theme.ink, lw=1)
        mark_row(ax, y, words, bold=row.sure)


def _title(comparison: Comparison) -> str:
    if comparison.unlike:
        return not_comparable(comparison)
    sides, whole, endpoints = comparison.sides, _whole(comparison), _endpoints(comparison)
    total, name = whole.adds or 0.0, sides.candidate.name
    request = f"the average request{f' for {sides.group}' if sides.group else ''}"
    if not whole.sure and (most := next(filter(_is_sure, endpoints), None)):
        share, adds = most.share, _adds(most.contribution or 0)
        size = f"{numbers.percent(abs(share))} {'more' if share > 0 else 'less'} time"
        return f"In {name}, {most.name} takes {size}, which {adds} {request}"
    if not whole.sure and whole.change and whole.change.looks_changed:
        return f"Here {name} {_adds(total)} {request}, but {verdicts.cannot_confirm(sides)}"
    if not whole.sure:
        return f"No sure change in {request}: {numbers.signed_quantity(total, SECONDS)} in {name}"
    places = [
        names.get(each.name, each.name)
        for shares, names in ((endpoints, {}), (comparison.parts, _PLACES))
        for each in filter(_is_sure, shares)
        if (each.contribution or 0) * total > total**2 / 2
    ]
    return f"{name} {_adds(total)} {request}{f', mostly in {listing(places)}' * bool(places)}"


def _is_sure(share: NamedChange) -> bool:
    return share.verdict in DECIDED


def _adds(seconds: float) -> str:
    size = numbers.quantity(abs(seconds), SECONDS)
    return f"adds {size} to" if seconds >= 0 else f"takes {size} off"


def _in_words(section: _Section) -> str:
    def spell(row: _Row) -> str:
        if row.adds is None:
            return f"{row.name} went from {row.sides}"
        return f"{row.name} {numbers.signed_quantity(row.adds, SECONDS)}"

    return f"{section.heading}: {listing(map(spell, section.rows), 5)}"
