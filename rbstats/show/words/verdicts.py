"""A comparison in sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rbstats.analysis.compare.change import DECIDED, Change
from rbstats.analysis.compare.result import CompareResult, Comparison, RequestTest
from rbstats.analysis.compare.sides import Sides, baseline_title
from rbstats.analysis.inputs import Criteria
from rbstats.analysis.metrics import USUAL_TIMINGS
from rbstats.analysis.quality import outlying_runs
from rbstats.model import numbers
from rbstats.model.findings import Finding
from rbstats.model.metrics import PARTS, column_and_statistic, describes_requests
from rbstats.model.numbers import percent
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, listing, option, tallied
from rbstats.show.document import run_counts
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


def headline(result: CompareResult) -> str:
    """Any failure, then the verdict, its size, and whatever else moved or is in doubt."""
    every, per = result.comparisons, result.per
    first, sides = every[0], [batch for each in every for batch in each.sides.both]
    if len(every) == 1:
        pairs = "" if first.sides.pairs is None else f", {counted(len(first.sides.pairs), 'pair')}"
        subject, counts = first.sides.title, run_counts(sides[::-1], named=False) + pairs
    else:
        against = baseline_title(each.baseline for each in every)
        candidates = listing(dict.fromkeys(each.candidate for each in every), 3)
        subject = f"{candidates} against {against}{f', per {per}' if per else ''}"
        counts = run_counts(sides, result.inputs)
    return f"{subject}: {_answer(result)} ({counts})"


def _answer(result: CompareResult) -> str:
    """It never reads as another answer than the gate's."""
    every, gate, doubt = result.comparisons, result.gate, next(iter(result.standing), None)
    verdicts, found = {each.verdict for each in every}, _verdicts(every)
    lost = next((each for each in result.standing if each.code == "unequal-rejections"), None)
    if lost and (lost is doubt or not any(each.unlike for each in every)):
        rest = f"; of those kept, {found}" if verdicts - {"not-comparable", None} else ""
        return doubt_in_words(lost) + rest + _what_else_moved(every, also=True, only="worse")
    if doubt:
        found += f", {'because' if all(x.unlike for x in every) else 'but'} {doubt_in_words(doubt)}"
    status, metric = gate and gate.status, every[0].metric.name
    others = _what_else_moved(every, also=bool(doubt), only="worse" * (status == "failed"))
    if status == "passed" and verdicts == {"inconclusive"}:
        return f"passes the gate, with no sure change in {metric}{others}"
    if status == "passed" and not verdicts <= {"better", "equivalent"}:
        return f"passes the gate{', though' if 'worse' in verdicts else ';'} {found}{others}"
    if gate and gate.code == "beyond-limit" and not verdicts & {"worse", "not-comparable"}:
        facts = gate.findings[0].facts
        size = f"{percent(facts['worse_by'])} " if math.isfinite(facts["worse_by"]) else ""
        return f"fails the gate, as {facts['subject']} is {size}worse; in {metric}, {found}"
    if status == "undecided" and not doubt and verdicts <= {"better", "equivalent"}:
        return f"the gate is undecided; in {metric}, {found}{others}"
    return found + others


def _verdicts(every: Sequence[Comparison]) -> str:
    if len(every) > 1:
        tally = tallied(map(verdict_word, sorted(every, key=Comparison.rank)))
        if (most := leader(every)) and most.primary:
            return f"{_how_much(most.primary, _name(most, every))}; {tally}"
        return tally
    (only,) = every
    if only.primary and only.verdict in DECIDED:
        return f"{only.verdict} by {_size(only.primary)}"
    if only.primary and only.verdict == "too-few-runs" and only.stands_out:
        return f"{only.verdict}, though {_how_much(only.primary, 'it')}"
    return verdict_word(only)


def doubt_in_words(doubt: Finding) -> str:
    return f"in {doubt.place}, {doubt.clause}" if doubt.place else doubt.clause


def title(comparisons: Sequence[Comparison], criteria: Criteria) -> str:
    """The main finding as one short sentence, for a figure or a page."""
    most = comparisons[0] if len(comparisons) == 1 else leader(comparisons)
    if unlike := next((each for each in comparisons if each.unlike and most in (None, each)), None):
        return f"{unlike.candidate} and {unlike.baseline} cannot be compared"
    if most is None or most.primary is None:
        against = baseline_title(each.sides.baseline.name for each in comparisons)
        names = listing(dict.fromkeys(each.sides.candidate.name for each in comparisons), 3)
        if all(each.verdict == "equivalent" for each in comparisons):
            return f"From {against} to {names}, nothing changes by over {percent(criteria.margin)}"
        return f"These runs show no sure change from {against} to {names}"
    (old, new), change = most.sides.both, most.primary
    where = "" if most.sides.group is None else f" on {most.sides.group}"
    if most.verdict in DECIDED:
        return f"{new.name} is {most.verdict} than {old.name}{where}: {size_in_words(change)}"
    if most.verdict == "equivalent":
        return f"{new.name} is within {percent(criteria.margin)} of {old.name}{where}"
    if most.primary.looks_changed and change.definition.direction:
        return f"{_how_much(most.primary, new.name)}{where}, but {cannot_confirm(most.sides)}"
    return f"These runs cannot tell {new.name} from {old.name}{where}"


