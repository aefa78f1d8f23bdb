"""A comparison in sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.comparison import USUAL_TIMINGS, Comparison
from rbstats.analysis.compare.family import Judgement
from rbstats.analysis.compare.same_work import Doubt
from rbstats.analysis.compare.sides import Sides, baseline_title
from rbstats.analysis.options import Criteria
from rbstats.analysis.quality import outlying_runs
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.metrics import PARTS, column_and_statistic, describes_requests
from rbstats.model.numbers import percent
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, listing, tallied
from rbstats.show.results import run_counts
from rbstats.stats.mann_whitney import Overlap
from rbstats.stats.significance import significant

_SPELLED = {"rss": "RSS", "pss": "PSS", "cpu": "CPU time", "gc": "GC time", "db": "database time"}
_SPELLED |= {
    "view": "view time",
    "allocations": "the allocation count",
    "queries": "the query count",
}


def verdict_word(comparison: Comparison) -> str:
    return comparison.verdict or "no verdict"


def interval_heading(criteria: Criteria) -> str:
    return f"{percent(1 - criteria.alpha)} interval"


def headline(
    comparisons: Sequence[Comparison],
    batches: Sequence[Batch],
    doubts: Sequence[Doubt],
    criteria: Criteria,
    per: str | None,
) -> str:
    first, sides = comparisons[0], [batch for c in comparisons for batch in c.sides.both]
    if len(comparisons) == 1:
        pairs = "" if first.sides.pairs is None else f", {counted(len(first.sides.pairs), 'pair')}"
        subject, answer, counts = first.sides.title, verdict_word(first), run_counts(sides) + pairs
        if first.primary and first.verdict in DECIDED:
            answer += f" by {_size(first.primary.change)}"
    else:
        against = baseline_title(each.sides.baseline.name for each in comparisons)
        candidates = listing(dict.fromkeys(c.sides.candidate.name for c in comparisons), 3)
        subject = f"{candidates} against {against}{f', per {per}' if per else ''}"
        answer, counts = tallied(map(verdict_word, comparisons)), run_counts(sides, batches)
        if (most := leader(comparisons)) and most.primary:
            answer = f"{_how_much(most.primary, _name(most, comparisons))}; {answer}"
    answer += f", but {doubts[0].summary}" if doubts else ""
    answer += _what_else_moved(comparisons, criteria, also=bool(doubts))
    return f"{subject}: {answer} ({counts})"


def title(comparisons: Sequence[Comparison], criteria: Criteria) -> str:
    """The main finding as one short sentence, for a figure or a page."""
    most = comparisons[0] if len(comparisons) == 1 else leader(comparisons)
    if most is None or most.primary is None:
        against = baseline_title(each.sides.baseline.name for each in comparisons)
        names = listing(dict.fromkeys(each.sides.candidate.name for each in comparisons), 3)
        if all(each.verdict == "equivalent" for each in comparisons):
            return f"From {against} to {names}, nothing changes by over {percent(criteria.margin)}"
        return f"These runs show no sure change from {against} to {names}"
    (old, new), change = most.sides.both, most.primary.change
    where = "" if most.sides.group is None else f" on {most.sides.group}"
    if most.verdict in DECIDED:
        return f"{new.name} is {most.verdict} than {old.name}{where}: {size_in_words(change)}"
    if most.verdict == "equivalent":
        return f"{new.name} is within {percent(criteria.margin)} of {old.name}{where}"
    if looks_changed(most.primary) and change.metric.direction:
        return f"{_how_much(most.primary, new.name)}{where}, but {cannot_confirm(most.sides)}"
    return f"These runs cannot tell {new.name} from {old.name}{where}"


def _size(change: Change) -> str:
    if change.ratio:
        return percent(round(size, 2) if (size := abs(change.share)) > 1 else size)
    return numbers.quantity(abs(change.difference.estimate), change.metric.unit)


def _how_much(judgement: Judgement, subject: str) -> str:
    change = judgement.change
    if change.ratio is None and not change.metric.unit:  # A count, from or to zero.
        old, new = (numbers.plain(x) for x in (change.baseline_median, change.candidate_median))
        return f"{subject} went from {old} to {new}"
    if judgement.verdict in DECIDED:
        return f"{subject} is {_size(change)} {judgement.verdict}"
    way = "worse" if change.metric.sign * change.share > 0 else "better"
    return f"{subject} looks {_size(change)} {way}"


def _name(comparison: Comparison, among: Sequence[Comparison]) -> str:
    sides = comparison.sides
    if sides.group is None:
        return sides.candidate.name
    several = len({each.sides.candidate.name for each in among}) > 1
    return f"{sides.candidate.name} on {sides.group}" if several else sides.group


def _what_else_moved(comparisons: Sequence[Comparison], criteria: Criteria, *, also: bool) -> str:
    """Other metrics, less the timings that only say again what the verdict says."""
    moved = [
        (each, other)
        for each in comparisons
        for other in each.others
        if other.moved(criteria) and not (other.verdict == each.verdict and _is_alike(other, each))
    ]
    moved.sort(key=lambda found: (found[1].verdict != "worse", -abs(found[1].change.share)))
    named: dict[str, str] = {}
    for each, other in moved:
        name = other.change.metric.name
        place = f" of {_name(each, comparisons)}" if len(comparisons) > 1 else ""
        named.setdefault(name, _how_much(other, _SPELLED.get(name, name) + place))
    if "rss" in named:  # They measure one thing.
        named.pop("pss", None)
    if not named:
        return ""
    agrees = also or len(comparisons) > 1 or moved[0][1].verdict == comparisons[0].verdict
    return f"{'; also' if agrees else ', but'} {listing(named.values(), 4)}"


def _is_alike(other: Judgement, comparison: Comparison) -> bool:
    """A tail that moved far more than the median is news, though it moved the same way."""

    def is_speed(name: str) -> bool:
        return describes_requests(name) or name in (*USUAL_TIMINGS, "cpu", "user", "system")

    def size(change: Change) -> float:
        return abs(math.log(change.ratio.estimate)) if change.ratio else abs(change.share)

    name, primary = other.change.metric.name, comparison.primary
    if primary is None or not is_speed(comparison.metric.name):
        return False
    return name in PARTS or (is_speed(name) and size(other.change) < 2 * size(primary.change))


def looks_changed(judgement: Judgement) -> bool:
    """Not confirmed, yet worth a look: large, and significant by itself or beyond testing."""
    change = judgement.change
    if judgement.verdict == "too-few-runs":
        return abs(change.share) >= 0.2
    return significant(change.test.p, change.level) and abs(change.share) >= 0.1


def stands_out(comparison: Comparison) -> bool:
    primary = comparison.primary
    return (
        primary is not None
        and primary.verdict is not None
        and (primary.verdict in DECIDED or looks_changed(primary))
    )


def rank(comparison: Comparison) -> tuple[int, float]:
    """A sort key: worse, better, those that look changed, then the rest; the largest first."""
    if comparison.primary is None:
        return 4, 0.0
    tier = {"worse": 0, "better": 1}.get(comparison.verdict or "", 3 - stands_out(comparison))
    return tier, -abs(comparison.primary.change.share)


def leader(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The comparison to name first, if any stands out."""
    first = min(comparisons, key=rank)
    return first if stands_out(first) else None


