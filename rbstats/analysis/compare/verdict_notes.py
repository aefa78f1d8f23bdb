"""Notes on the limits of a verdict."""

from __future__ import annotations

from collections.abc import Iterator

from rbstats.analysis.compare.change import DECIDED
from rbstats.analysis.compare.comparison import Comparison
from rbstats.analysis.options import Standard
from rbstats.model.notes import Note
from rbstats.phrases import counted, listing
from rbstats.render import numbers
from rbstats.stats.significance import significant


def verdict_notes(comparison: Comparison, standard: Standard) -> Iterator[Note]:
    sides, name = comparison.sides, comparison.metric.name
    if undirected := [f.change.metric.name for f in comparison.judgements if f.verdict is None]:
        yield Note(
            "direction-unknown",
            f"No verdict on {listing(undirected)}: rbstats does not guess which way is better.",
            f"Say so with --metric {undirected[0]}:higher or --metric {undirected[0]}:lower.",
        )
    for batch in sides.both:
        lacking = [r.id for r in batch.kept if not (r.reading(name) or r.too_short_for(name))]
        if lacking:
            which = f"{counted(len(lacking), 'run')} ({listing(lacking)})"
            finding = f"{batch.name} has no {name} for {which}."
            yield Note("metric-missing", finding, "They are left out of its test.")
    if comparison.primary is None:
        return
    change, alpha = comparison.primary.change, standard.alpha
    if significant(change.test.p, alpha) and not significant(comparison.primary.p_adjusted, alpha):
        yield Note(
            "adjusted-away",
            f"{sides.title} would be significant alone ({numbers.p_is(change.test.p)}).",
            "Among several comparisons some look so by luck, so Holm's adjusted p decides; the "
            "intervals are not adjusted. To follow one up, record it again by itself.",
        )
    if change.rounding >= standard.margin:
        yield Note(
            "coarse-rounding",
            f"The format rounds {name} in steps of {numbers.percent(change.rounding)} of its "
            "value, which can hide or inflate a change, and rules out `equivalent`.",
            "Use a tool that records finer timings.",
        )
    yield from _other_metrics(comparison)


def _other_metrics(comparison: Comparison) -> Iterator[Note]:
    """Those that moved, unless the same way as the primary metric."""
    verdict = comparison.verdict
    moved = [
        f"{each.change.metric.name} is {each.verdict}"
        for each in comparison.others
        if each.verdict in DECIDED and each.verdict != verdict
    ]
    if moved:
        yield Note(
            "metrics-disagree" if verdict in DECIDED else "other-metric-moved",
            f"{comparison.sides.title}: {comparison.metric.name} is {verdict or 'not judged'}, "
            f"but {listing(moved)}.",
            "The primary metric decides; choose it with --metric before you look.",
        )