def _size(change: Change) -> str:
    if change.ratio:
        return percent(abs(change.share))
    return numbers.quantity(abs(change.difference), change.definition.unit)


def _how_much(change: Change, subject: str) -> str:
    if change.ratio is None and not change.definition.unit:  # A count, from or to zero.
        old, new = (numbers.plain(x) for x in (change.baseline_median, change.candidate_median))
        return f"{subject} went from {old} to {new}"
    if change.verdict in DECIDED:
        return f"{subject} is {_size(change)} {change.verdict}"
    way = "worse" if change.definition.sign * change.share > 0 else "better"
    return f"{subject} looks {_size(change)} {way}"


def _name(comparison: Comparison, among: Sequence[Comparison]) -> str:
    sides = comparison.sides
    if sides.group is None:
        return sides.candidate.name
    several = len({each.sides.candidate.name for each in among}) > 1
    return f"{sides.candidate.name} on {sides.group}" if several else sides.group


def _what_else_moved(comparisons: Sequence[Comparison], *, also: bool, only: str = "") -> str:
    """Other metrics, less the timings that only say again what the verdict says."""
    moved = [
        (each, other)
        for each in comparisons
        for other in each.others
        if other.moved(each.criteria.margin)
        and only in ("", other.verdict)
        and other.metric not in ("busy", "waiting")  # They only split the mean in two.
        and not (other.verdict == each.verdict and _is_alike(other, each))
    ]
    moved.sort(key=lambda found: (found[1].verdict != "worse", -abs(found[1].share)))
    named: dict[str, str] = {}
    for each, other in moved:
        name = other.metric
        place = f" of {_name(each, comparisons)}" if len(comparisons) > 1 else ""
        named.setdefault(name, _how_much(other, _SPELLED.get(name, name) + place))
    if "rss" in named:  # They measure one thing.
        named.pop("pss", None)
    if not named:
        return ""
    agrees = also or len(comparisons) > 1 or moved[0][1].verdict == comparisons[0].verdict
    return f"{'; also' if agrees else ', but'} {listing(named.values(), 4)}"


def _is_alike(other: Change, comparison: Comparison) -> bool:
    """A tail that moved far more than the median is news, though it moved the same way."""

    def is_speed(name: str) -> bool:
        return describes_requests(name) or name in (*USUAL_TIMINGS, "cpu", "user", "system")

    def size(change: Change) -> float:
        return abs(math.log(change.ratio)) if change.ratio else abs(change.share)

    name, primary = other.metric, comparison.primary
    if primary is None or not is_speed(comparison.metric.name):
        return False
    return name in PARTS or (is_speed(name) and size(other) < 2 * size(primary))