def cannot_confirm(sides: Sides) -> str:
    if any(run.measured.window for run in sides.runs):
        return "stretches of a log cannot confirm it"
    if sides.pairs is not None:
        return f"{counted(len(sides.pairs), 'pair')} cannot confirm it"
    return (
        f"{counted(min(len(batch.kept) for batch in sides.both), 'run')} a side cannot confirm it"
    )


def method(comparison: Comparison) -> str:
    change, sides = comparison.judgements[0].change, comparison.sides
    between = "within a pair" if sides.paired else "between two runs"
    text = f"Figures are medians of runs, and a change is the typical ratio {between}."
    if not change.can_decide:
        return text
    stop = " The intervals allow for stopping when decided." if sides.budget else ""
    return (
        f"{text} The verdict is that of {comparison.metric.name} ({change.test.method}), and each "
        f"p allows for the other tests.{stop}"
    )


def size_in_words(change: Change) -> str:
    """``11.3% less time (1.13x the speed)``."""
    metric = change.metric
    if change.ratio is None:
        return f"{change.in_figures()} in {metric.name} (a value of zero or less allows no ratio)"
    if metric.unit == SECONDS and column_and_statistic(metric.name)[0] in PARTS:
        return f"{_size(change)} {'more' if change.share > 0 else 'less'} time by {metric.name}"
    words = numbers.change_in_words(change.ratio.estimate, metric)
    return words if metric.name in words else f"{words} by {metric.name}"


