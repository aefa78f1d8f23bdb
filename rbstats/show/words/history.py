"""What a history says."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from rbstats.analysis.history.result import HistoryResult, Move, largest
from rbstats.analysis.history.series import Change, Newest, Series, magnitude
from rbstats.analysis.order import short
from rbstats.model import numbers
from rbstats.model.labels import is_a_hash
from rbstats.phrases import counted, listing, option, tallied
from rbstats.show.document import Block, Code, Table
from rbstats.show.words import bisect
from rbstats.stats.history import FEWEST_POINTS

_MOST_ROWS = 10
_NOTABLE = 0.05  # Smaller changes are often chance.
_BASES = {
    "repo": "in the repository's order",
    "dates": "in the order of the runs' dates",
    "label": "in the order of their names",
    "rows": "in the order read",
}


def span(first: str, last: str) -> str:
    return short(first) if first == last else f"{short(first)} to {short(last)}"


def signed(ratio: float | None) -> str:
    return "from 0" if ratio is None else numbers.change(ratio)


def _moved_by(series: Series, ratio: float | None) -> str:
    """``12% more time``."""
    if ratio is None:
        return f"{series.metric} up from 0"
    return f"{numbers.percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} {series.metric}"


def headline(result: HistoryResult) -> str:
    newest = f"The newest point, {short(result.order[-1])},"
    main = [_lasting(result)] if result.moves else []
    if failed := [each.name for each in result.failed]:
        at = f"At {result.over} {short(result.order[-1])}"
        return "; ".join([f"{at}, {listing(failed, 3)} failed", *main])
    if all(each.noise is None for each in result.series):
        most = max(each.points for each in result.series)
        return f"Too few points to tell: a history needs {FEWEST_POINTS}, and this has {most}"
    if cause := next((each for each in result.doubts if each.effect == "blocks-verdict"), None):
        return "; ".join([f"{newest} cannot be compared: {cause.clause}", *main])
    if not (worse := result.at_newest("worse")):
        for series, last in _spikes(result)[:1]:
            how = f"{series.name}: {_moved_by(series, last.ratio)}"
            return "; ".join([f"{newest} may be one more spike in {how}", *main])
        return _lasting(result)
    series, last = worse[0]
    which = (
        f"{len(worse)} series" if worse[1:] else f"{series.name}: {_moved_by(series, last.ratio)}"
    )
    return "; ".join([f"{newest} is worse in {which}", *main])


def _spikes(result: HistoryResult) -> list[tuple[Series, Newest]]:
    """Newest points that are far worse than the level, and usual only for earlier spikes."""
    return [
        (series, x)
        for series, x in result.at_newest("usual")
        if x.level is not None
        and series.followed.sign * (x.value - x.level) > 3 * abs(x.value - x.bounds[0]) > 0
    ]


def _lasting(result: HistoryResult) -> str:
    """No gain, however large, hides a slowdown."""
    found, changes = _main_finding(result), largest(result.series, "changes")
    if not changes:
        return found
    widest = result.moves[0].changes
    if any(change.verdict == "worse" for _, change in (widest if widest[1:] else changes[:1])):
        return found
    losses = (x for x in changes if x[1].verdict == "worse" and magnitude(x[1].ratio) > _NOTABLE)
    return f"{_step(result, *loss)}; {found}" if (loss := next(losses, None)) else found


def _step(result: HistoryResult, series: Series, change: Change) -> str:
    at = "at" if change.earliest == change.latest else "at or near"
    how = _moved_by(series, change.ratio)
    return f"{series.name} got {change.verdict} {at} {result.over} {short(change.at)}: {how}"


def _main_finding(result: HistoryResult) -> str:
    suite = result.series
    if result.moves and len((move := result.moves[0]).changes) > 1:
        tied = [each for each in result.moves if len(each.changes) == len(move.changes)]
        moved = f"moved {len(move.changes)} of {len(suite)} series"
        but = ", but that may be the machine" if all(x.may_be_the_machine for x in tied) else ""
        if not tied[1:]:
            return f"{result.over} {short(move.at)} {moved}: {tally(move)}{but}"
        points = listing((f"{short(each.at)} ({tally(each)})" for each in tied), 3)
        return f"{result.over} {points} each {moved}{but}"
    if changes := largest(suite, "changes"):
        more = f", the largest of {len(changes)} changes" if changes[1:] else ""
        return _step(result, *changes[0]) + more
    if drifts := largest(suite, "drifts"):
        series, drift = drifts[0]
        how = _moved_by(series, drift.ratio)
        return f"{series.name} slowly got {drift.verdict} from {span(drift.from_, drift.to)}: {how}"
    subject = suite[0].name if len(suite) == 1 else f"{len(suite)} series"
    blips = sum(len(each.blips) for each in suite)
    but = f", only {counted(blips, 'blip')}" if blips else ""
    return f"No lasting change was found in {subject}{but}"


def tally(move: Move) -> str:
    return tallied(["worse"] * len(move.worse) + ["better"] * len(move.better))


def blocks(result: HistoryResult) -> list[Block]:
    return [extent(result), *tables(result), *gate(result)]


def extent(result: HistoryResult) -> str:
    metrics = dict.fromkeys(f"{x.metric} ({x.direction} is better)" for x in result.series)
    order, noises = result.order, sorted(x.noise for x in result.series if x.noise is not None)
    said = (
        f"{len(result.series):,} series of {listing(metrics, 3)} over "
        f"{counted(len(order), 'point')}, {span(order[0], order[-1])}, {_BASES[result.ordered_by]}."
    )
    if not noises:
        return said
    noise = ("typically " if noises[1:] else "") + numbers.percent(noises[len(noises) // 2])
    return f"{said} The noise from point to point is {noise}."


def gate(result: HistoryResult) -> list[str]:
    if result.gate is None:
        return []
    return [f"Gate {result.gate.status} at {short(result.order[-1])}: {result.gate.reason}."]


def tables(result: HistoryResult) -> list[Block]:
    """A newest point that is worse comes first, as it is what there is to act on."""
    found: list[Block] = [
        _moves(result),
        _changes(result),
        _commits(result),
        *_searches(result),
        _stretches(result, "drifts", "Drifts: slow changes that no one point explains"),
        _stretches(result, "blips", "Blips: brief changes that went away"),
    ]
    found = [*_newest(result), *found] if result.at_newest("worse") else [*found, *_newest(result)]
    return [block for block in found if not isinstance(block, Table) or block.rows]


def _moves(result: HistoryResult) -> Table:
    rows = []
    for move in (move for move in result.moves if len(move.changes) > 1):
        series, change = move.changes[0]
        counts = str(len(move.worse)), str(len(move.better))
        rows.append([short(move.at), *counts, f"{series.name} ({signed(change.ratio)})"])
    header = [result.over, "worse", "better", "largest change"]
    return _first_rows(header, rows, "Points that moved several series", words=(0, 3))


def _changes(result: HistoryResult) -> Table:
    places = {name: index for index, name in enumerate(result.order)}
    rows, aside = [], ""
    for series, c in largest(result.series, "changes"):
        reach = max(places[c.at] - places[c.earliest], places[c.latest] - places[c.at])
        at = short(c.at) + (f" ({reach})" if reach else "")
        interval = numbers.change_range(c.low, c.high)
        rows.append([series.name, at, signed(c.ratio), interval, c.verdict])
        if reach and len(rows) <= _MOST_ROWS:
            aside = "In brackets: it may have begun up to that many points earlier or later."
    header = ["series", "first seen", "change", "95% interval", "verdict"]
    return _first_rows(header, rows, "Changes, the largest first", aside)


def _commits(result: HistoryResult) -> Table:
    """Those of the points that the two tables above show."""
    shown = [move.at for move in result.moves[:_MOST_ROWS] if len(move.changes) > 1]
    shown += [change.at for _, change in largest(result.series, "changes")[:_MOST_ROWS]]
    commits, rows = {move.at: move.commits for move in result.moves}, []
    for at in dict.fromkeys(shown):
        own = [[short(commit.hash), commit.subject] for commit in commits[at]]
        if len(own) > 6:
            own = [*own[:5], ["", f"and {len(own) - 5:,} more, up to {own[-1][0]}"]]
        rows += [["" if index else short(at), *row] for index, row in enumerate(own)]
    header = ["first seen", "commit", "subject"]
    return Table(header, rows, "The commits behind them", words=(0, 1, 2))


def _searches(result: HistoryResult) -> list[Block]:
    """For the largest changes that may lie in a commit that was never measured."""
    places = {name: index for index, name in enumerate(result.order)}
    commands = []
    for _, change in largest(result.series, "changes"):
        ends = result.order[max(places[change.earliest] - 1, 0)], change.latest
        if len(change.commits) > 1:
            commands.append(bisect.command(*(result.commits[name] for name in ends)))
        elif not result.commits and all(map(is_a_hash, ends)):
            commands.append(bisect.command(*ends))
    how = f"To search the commits in between, add {option('server')} or {option('command')} to:"
    return [how, Code(list(dict.fromkeys(commands))[:3])] if commands else []


def _stretches(result: HistoryResult, kind: Literal["blips", "drifts"], title: str) -> Table:
    rows = [
        [series.name, short(own.from_), short(own.to), signed(own.ratio), own.verdict]
        for series, own in largest(result.series, kind)
    ]
    return _first_rows(["series", "from", "to", "change", "verdict"], rows, title)


def _newest(result: HistoryResult) -> Iterator[Block]:
    point = short(result.order[-1])
    judged = result.at_newest("worse", "usual", "better", "not-comparable")
    verdicts = [newest.verdict for _, newest in judged]
    if len(verdicts) == 1 == len(result.series):
        how = "like some earlier spikes" if _spikes(result) else verdicts[0]
        yield f"The newest point, {point}, is {how}."
    elif verdicts:
        chance = " Noise alone makes about two series in a hundred look worse."
        may_be_chance = len(verdicts) >= 10 and "worse" in verdicts
        yield f"At the newest point, {point}: {tallied(verdicts)}.{chance * may_be_chance}"
    rows = []
    for series, last in (pair for pair in judged if pair[1].verdict != "usual"):
        both = (numbers.quantity(x, series.unit, like=last.level) for x in (last.level, last.value))
        rows.append([series.name, *both, signed(last.ratio), last.verdict])
    yield _first_rows(["series", "level", "newest", "change", "verdict"], rows, "")


def _first_rows(
    header: list[str],
    rows: list[list[str]],
    title: str,
    aside: str = "",
    words: Sequence[int] = (0,),
) -> Table:
    rest = len(rows) - _MOST_ROWS
    more = f"The CSV and JSON have {rest:,} more." if rest > 0 else ""
    return Table(header, rows[:_MOST_ROWS], title, f"{aside} {more}".strip(), words)
