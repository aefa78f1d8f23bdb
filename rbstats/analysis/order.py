"""The one order of commits, nights or versions: for a history, and for choosing a baseline."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.labels import natural_key
from rbstats.model.run import Run
from rbstats.phrases import excerpt, listing, option
from rbstats.read.dates import AmbiguousDatesError, looks_like_a_date, moments
from rbstats.read.git import Repository

Basis = Literal["repo", "dates", "label", "rows"]
RunsByPoint = Mapping[str, Sequence[Run]]

_HASH = re.compile(r"[0-9a-f]{4,64}", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d{1,30}")
_NO_DATE = re.compile(r"\d\d?[.-]\d\d?[.-]\d{1,3}\b|\d{4}\D\d+\D\d+[-._]")  # 3.4.10, 2024-03-01-2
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
    findings: Sequence[Finding] = ()
    commits: Mapping[str, str] = field(default_factory=dict)


def short(point: str) -> str:
    """A point's name, with a whole hash abbreviated as Git does."""
    return point[:8] if len(point) >= 40 and _HASH.fullmatch(point) else point


def in_order(
    batches: Sequence[Batch],
    label: str | None,
    repo: str | os.PathLike[str] | None = None,
    *,
    runs: Sequence[Run] = (),
) -> tuple[list[Batch], Sequence[Finding]]:
    """Batches that were split by a label, oldest first, and what to know about that order.

    ``runs`` are their runs as they were read, before the split sorted them. Without a label the
    batches are inputs or variants, which stay as they were given unless there is a repository.
    """
    named = {b.members[0].labels.get(label, b.name) if label else b.name: b for b in batches}
    if label in (None, "variant") and repo is None:
        _refuse_sorted_hashes(list(named), "input", by_file_name=False)
        return list(batches), []
    points = {name: batch.members for name, batch in named.items()}
    order = order_of(points, label or "input", runs, repo, numbers_first=True)
    return [named[name] for name in order.names], order.findings


