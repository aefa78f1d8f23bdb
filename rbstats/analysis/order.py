"""The order of commits, nights or versions, for a history and for ``baseline="previous"``."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import natural_key
from rbstats.model.run import Run
from rbstats.phrases import excerpt, listing, option
from rbstats.read.formats.table.dates import AmbiguousDatesError, read_dates
from rbstats.read.git import Repository

Basis = Literal["repo", "dates", "label", "rows"]
Points = Mapping[str, Sequence[Run]]

_HASH = re.compile(r"[0-9a-f]{4,64}", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d{1,30}")
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?([T ].*)?|\d\d?([-/.])\d\d?\2\d{4}( .*)?|\d\d?/\d\d?/\d\d( .*)?"
    r"|.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d.*",
    re.IGNORECASE,
)
_VERSION = re.compile(r"(\D*)(\d{1,30}(?:[._]\d{1,30})*)(.*)")
_PRERELEASE = re.compile(r"[-._]?(dev|a|alpha|b|beta|pre|preview|rc)(?![a-z])", re.IGNORECASE)
_TIPS = ("head", "main", "master", "trunk", "dev", "edge")
_COMMIT_LABELS = ("commit", "sha", "revision")
_DATE_LABELS = ("date", "night", "day")
_NEVER_SORTED_BY_CHANCE = 6  # Six hashes are in alphabetical order once in 720 times.


@dataclass(frozen=True)
class Order:
    """The points' names, oldest first, and what told. With a repository, each one's commit."""

    names: list[str]
    basis: Basis
    notes: list[Finding]
    commits: Mapping[str, str]


def in_order(
    batches: Sequence[Batch],
    label: str | None,
    repo: str | os.PathLike[str] | None = None,
    *,
    runs: Sequence[Run] = (),
) -> tuple[list[Batch], list[Finding]]:
    """Batches that were split by a label, oldest first, and what to know about that order.

    ``runs`` are their runs as they were read, before the split sorted them. Without a label the
    batches are inputs or variants, which stay as they were given unless there is a repository.
    """
    names = [
        batch.members[0].labels.get(label, batch.name) if label else batch.name for batch in batches
    ]
    points = {name: batch.members for name, batch in zip(names, batches, strict=True)}
    if label in (None, "variant") and repo is None:
        _refuse_sorted_hashes(names, "input", by_file_name=False)
        return list(batches), []
    order = order_of(points, label or "input", runs, repo, numbers_first=True)
    named = dict(zip(names, batches, strict=True))
    return [named[name] for name in order.names], order.notes


def order_of(
    points: Points,
    label: str,
    runs: Sequence[Run],
    repo: str | os.PathLike[str] | None = None,
    *,
    within: Sequence[str] = ("benchmark",),
    numbers_first: bool = False,
) -> Order:
    """By the repository, else the runs' dates, else the label, else the order of the rows.

    Versions and dates in the label outrank the runs' dates, since old releases are often
    measured late. With ``numbers_first`` so do plain numbers, which may be settings. The
    labels ``within`` part the runs into series, each of which may list the points afresh.
    """
    names = list(points)
    own, dates = _label_keys(names, label), _first_dates(points)
    if repo is not None:
        commits = _commits(points, label, Repository(repo))
        place = Repository(repo).places(commits.values())
        tie = own or dates or dict.fromkeys(names, 0)
        return Order(sorted(names, key=lambda n: (place[commits[n]], tie[n])), "repo", [], commits)
    if own and not (dates and not numbers_first and all(map(_WHOLE.fullmatch, names))):
        return Order(sorted(names, key=own.__getitem__), "label", [], {})
    if own and dates:
        ordered = sorted(names, key=lambda name: (dates[name], own[name]))
        return Order(ordered, "dates", _against_numbers(ordered, label), {})
    listed, agreed = _as_listed(names, label, runs, within)
    if dates:
        return _by_dates(listed, dates, points, label)
    if not agreed:
        raise _unknown(label, "the benchmarks list them in different orders")
    _refuse_sorted_hashes(listed, label, by_file_name=_in_separate_files(points))
    dated = _first_dates({name: own for name, own in points.items() if any(map(_started, own))})
    times = [dated[name] for name in listed if name in dated] if dated else []
    if sum(later < earlier for earlier, later in pairwise(times)) > len(times) / 2:
        listed = listed[::-1]  # Newest first, as git lists them.
    finding = (
        f"{'Some runs have no date' if dated else 'Nothing dates the runs'}, so {label} is "
        "taken in the order read: from "
        f"{excerpt(listed[0], 20)}, as the oldest, to {excerpt(listed[-1], 20)}."
    )
    return Order(listed, "rows", [Note("order-assumed", finding, _remedy())], {})


def _remedy() -> str:
    return f"Name the Git repository with {option('repo')}, or give each run a date."


def _unknown(label: str, why: str) -> UsageError:
    return UsageError(f"the order of each {label} cannot be known: {why}. {_remedy()}")


def _are_hashes(names: Sequence[str]) -> bool:
    hashes = [name for name in names if _HASH.fullmatch(name)]
    return 2 * len(hashes) > len(names) and not all(name.isdigit() for name in hashes)


def _refuse_sorted_hashes(names: Sequence[str], label: str, *, by_file_name: bool) -> None:
    """A folder's listing, a shell's glob and a grouped table all put hashes in this order."""
    if len(names) < (2 if by_file_name else _NEVER_SORTED_BY_CHANCE) or not _are_hashes(names):
        return
    for ordered in (sorted(names), sorted(names, key=natural_key)):
        if list(names) in (ordered, ordered[::-1]):
            raise _unknown(label, "they are hashes in alphabetical order, which is not their age")


def _in_separate_files(points: Points) -> bool:
    return len({runs[0].origin.source for runs in points.values()}) == len(points)


def _label_keys(names: Sequence[str], label: str) -> dict[str, Any] | None:
    """A sort key for each name, if they are all numbers, all dates or all versions."""
    if all(map(_WHOLE.fullmatch, names)):
        abbreviated = label.casefold() in _COMMIT_LABELS and min(map(len, names)) >= 7
        return None if abbreviated else {name: int(name) for name in names}
    if _are_hashes(names) and len({name.rstrip("0123456789") for name in names}) > 1:
        return None
    if all(re.fullmatch(r"\d+\.\d+", name) for name in names) and any(
        re.fullmatch(r"0\.0\d+", name)
        for name in names  # No version is written 0.05.
    ):
        return {name: float(name) for name in names}
    return _dates_in(names, label) or _version_keys(names)


def _dates_in(names: Sequence[str], label: str) -> dict[str, Any] | None:
    if not all(_DATE.fullmatch(name[:80]) or re.fullmatch(r"20\d{6}", name) for name in names):
        return None
    try:
        return dict(zip(names, read_dates(names), strict=True))
    except AmbiguousDatesError:
        raise UsageError(
            f"{label} has dates such as {excerpt(names[0])}, whose order depends on whether the "
            "day or the month comes first. Write them as 2024-03-01."
        ) from None
    except ValueError:
        return None


def _version_keys(names: Sequence[str]) -> dict[str, Any] | None:
    """``3.4.0-rc1``, ``3.4.0``, ``3.10.0``, ``head``; or ``build-9``, ``build-10``."""
    keys: dict[str, Any] = {}
    prefixes, unhashed = set(), set()
    for name in names:
        if re.split(r"[-_ ]", name.casefold())[-1] in _TIPS and not _VERSION.match(name):
            keys[name] = ([float("inf")], 0, natural_key(name))
        elif found := _VERSION.fullmatch(name):
            prefix, numbers, rest = found.groups()
            prefixes.add(prefix.casefold().removesuffix("v"))
            stage = -1 if _PRERELEASE.match(rest) else 1 if rest else 0
            keys[name] = ([int(n) for n in re.split("[._]", numbers)], stage, natural_key(rest))
        else:
            return None
        unhashed.add(re.sub(r"[0-9a-f]{7,}$", "", name) if re.search("[a-f]", name[-7:]) else name)
    # In 2024-03-01-9fceb02 and 2024-03-01-1a2b3c4, only the hashes would decide.
    return keys if len(prefixes) == 1 and len(unhashed) == len(names) else None


def _first_dates(points: Points) -> dict[str, float] | None:
    """When each point was first measured. None unless they were measured one after another."""
    spans = {}
    for name, runs in points.items():
        if times := [time for time in map(_started, runs) if time is not None]:
            spans[name] = min(times), max(times)
    if labelled := _labelled_dates(points):
        spans = {name: (day, day) for name, day in labelled.items()} | spans
    if len(spans) < len(points) or len(set(spans.values())) < 2:
        return None
    overlaps = sum(earlier[1] > later[0] for earlier, later in pairwise(sorted(spans.values())))
    return {name: span[0] for name, span in spans.items()} if 2 * overlaps < len(spans) else None


def _started(run: Run) -> float | None:
    """One revision's part of a log began with its own first request, not with the log."""
    clock = run.requests.clock if run.requests is not None else None
    if clock is not None and len(known := clock[~np.isnan(clock)]):
        return float(known.min())
    return run.origin.started