def leader(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The comparison to name first, if any stands out."""
    first = min(comparisons, key=Comparison.rank)
    return first if first.stands_out else None


def cannot_confirm(sides: Sides) -> str:
    if sides.only_describes:
        return "stretches of a log cannot confirm it"
    if sides.pairs is not None:
        return f"{counted(len(sides.pairs), 'pair')} cannot confirm it"
    return (
        f"{counted(min(len(batch.kept) for batch in sides.both), 'run')} a side cannot confirm it"
    )


def method(comparison: Comparison) -> str:
    change, sides = comparison.changes[0], comparison.sides
    between = "within a pair" if sides.paired else "between two runs"
    text = f"Figures are medians of runs, and a change is the typical ratio {between}."
    if not change.can_decide or comparison.unlike:
        return text
    stop = " The intervals allow for stopping when decided." if sides.budget else ""
    return (
        f"{text} The verdict is that of {comparison.metric.name} ({change.method}), and each "
        f"p allows for the other tests.{stop}"
    )


def in_figures(change: Change) -> str:
    if change.ratio:
        return numbers.change(change.ratio)
    return numbers.signed_quantity(change.difference, change.definition.unit)


def interval_in_figures(change: Change) -> str:
    if change.ratio:
        return numbers.change_range(change.low, change.high)
    like, unit = change.difference or change.baseline_median, change.definition.unit
    ends = (end for end in (change.difference_low, change.difference_high) if end is not None)
    return " to ".join(numbers.signed_quantity(x, unit, like=like) for x in ends) or numbers.MISSING


def size_in_words(change: Change) -> str:
    """``11.3% less time (1.13x the speed)``."""
    metric = change.definition
    if change.ratio is None:
        return f"{in_figures(change)} in {metric.name} (a value of zero or less allows no ratio)"
    if metric.unit == SECONDS and column_and_statistic(metric.name)[0] in PARTS:
        return f"{_size(change)} {'more' if change.share > 0 else 'less'} time by {metric.name}"
    words = numbers.change_in_words(change.ratio, metric)
    return words if metric.name in words else f"{words} by {metric.name}"


def meaning(comparison: Comparison) -> str:
    """What the data does and does not show, and what to do next."""
    return f"{outcome(comparison)} {advice(comparison)}".strip()


def outcome(comparison: Comparison, *, named: bool = False) -> str:
    """What the verdict means. One that is one among several must be ``named`` by its group."""
    if not comparison.sides.usable:
        return "One side has no usable run, so nothing was compared."
    if comparison.unlike:
        cause = comparison.unlike[0]
        return (
            f"These cannot be compared: {doubt_in_words(cause)}. If "
            f"that is intended, pass {option('allow', cause.code)}."
        )
    if comparison.primary is None:
        return f"{comparison.metric.name} could not be tested; the notes say why."
    return _tested(comparison, comparison.primary, comparison.criteria, named=named)


def _tested(comparison: Comparison, change: Change, criteria: Criteria, *, named: bool) -> str:
    old, new = (batch.name for batch in comparison.sides.both)
    if named and comparison.sides.group is not None:
        new = f"{new} on {comparison.sides.group}"
    size, interval, metric = size_in_words(change), interval_in_figures(change), change.metric
    if comparison.verdict in DECIDED:
        return f"{new} is {comparison.verdict} than {old}: {size}."
    if comparison.verdict == "equivalent":
        return (
            f"{new} is equivalent to {old}: any change in {metric} is within "
            f"{percent(criteria.margin)} ({interval})."
        )
    if comparison.verdict is None:
        return f"{new} shows {size}."
    if comparison.sides.only_describes:
        return (
            f"In these runs {new} shows {size}, but each side is one stretch of a log, and a "
            "restart or a change in traffic can do that with no change in the code."
        )
    if comparison.verdict == "too-few-runs":
        return (
            f"In these runs {new} shows {size}, but with so few no outcome could have been "
            "significant."
        )
    if change.bounds and max(map(abs, change.bounds)) <= criteria.margin:
        return (
            f"The typical run of {new} is like that of {old} ({interval}), but that is not the "
            "whole story: see the notes."
        )
    if significant(change.p, change.level):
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


def advice(comparison: Comparison) -> str:
    criteria = comparison.criteria
    sides, needed, effect = comparison.sides, comparison.runs_needed, percent(criteria.effect)
    if needed is None or comparison.primary is None:
        return ""
    change = comparison.primary
    if sides.only_describes:
        return "For a verdict, record both revisions with `rbstats versus`."
    if comparison.verdict == "too-few-runs":
        return f"At least {needed} {_counted_in(sides)} are needed."
    is_narrow = change.bounds and max(map(abs, change.bounds)) <= criteria.margin
    if is_narrow or comparison.seed_dependent or change.sample.rounding >= criteria.margin:
        return ""
    fewest = min(change.baseline_runs, change.candidate_runs)
    far = [
        f"run {run.id} of {b.name}"
        for b in sides.both
        for run in outlying_runs(b, change.definition)
    ]
    if far or needed > fewest:
        size = (
            f"For an 80% chance of detecting a {effect} change at this noise, record a fresh "
            f"experiment of {max(needed, fewest):,} {_counted_in(sides)}."
        )
        return f"Something disturbed {listing(far, 3)}. {size}" if far else size
    if change.ratio and abs(change.share) >= criteria.effect:
        return "The runs were enough on paper, yet the result is borderline: record afresh."
    return f"They were enough to detect a {effect} change, so any change is probably smaller."


def request_test_in_words(comparison: Comparison, test: RequestTest) -> str:
    return (
        f"Describing these {counted(len(comparison.sides.runs), 'run')} only: a request of "
        f"{comparison.candidate} beats one of {comparison.baseline} {percent(test.chance_faster)} "
        f"of the time (Mann-Whitney on the requests, {numbers.p_is(test.p)}). Requests of one run "
        "are not independent, so this does not say that the next runs would agree."
    )


def runs_needed_overall(comparisons: Sequence[Comparison], criteria: Criteria) -> str:
    """For a table of many comparisons: the experiment that would settle the hardest."""
    hardest = max(comparisons, key=lambda comparison: comparison.runs_needed or 0)
    unit = _counted_in(hardest.sides)
    if hardest.verdict == "too-few-runs":
        return advice(hardest)
    return (
        f"For an 80% chance of detecting a {percent(criteria.effect)} change in each inconclusive "
        f"comparison, an experiment needs {hardest.runs_needed:,} {unit}."
    )
