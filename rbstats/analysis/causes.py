"""From traced blocks to the methods, lines and queries behind a change. docs/causes.md explains."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rbstats.analysis.inputs import ALPHA
from rbstats.model.causes import Cause, QueryChange
from rbstats.model.units import Floats
from rbstats.read.formats.trace import (
    ALLOCATIONS,
    CALLS,
    ENTRIES,
    QUERIES,
    SECONDS,
    Calls,
    Frame,
    Query,
    Trace,
)
from rbstats.stats.moderated import reaches

Block = tuple[Trace, Trace]  # The baseline's, and the candidate's.

_OUTSIDE = Frame("", "")  # All that no method of the app called.
_NOTABLE = 0.005  # Of the whole's time or allocations, or four times that of an endpoint's time.
_LARGER_METHODS = 8  # With fewer, their median says nothing of the machine.
_FEWEST_QUERIES, _MOST_QUERIES = 0.01, 10  # More or less in a request, and kinds to list.


class _Account(NamedTuple):
    """What is charged to one frame. Costs are by block, side and column."""

    by_endpoint: dict[str, Floats]
    by_callee: dict[Frame, Floats]  # Of those that it now calls more or less often.

    @property
    def costs(self) -> Floats:
        return np.asarray(sum(self.by_endpoint.values()))


def find_causes(blocks: Sequence[Block], sign: int) -> dict[Frame, Cause]:
    """The largest first. ``sign`` is 1 to look for costs, -1 for savings, and 0 for either."""
    costs = _costs(blocks)
    accounts = _accounts(costs)
    endpoints = list(blocks[0][0].shares)
    nothing = np.zeros((len(blocks), 2, 5))
    # By frame, endpoint, block, side and column.
    table = np.array(
        [[x.by_endpoint.get(e, nothing) for e in endpoints] for x in accounts.values()]
    )
    usual = table[:, :, :, 0].mean(axis=2).sum(axis=0)
    whole, sizes = usual.sum(axis=0), table[..., SECONDS].sum(axis=1).mean(axis=(1, 2))
    tested = sizes > whole[SECONDS] / 2000
    frames = [_to_name(x, accounts[x], blocks[0]) for x in compress(accounts, tested)]
    gaps = table[tested, :, :, 1] - table[tested, :, :, 0]
    by_block, by_endpoint = gaps.sum(axis=1), gaps.mean(axis=2)
    strict, plain = (
        reaches(by_block[..., SECONDS].T, sizes[tested], x) for x in (ALPHA / len(frames), ALPHA)
    )
    is_changed = np.array([x != _OUTSIDE and _is_changed(x, blocks[0]) for x in frames])
    least = {QUERIES: _FEWEST_QUERIES, ALLOCATIONS: _NOTABLE * whole[ALLOCATIONS]}
    found = {}
    for at, frame in enumerate(frames):
        gap, added = by_block[at].mean(axis=0), by_endpoint[at, :, SECONDS]
        seconds = float(gap[SECONDS])
        is_notable = abs(seconds) > _NOTABLE * whole[SECONDS] or any(
            abs(added) > 4 * _NOTABLE * usual[:, SECONDS]
        )
        moved = [seconds] * bool(is_notable and abs(seconds) > strict[at])
        moved += [gap[x] for x in least if _is_exact(by_block[at, :, x], least[x])]
        is_offset = is_changed[at] and any(is_changed & _offsets(by_endpoint, strict, at))
        if frame == _OUTSIDE or is_offset or not any(each * sign >= 0 for each in moved):
            continue
        calls = sum(x[:, 1, CALLS] - x[:, 0, CALLS] for to, x in costs.items() if to[-1] == frame)
        shown = [n for n in np.argsort(-abs(added)) if added[n] * seconds > seconds**2 / 20]
        found[frame] = Cause(
            name=frame.name,
            file=frame.file,
            line=next(
                x[n].extents[frame][0] for n in (1, 0) for x in blocks if frame in x[n].extents
            ),
            changed=bool(is_changed[at]),
            seconds=seconds,
            low=seconds - float(plain[at]),
            high=seconds + float(plain[at]),
            calls=round(float(np.mean(calls)), 3),
            allocations=round(float(gap[ALLOCATIONS]), 1),
            queries=round(float(gap[QUERIES]), 3),
            endpoints=[endpoints[n] for n in shown if endpoints[n]],
        )
    return dict(sorted(found.items(), key=lambda x: -(sign * x[1].seconds or abs(x[1].seconds))))


def _costs(blocks: Sequence[Block]) -> dict[Calls, Floats]:
    """Of each node, parents first, with the candidate's times at the baseline's speed."""
    costs: dict[Calls, Floats] = defaultdict(lambda: np.zeros((len(blocks), 2, 5)))
    of_frames: dict[object, Floats] = defaultdict(lambda: np.zeros((len(blocks), 2)))
    for number, block in enumerate(blocks):
        for side, trace in enumerate(block):
            for calls, own in trace.nodes.items():
                costs[calls][number, side] = own
                of_frames[calls[-1]][number, side] += own[SECONDS]
    times = np.array(list(of_frames.values()))
    larger = times[times.min(axis=(1, 2)) > _NOTABLE * times.mean(axis=(1, 2)).sum()]
    if len(larger) >= _LARGER_METHODS:
        speeds = np.median(larger[..., 1] / larger[..., 0], axis=0)
        for own in costs.values():
            own[:, 1, SECONDS] /= speeds
    return dict(sorted(costs.items(), key=lambda item: len(item[0])))


def _accounts(costs: dict[Calls, Floats]) -> dict[Frame, _Account]:
    """A frame pays for its work, and for all below a call that it now makes more or less often.

    So a loop that runs longer is blamed rather than what it calls, and a method that was only
    renamed or extracted cancels out in its caller.
    """
    accounts: dict[Frame, _Account] = defaultdict(lambda: _Account({}, {}))
    matched: dict[Calls, int] = {}  # How far along its path both sides made the same calls.
    for calls, own in costs.items():
        old, new = own[..., ENTRIES].sum(axis=0)
        depth = matched.get(calls[:-1], 0)
        if depth == len(calls) - 1 and abs(new - old) <= 0.02 * max(old, new):
            depth += 1
        matched[calls], endpoint = depth, str(calls[0])
        owner, callee = calls[depth - 1], calls[depth:]
        account = accounts[owner if isinstance(owner, Frame) else _OUTSIDE]
        account.by_endpoint[endpoint] = account.by_endpoint.get(endpoint, 0.0) + own
        if callee and isinstance(callee[0], Frame):
            account.by_callee[callee[0]] = account.by_callee.get(callee[0], 0.0) + own
    return accounts


def _offsets(gaps: Floats, noise: Floats, at: int) -> NDArray[np.bool_]:
    """Which frames gained the work that one lost, or the reverse. ``gaps`` are by endpoint.

    Such a pair leaves every endpoint's time as it was, or its queries and, within noise, its time.
    """
    left = np.abs(gaps + gaps[at]).sum(axis=1)
    cancels = left < 0.4 * np.abs(gaps[at]).sum(axis=0)
    is_noise = left[:, SECONDS] <= noise + noise[at]
    return np.asarray(cancels[:, SECONDS] | cancels[:, QUERIES] & is_noise)


def _gap(costs: Floats) -> float:
    return float((costs[:, 1, SECONDS] - costs[:, 0, SECONDS]).mean())


def _is_exact(gaps: Floats, least: float) -> bool:
    return bool(abs(gaps.mean()) > least and np.ptp(gaps) <= abs(gaps.mean()) / 2)


def _to_name(owner: Frame, account: _Account, block: Block) -> Frame:
    """The callee, if it is most of the change, and is new code or has a caller that is not."""
    total = _gap(account.costs)
    callee = max(account.by_callee, key=lambda x: total * _gap(account.by_callee[x]), default=None)
    if callee is None or total * _gap(account.by_callee[callee]) < 0.6 * total**2:
        return owner
    is_owner_changed = owner != _OUTSIDE and _is_changed(owner, block)
    return callee if _is_changed(callee, block) or not is_owner_changed else owner


def _is_changed(frame: Frame, block: Block) -> bool:
    """Whether the other side's file lacks its text. Only one side may have run it."""
    ran, other = block if frame not in block[1].extents else block[::-1]
    text, theirs = ran.text_of(frame), [line.strip() for line in other.source(frame.file)]
    if frame in other.extents:
        return text != other.text_of(frame) or not text  # A gem's is not at hand, and is new.
    return not text or "\n".join(text) not in "\n".join(theirs)