def _labelled_dates(points: Points) -> dict[str, float] | None:
    """From a label such as the one that ``'{date}-{commit}.json'`` captures."""
    for label in _DATE_LABELS:
        written = {name: runs[0].labels.get(label, "") for name, runs in points.items()}
        if dates := _dates_in(list(written.values()), label):
            return {name: dates[text] for name, text in written.items()}
    return None


def _against_numbers(ordered: Sequence[str], label: str) -> list[Finding]:
    for earlier, later in pairwise(ordered):
        if int(later) < int(earlier):
            finding = f"The runs' dates put {label} {later} after {earlier}, and were followed."
            return [Note("order-assumed", finding, "Remove the dates to go by the numbers.")]
    return []


def _by_dates(listed: list[str], dates: Mapping[str, float], points: Points, label: str) -> Order:
    """Points of one date keep the order of their rows, which may run from newest to oldest."""
    steps = [dates[later] - dates[earlier] for earlier, later in pairwise(listed)]
    rising, falling = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    ordered = sorted(listed[::-1] if falling > rising else listed, key=dates.__getitem__)
    tied = [(a, b) for a, b in pairwise(ordered) if dates[a] == dates[b]]
    rows_tell = min(rising, falling) <= len(steps) / 10 and not _in_separate_files(points)
    if not tied or rows_tell:
        return Order(ordered, "dates", [], {})
    finding = (
        f"Some of {label} share a date, so their order is a guess, and a change there may "
        f"blame the wrong one: {listing(dict.fromkeys(name for pair in tied for name in pair))}."
    )
    remedy = f"Name the Git repository with {option('repo')}, or give the dates a time of day."
    return Order(ordered, "dates", [Note("order-assumed", finding, remedy)], {})