def order_of(
    points: RunsByPoint,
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
    labels ``within`` split the runs into series, each of which may list the points afresh.
    """
    names = list(points)
    keys, dates = _label_keys(names, label), _first_dates(points)
    all_dated = len(dates) == len(names)
    if repo is not None:
        commits = _commits(points, label, Repository(repo))
        place = Repository(repo).places(commits.values())
        names.sort(key=lambda name: (place[commits[name]], (keys or dates).get(name, 0)))
        return Order(names, "repo", commits=commits)
    if keys and all_dated and not numbers_first and all(map(_WHOLE.fullmatch, names)):
        names.sort(key=lambda name: (dates[name], keys[name]))
        falls = [
            Finding("order-uncertain/numbers", label=label, earlier=earlier, later=later)
            for earlier, later in pairwise(names)
            if keys[later] < keys[earlier]
        ]
        return Order(names, "dates", falls[:1])
    if keys:
        return Order(sorted(names, key=keys.__getitem__), "label")
    in_files = len({own[0].origin.source for own in points.values()}) == len(points)
    try:
        names = _as_listed(names, label, runs, within)
    except CycleError:
        if not all_dated:
            raise _unknown(label, "the benchmarks list them in different orders") from None
    if not all_dated:
        _refuse_sorted_hashes(names, label, by_file_name=in_files)
    return _by_dates_and_rows(names, dates, label, in_files=in_files)


def _by_dates_and_rows(
    listed: list[str], dates: Mapping[str, float], label: str, *, in_files: bool
) -> Order:
    """The rows settle what the dates leave open, if the dates show which way the rows run."""
    steps = np.diff([dates[name] for name in listed if name in dates])
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    names = listed[::-1] if falling > rising else listed  # Git lists the newest first.
    rows_tell = len(steps) and min(rising, falling) <= len(steps) / 10 and not in_files
    if len(dates) < len(names):
        key = "order-uncertain/undated" if rows_tell else "order-assumed/rows"
        finding = Finding(key, label=label, oldest=short(names[0]), newest=short(names[-1]))
        return Order(names, "rows", [finding])
    names = sorted(names, key=dates.__getitem__)
    tied = {
        short(name): None for a, b in pairwise(names) if dates[a] == dates[b] for name in (a, b)
    }
    if rows_tell or not tied:
        return Order(names, "dates")
    key = "order-assumed/tied" if short(names[-1]) in tied else "order-uncertain/tied"
    return Order(names, "dates", [Finding(key, label=label, points=list(tied))])


def _as_listed(
    names: Sequence[str], label: str, runs: Iterable[Run], within: Sequence[str]
) -> list[str]:
    """The order of the rows. Raises CycleError if the benchmarks disagree on it.

    A table may list one benchmark after another, and the first may lack some points. So each
    benchmark's own order is kept, and first appearance only settles the rest.
    """
    wanted, place = set(names), dict[str, int]()
    chains: dict[tuple[str | None, ...], dict[int, None]] = {}
    for run in runs:
        if (name := run.labels.get(label, "")) in wanted:
            chain = chains.setdefault(tuple(map(run.labels.get, within)), {})
            chain[place.setdefault(name, len(place))] = None
    first_seen = [*place, *(name for name in names if name not in place)]
    sorter = TopologicalSorter[int](dict.fromkeys(range(len(names)), ()))
    for before, after in {pair for chain in chains.values() for pair in pairwise(chain)}:
        sorter.add(after, before)
    sorter.prepare()
    merged, ready = [], list[int]()
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        sorter.done(index := heapq.heappop(ready))
        merged.append(first_seen[index])
    return merged


def _unknown(label: str, why: str) -> UsageError:
    return UsageError(
        f"the order of each {label} cannot be known: {why}. Name the Git repository with "
        f"{option('repo')}, or give each run a date."
    )


def _are_hashes(names: Sequence[str]) -> bool:
    hashes = [name for name in names if _HASH.fullmatch(name)]
    return 2 * len(hashes) > len(names) and not all(name.isdigit() for name in hashes)


def _refuse_sorted_hashes(names: list[str], label: str, *, by_file_name: bool) -> None:
    """A folder's listing, a shell's glob and a grouped table all put hashes in this order."""
    if len(names) >= (2 if by_file_name else _NEVER_SORTED_BY_CHANCE) and _are_hashes(names):
        alphabetical = sorted(names), sorted(names, key=natural_key)
        if names in alphabetical or names[::-1] in alphabetical:
            raise _unknown(label, "they are hashes in alphabetical order, which is not their age")


def _label_keys(names: Sequence[str], label: str) -> dict[str, Any]:
    """A sort key for each name, if they are all numbers, all dates or all versions."""
    if all(map(_WHOLE.fullmatch, names)):
        abbreviated = label.casefold() in _COMMIT_LABELS and min(map(len, names)) >= 7
        return {} if abbreviated else {name: int(name) for name in names}
    if _are_hashes(names) and len({name.rstrip("0123456789") for name in names}) > 1:
        return {}
    has_a_fraction = any(re.fullmatch(r"0\.0\d+", name) for name in names)  # 0.05 is no version.
    if has_a_fraction and all(re.fullmatch(r"\d+\.\d+", name) for name in names):
        return {name: float(name) for name in names}
    return _dates_in({name: name for name in names}, label) or _version_keys(names)


def _dates_in(written: Mapping[str, str], label: str) -> dict[str, float]:
    """Each point's text as a date. Empty unless they all are dates."""
    texts = list(written.values())
    are_dates = (looks_like_a_date(text) or re.fullmatch(r"20\d{6}", text) for text in texts)
    if not all(are_dates) or any(map(_NO_DATE.match, texts)):
        return {}
    try:
        return dict(zip(written, moments(texts).tolist(), strict=True))
    except AmbiguousDatesError:
        raise UsageError(
            f"{label} has dates such as {excerpt(texts[0])}, whose order depends on whether the "
            "day or the month comes first. Write them as 2024-03-01."
        ) from None
    except ValueError:
        return {}


def _version_keys(names: Sequence[str]) -> dict[str, Any]:
    """``3.4.0-rc1``, ``3.4.0``, ``3.10.0``, ``head``; or ``build-9``, ``build-10``."""
    keys: dict[str, Any] = {}
    prefixes, unhashed = set(), set()
    for name in names:
        text = name.casefold()
        if found := _VERSION.fullmatch(text):
            prefix, numbers, rest = found.groups()
            prefixes.add(prefix.removesuffix("v"))
            stage = -1 if _PRERELEASE.match(rest) else 1 if rest else 0
            keys[name] = ([int(n) for n in re.split("[._]", numbers)], stage, natural_key(rest))
        elif re.split(r"[-_ ]", text)[-1] in _TIPS:
            keys[name] = ([float("inf")], 0, natural_key(text))
        else:
            return {}
        unhashed.add(re.sub(r"[0-9a-f]{7,}$", "", text) if re.search("[a-f]", text[-7:]) else text)
    # In 2024-03-01-9fceb02 and 2024-03-01-1a2b3c4, only the hashes would decide.
    return keys if len(prefixes) == 1 and len(unhashed) == len(names) else {}


def _first_dates(points: RunsByPoint) -> dict[str, float]:
    """When each dated point was first measured. Empty if they were measured in turns."""
    spans: dict[str, tuple[float, float]] = {}
    for label in _DATE_LABELS:  # Such as the one that '{date}-{commit}.json' captures.
        written = {name: runs[0].labels.get(label, "") for name, runs in points.items()}
        spans = spans or {name: (day, day) for name, day in _dates_in(written, label).items()}
    for name, runs in points.items():
        if times := [time for time in map(_started, runs) if time is not None]:
            spans[name] = min(times), max(times)
    overlaps = sum(earlier[1] > later[0] for earlier, later in pairwise(sorted(spans.values())))
    in_sequence = len(set(spans.values())) > 1 and 2 * overlaps < len(spans)
    return {name: start for name, (start, _) in spans.items() if in_sequence}


def _started(run: Run) -> float | None:
    """One revision's stretch of a log began with its own first request, not with the log."""
    clock = run.requests.clock if run.requests is not None else None
    if clock is not None and len(known := clock[~np.isnan(clock)]):
        return float(known.min())
    return run.origin.started


def _commits(points: RunsByPoint, label: str, repository: Repository) -> dict[str, str]:
    """Each point's commit: the one that it names, or else the one that its runs record."""
    wanted = {
        name: name if label.casefold() in _COMMIT_LABELS else _recorded_commit(runs[0]) or name
        for name, runs in points.items()
    }
    found = repository.resolve([*wanted.values(), *points])
    commits = {name: found.get(wanted[name]) or found.get(name, "") for name in points}
    if missing := [wanted[name] for name, commit in commits.items() if not commit]:
        raise UsageError(
            f"{option('repo', repository.path)}: the repository has no commit or tag "
            f"{listing(map(excerpt, missing))}. Fetch them (in a shallow clone, with `git fetch "
            "--unshallow --tags`), or leave the repository out."
        )
    return commits


def _recorded_commit(run: Run) -> str:
    return next(filter(None, map(run.labels.get, _COMMIT_LABELS)), run.origin.commit)