def with_line(frame: Frame, cause: Cause, block: Block) -> Cause:
    """At the line that has most of its change, by a block in which its lines were traced."""
    side = int(cause.seconds > 0)  # The one that has the work.
    ours, theirs = block[side], block[1 - side]
    added = {line: time for (own, line), time in ours.lines.items() if own == frame}
    diff = SequenceMatcher(None, ours.source(frame.file), theirs.source(frame.file), autojunk=False)
    for tag, start, end, their_start, their_end in diff.get_opcodes():
        before = [theirs.lines.get((frame, n + 1), 0.0) for n in range(their_start, their_end)]
        now = sum(added.get(n + 1, 0.0) for n in range(start, end))
        for n in (n for n in range(start, end) if n + 1 in added):
            # Lines that were rewritten share the time of those that they replace.
            added[n + 1] -= (
                before[n - start] if tag == "equal" else sum(before) * added[n + 1] / (now or 1)
            )
    line = max(added, key=added.__getitem__, default=None)
    if line is None or added[line] < abs(cause.seconds) / 3 or (not side and cause.changed):
        return cause
    # Ruby tells only where a statement begins, so the change may be on a line that goes on with it.
    end = min([n for n in added if n > line] + [ours.extents[frame][1] + 1])
    edited = {n + 1 for tag, a, b, *_ in diff.get_opcodes() if tag != "equal" for n in range(a, b)}
    return replace(cause, line=next((n for n in range(line, end) if n in edited), line))