def _as_listed(
    names: Sequence[str], label: str, runs: Iterable[Run], within: Sequence[str]
) -> tuple[list[str], bool]:
    """The order of the rows, and whether every benchmark agrees with it.

    A table may list one benchmark after another, and the first may lack some points. So each
    benchmark's own order is kept, and first appearance only settles the rest.
    """
    wanted = set(names)
    seen: dict[str, None] = {}
    chains: dict[tuple[str | None, ...], dict[str, None]] = {}
    for run in runs:
        if (name := run.labels.get(label, "")) in wanted:
            seen[name] = chains.setdefault(tuple(map(run.labels.get, within)), {})[name] = None
    first = list(seen | dict.fromkeys(names))
    place = {name: index for index, name in enumerate(first)}
    later: list[list[int]] = [[] for _ in first]
    waiting = [0] * len(first)
    for before, after in {pair for chain in chains.values() for pair in pairwise(chain)}:
        later[place[before]].append(place[after])
        waiting[place[after]] += 1
    ready = [index for index, count in enumerate(waiting) if not count]
    merged = []
    while ready:
        merged.append(index := heapq.heappop(ready))
        for following in later[index]:
            waiting[following] -= 1
            if not waiting[following]:
                heapq.heappush(ready, following)
    return (
        ([first[index] for index in merged], True) if len(merged) == len(first) else (first, False)
    )


def _commits(points: Points, label: str, repository: Repository) -> dict[str, str]:
    """Each point's commit: the one that it names, or else the one that its runs record."""
    recorded = {name: _recorded_commit(runs) or name for name, runs in points.items()}
    wanted = recorded if label.casefold() not in _COMMIT_LABELS else {n: n for n in points}
    found = repository.resolve([*wanted.values(), *points])
    commits = {name: found.get(wanted[name]) or found.get(name, "") for name in points}
    if missing := [wanted[name] for name, commit in commits.items() if not commit]:
        raise UsageError(
            f"{option('repo', repository.path)}: the repository has no commit or tag "
            f"{listing(map(excerpt, missing))}. Fetch them (in a shallow clone, with `git fetch "
            "--unshallow --tags`), or leave the repository out."
        )
    return commits


def _recorded_commit(runs: Sequence[Run]) -> str:
    labelled = (runs[0].labels.get(label, "") for label in _COMMIT_LABELS)
    return next(filter(None, labelled), runs[0].origin.commit)