def meaning(comparison: Comparison, criteria: Criteria) -> str:
    """What the data does and does not show, and what to do next."""
    return f"{finding(comparison, criteria)} {advice(comparison, criteria)}".strip()


def finding(comparison: Comparison, criteria: Criteria, *, named: bool = False) -> str:
    """A finding that is one among several must be ``named`` by its group."""
    if not comparison.sides.usable:
        return "One side has no usable run, so nothing was compared."
    if comparison.primary is None:
        return f"{comparison.metric.name} could not be tested; the notes say why."
    return _tested(comparison, comparison.primary.change, criteria, named=named)


def _tested(comparison: Comparison, change: Change, criteria: Criteria, *, named: bool) -> str:
    old, new = (batch.name for batch in comparison.sides.both)
    if named and comparison.sides.group is not None:
        new = f"{new} on {comparison.sides.group}"
    size, interval, metric = size_in_words(change), change.interval_in_figures(), change.metric.name
    if comparison.verdict in DECIDED:
        return f"{new} is {comparison.verdict} than {old}: {size}."
    if comparison.verdict == "equivalent":
        return (
            f"{new} is equivalent to {old}: any change in {metric} is within "
            f"{percent(criteria.margin)} ({interval})."
        )
    if comparison.verdict is None:
        return f"{new} shows {size}."
    if any(run.measured.window for run in comparison.sides.runs):
        return (
            f"In these runs {new} shows {size}, but each side is one stretch of a log, and a "
            "restart or a change in traffic can do that with no change in the code."
        )
    if comparison.verdict == "too-few-runs":
        return (
            f"In these runs {new} shows {size}, but with so few no outcome could have been "
            "significant."
        )
    if significant(change.test.p, change.level):
        return (
            f"By itself {new} would differ from {old} in {metric} ({interval}), but among several "
            "comparisons that could be luck."
        )
    return (
        f"These runs cannot tell {new} from {old}: the change in {metric} may be anywhere from "
        f"{interval}."
    )


def _counted_in(sides: Sides) -> str:
    return "pairs" if sides.paired else "runs a side"


def advice(comparison: Comparison, criteria: Criteria) -> str:
    sides, needed, effect = comparison.sides, comparison.runs_needed, percent(criteria.effect)
    if needed is None or comparison.primary is None:
        return ""
    change = comparison.primary.change
    if any(run.measured.window for run in sides.runs):
        return "For a verdict, record both revisions with `rbstats versus`."
    if comparison.verdict == "too-few-runs":
        return f"At least {needed} {_counted_in(sides)} are needed."
    if comparison.seed_dependent or change.rounding >= criteria.margin:
        return ""
    far = [
        f"run {run.id} of {b.name}" for b in sides.both for run in outlying_runs(b, change.metric)
    ]
    if far or needed > min(change.runs):
        size = (
            f"For an 80% chance of detecting a {effect} change at this noise, record a fresh "
            f"experiment of {max(needed, min(change.runs)):,} {_counted_in(sides)}."
        )
        return f"Something disturbed {listing(far, 3)}. {size}" if far else size
    if change.ratio and abs(change.share) >= criteria.effect:
        return "The runs were enough on paper, yet the result is borderline: record afresh."
    return f"They were enough to detect a {effect} change, so any change is probably smaller."


def overlap_in_words(comparison: Comparison, overlap: Overlap) -> str:
    old, new = comparison.sides.both
    runs = counted(len(comparison.sides.runs), "run")
    return (
        f"Describing these {runs} only: a request of {new.name} beats one of {old.name} "
        f"{percent(overlap.chance_lower)} of the time. Requests of one run are not independent, "
        "so this does not say that the next runs would agree."
    )


def runs_needed_overall(comparisons: Sequence[Comparison], criteria: Criteria) -> str:
    """For a table of many comparisons: the experiment that would settle the hardest."""
    hardest = max(comparisons, key=lambda comparison: comparison.runs_needed or 0)
    unit = _counted_in(hardest.sides)
    if hardest.verdict == "too-few-runs":
        return advice(hardest, criteria)
    return (
        f"For an 80% chance of detecting a {percent(criteria.effect)} change in each inconclusive "
        f"comparison, an experiment needs {hardest.runs_needed:,} {unit}."
    )