def find_queries(blocks: Sequence[Block], sign: int) -> list[QueryChange]:
    """Those that run more or less often in every block, the most frequent first."""
    changes = sorted(_query_changes(blocks), key=lambda each: -abs(each.count))
    return [each for each in changes if each.count * sign >= 0][:_MOST_QUERIES]


def _query_changes(blocks: Sequence[Block]) -> Iterator[QueryChange]:
    def zeros() -> Floats:
        return np.zeros((len(blocks), 2))  # By block, and then count and seconds.

    by_endpoint: dict[Query, dict[str, Floats]] = defaultdict(lambda: defaultdict(zeros))
    anywhere: dict[str, Floats] = defaultdict(zeros)
    for number, block in enumerate(blocks):
        for way, trace in zip((-1, 1), block, strict=True):
            for (query, endpoint), costs in trace.queries.items():
                by_endpoint[query][endpoint][number] += way * costs
                anywhere[query.sql][number] += way * costs
    old, new = blocks[0]
    for query, gaps in by_endpoint.items():
        total = np.asarray(sum(gaps.values()))
        # One that only moved to another method is no change.
        if all(_is_exact(each[:, 0], _FEWEST_QUERIES) for each in (total, anywhere[query.sql])):
            times = {name: own[:, 0].mean() / old.shares[name] for name, own in gaps.items()}
            endpoint = max(times, key=lambda name: abs(times[name]))
            count, seconds = total.mean(axis=0).tolist()
            yield QueryChange(
                sql=query.sql,
                file=query.file,
                line=(old.query_lines | new.query_lines)[query],
                count=round(count, 3),
                seconds=seconds,
                endpoint=endpoint,
                times=round(float(times[endpoint]), 1),
            )
