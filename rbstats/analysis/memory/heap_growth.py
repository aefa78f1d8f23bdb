"""What grew between heap dumps, by class and by line. docs/memory.md explains the method.

Objects are counted, and never matched by address: addresses are reused, and compaction moves them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from rbstats.analysis.memory.census import (
    UNTRACED,
    Census,
    DumpCount,
    Objects,
    grouped,
    take_census,
    totals,
)
from rbstats.analysis.memory.holders import Steps
from rbstats.analysis.result import Entries, Entry, key
from rbstats.model.findings import Finding
from rbstats.model.units import Floats
from rbstats.read.formats.heap_dump import Ints
from rbstats.read.paths import InputPath

LEAST_OBJECTS, LEAST_BYTES = 40, 64 * 1024  # Taking a dump leaves a few objects of its own.

_EXAMPLES = 15
_BYTES_AN_ENTRY = 128  # More than a Hash or an Array takes for each thing in it.
_MOST_LINES = 200


@dataclass(frozen=True, eq=False, repr=False)
class ClassGrowth(Entry):
    """How many more ``objects`` of the class ``name`` there are, and their ``bytes``."""

    name: str
    objects: int
    bytes: int


@dataclass(frozen=True, eq=False, repr=False)
class LineGrowth(Entry):
    """What grew at one line or, for untraced objects, under one holder.

    Attributes:
        file, line: Where the objects were made; None if they are untraced.
        objects, bytes: By how much they grew.
        kind: The class of a typical one.
        held_by: The shortest path to it, such as ``module Ledger > Hash > Receipt``.
        holder_file, holder_line: Where the object that they pile up in was made, which is often
            the line that names it; None if it is untraced, or is a class or a module.
        still_growing: Whether they also grew between the last two dumps; None with only two.
        bytes_per_request: Where rbstats sent the requests.
    """

    file: str | None
    line: int | None
    objects: int
    bytes: int
    kind: str
    held_by: str
    holder_file: str | None
    holder_line: int | None
    still_growing: bool | None
    steps: Steps = field(repr=False)  # All of ``held_by``, which leaves out a long path's middle.
    of_its_kind: int = field(repr=False)  # One line often makes objects of several classes.
    example: int = field(repr=False)  # The typical object's row in the last dump.
    bytes_per_request: float | None = None

    def holds(self, inner: LineGrowth) -> bool:
        depth = len(self.steps)
        is_inside = depth < len(inner.steps) and inner.steps[:depth] == self.steps
        is_alike = self.still_growing == inner.still_growing
        return is_inside and is_alike and self.objects >= LEAST_OBJECTS


@dataclass(frozen=True, eq=False, repr=False)
class HeapGrowth(Entry):
    """What grew between heap dumps, the most bytes first.

    Attributes:
        classes: The growth of each class.
        sites: The growth at each line, with its holder.
        piles: The sites that no other site holds. Their ``bytes`` include what they hold.
        dumps: The size of each dump.
        requests: In how many the growth arrived, if rbstats sent them.
    """

    classes: Entries[ClassGrowth]
    sites: Entries[LineGrowth]
    dumps: Entries[DumpCount]
    requests: int | None = None

    def of_an_app(self, folder: Path, requests: int) -> HeapGrowth:
        """With paths from the app's folder, and the requests in which the growth arrived."""
        sites = (
            replace(
                x,
                file=x.file and x.file.removeprefix(f"{folder}/"),
                holder_file=x.holder_file and x.holder_file.removeprefix(f"{folder}/"),
                bytes_per_request=x.bytes / requests,
            )
            for x in self.sites
        )
        dumps = (replace(each, file=os.path.basename(each.file)) for each in self.dumps)
        return HeapGrowth(self.classes, Entries(sites), Entries(dumps), requests)

    @key
    def piles(self) -> Entries[LineGrowth]:
        """One leaked record is many sites: its own line, and those of all that is in it."""
        sizes: dict[LineGrowth, int] = {}
        for site in sorted(self.sites, key=lambda each: len(each.steps)):
            pile = next((each for each in sizes if each.holds(site)), site)
            sizes[pile] = sizes.get(pile, 0) + site.bytes
        piles = (
            replace(site, bytes=size, bytes_per_request=self.requests and size / self.requests)
            for site, size in sizes.items()
        )
        return Entries(sorted(piles, key=_largest_first))

    @property
    def has_shrunk(self) -> bool:
        """Without tracing, that is the only sign that dumps are out of order."""
        first, last = self.dumps[0], self.dumps[-1]
        return last.untraced == last.objects and last.objects < first.objects - 5 * LEAST_OBJECTS


def heap_growth(files: Sequence[InputPath]) -> tuple[HeapGrowth, list[Finding]]:
    """A cell is the objects of one class, line and holder, whenever they were made."""
    census, moved = _with_lost_lines(take_census(files))
    first, cell = grouped(census.groups.label, census.groups.line, census.groups.holder)
    cells = census.groups.take(first)
    grown, lately = _growth(census, cells, cell)
    place = _by_place(cells)
    lines = _lines(census, cells, place, grown, lately)
    containers = _containers(census, lines)
    grown[np.isin(place, containers)] = 0
    lines = {each: line for each, line in lines.items() if each not in containers}
    growth = HeapGrowth(
        _classes(census, cells, grown, listed=grown * np.isin(place, list(lines))[:, None]),
        Entries(sorted(lines.values(), key=_largest_first)),
        Entries(census.dumps),
    )
    return growth, list(_findings(growth, moved))


def _largest_first(growth: LineGrowth | ClassGrowth) -> tuple[int, int]:
    return -growth.bytes, -growth.objects


def _with_lost_lines(census: Census) -> tuple[Census, int]:
    """In older Rubies, an object that is moved by compaction loses its line.

    Untraced objects cannot otherwise multiply while tracing is on. Those that did get the line
    that made most of their class under their holder.
    """
    groups, objects = census.groups, census.amounts[:, :, 0]
    is_untraced = groups.line == UNTRACED
    _, family = grouped(groups.label, groups.holder)
    gained = np.bincount(family, (objects[-1] - objects[0]) * is_untraced)
    of_class = np.bincount(groups.label, objects[-1] - objects[0])
    line, generation, moved = groups.line.copy(), groups.generation.copy(), 0
    for each in np.flatnonzero(gained >= LEAST_OBJECTS / 10):
        members = family == each
        traced = np.flatnonzero(members & ~is_untraced)
        if len(traced) and of_class[groups.label[traced[0]]] >= gained[each] / 2:
            first, which = grouped(line[traced])
            counts = np.array([np.bincount(which, dump[traced]) for dump in objects])
            likeliest = np.argmax(np.ptp(counts, axis=0) + counts.max(axis=0) / 1000)
            line[members & is_untraced], generation[members] = line[traced[first[likeliest]]], -1
            moved += int(gained[each])
    return replace(census, groups=replace(groups, line=line, generation=generation)), moved


def _growth(census: Census, cells: Objects, cell: Ints) -> tuple[Floats, Floats]:
    """How much each cell grew, and how much it changed between the last two dumps."""
    amounts = np.array([totals(cell, each) for each in census.amounts])
    net = amounts[-1] - amounts[0]
    # A full cache only swaps objects of one line for those of another, or for untraced ones.
    grown = _at_most(net.clip(min=0), net, grouped(cells.label, cells.holder)[1])
    # And an object that is found by another path is not new.
    grown = _at_most(grown, net, grouped(cells.label, cells.line)[1])
    if len(amounts) > 2:
        grown = _at_most(grown, _survivors(census, cell), _by_place(cells, cells.label))
    return grown, amounts[-1] - amounts[-2]


def _at_most(grown: Floats, limits: Floats, group: Ints) -> Floats:
    """``grown``, scaled down in each group in which it adds up to more than ``limits`` does."""
    share = totals(group, limits) / totals(group, grown).clip(min=1e-9)
    return np.asarray(grown * share.clip(0, 1)[group])


def _survivors(census: Census, cell: Ints) -> Floats:
    """What arrived before the last dump but one, and is still in the last."""
    groups = census.groups
    cohort = _by_place(groups, groups.label, groups.generation)
    first, before_last, last = (totals(cohort, census.amounts[at]) for at in (0, -2, -1))
    stayed = (np.minimum(before_last, last) - first).clip(min=0)
    return totals(cell, (stayed / np.bincount(cohort)[:, None])[cohort])


def _by_place(objects: Objects, *others: Ints) -> Ints:
    """Groups by line or, for what is untraced, by class and holder."""
    untraced = objects.line == UNTRACED
    return grouped(objects.line, objects.label * untraced, objects.holder * untraced, *others)[1]


def _lines(
    census: Census, cells: Objects, place: Ints, grown: Floats, lately: Floats
) -> dict[int, LineGrowth]:
    """The places that grew enough, by their numbers."""
    amounts, changes = totals(place, grown).round(), totals(place, lately)
    chosen = np.flatnonzero(_is_enough(amounts))
    chosen = chosen[np.argsort(-amounts[chosen, 1], kind="stable")][:_MOST_LINES]
    found = {}
    for each in chosen.tolist():
        members = np.flatnonzero(place == each)
        row, steps = _typical(census, cells.take(members), grown[members])
        file, line = _file_and_line(census, int(cells.line[members[0]]))
        holder_file, holder_line = _file_and_line(census, _line_of_holder(census, row))
        label = census.holders.label[row]
        found[each] = LineGrowth(
            file=file,
            line=line,
            objects=int(amounts[each, 0]),
            bytes=int(amounts[each, 1]),
            kind=census.words[label],
            held_by=" > ".join(steps if len(steps) < 10 else (*steps[:4], "...", *steps[-4:])),
            holder_file=holder_file,
            holder_line=holder_line,
            still_growing=_goes_on(amounts[each], changes[each]) if len(census.dumps) > 2 else None,
            steps=steps,
            of_its_kind=round(grown[members[cells.label[members] == label], 0].sum()),
            example=row,
        )
    return found


def _file_and_line(census: Census, both: int) -> tuple[str | None, int | None]:
    file, line = divmod(both, 2**32)
    return (census.words[file], line) if file else (None, None)


def _line_of_holder(census: Census, row: int) -> int:
    """Of the nearest object on its path that is older than the first dump.

    Anything newer is part of the leak. The path's last row is its owner, which has a name.
    """
    objects, first = census.objects, census.dumps[0].generation
    path = census.holders.path_to(row)[1:-1]
    older = (x for x in path if objects.label[x] and objects.generation[x] < first)
    return next((int(objects.line[each]) for each in older), UNTRACED)


def _is_enough(amounts: Floats) -> NDArray[np.bool_]:
    return np.asarray((amounts >= (LEAST_OBJECTS, LEAST_BYTES)).any(axis=-1))


def _goes_on(before: Floats, lately: Floats) -> bool:
    """A cache that is nearly full still gains a little."""
    share = 1 / 10 if _is_enough(lately) else 1 / 2
    measure = 0 if before[0] >= LEAST_OBJECTS else 1
    return bool(lately[measure] >= share * before[measure])


def _containers(census: Census, lines: dict[int, LineGrowth]) -> list[int]:
    """A Hash that only made room for a leak is its holder, and not a second leak."""
    holders = census.holders
    on_paths = {step for line in lines.values() for step in holders.path_to(line.example)[1:]}
    return [
        each
        for each, line in lines.items()
        if line.objects < LEAST_OBJECTS
        and line.example in on_paths
        and line.bytes <= _BYTES_AN_ENTRY * np.count_nonzero(holders.parent == line.example)
    ]


def _typical(census: Census, cells: Objects, grown: Floats) -> tuple[int, Steps]:
    """An object of the last dump, and its path. A record says more than the strings in it."""
    is_many = grown[:, 0].sum() >= LEAST_OBJECTS
    weight, label = grown[:, 0 if is_many else 1], census.objects.label
    leading = [at for at in np.argsort(-weight)[:3] if weight[at] >= weight.max() / 4]
    examples = [_example(census, cells.take(at), is_many) for at in leading]
    path = {row: census.holders.path_to(row) for row, _ in examples}
    holding = [each for each in examples if label[each[0]] in label[path[examples[0][0]]]]
    return min(holding, key=lambda each: len(path[each[0]]))


def _example(census: Census, cell: Objects, is_many: bool) -> tuple[int, Steps]:
    """Of many new objects, one on the commonest path; or else the largest."""
    objects = census.objects
    rows = np.flatnonzero((objects.holder == cell.holder) & (objects.label == cell.label))
    if (at_line := objects.line[rows] == cell.line).any():
        rows = rows[at_line]
    if not is_many:
        rows = rows[[np.argmax(census.size[rows])]]
    sample = rows[:: len(rows) // _EXAMPLES + 1].tolist()
    paths = [census.holders.steps_to(row, census.words) for row in sample]
    commonest = mode(paths)
    return sample[paths.index(commonest)], commonest


def _classes(census: Census, cells: Objects, grown: Floats, listed: Floats) -> Entries[ClassGrowth]:
    """What the sites hold, or more if the class also grew by a little at many lines."""
    net = totals(census.groups.label, census.amounts[-1] - census.amounts[0])
    at_sites, anywhere = totals(cells.label, listed), totals(cells.label, grown)
    amounts = np.maximum(at_sites, np.minimum(anywhere, net)).round()
    found = (
        ClassGrowth(census.words[label], int(amounts[label, 0]), int(amounts[label, 1]))
        for label in np.flatnonzero(_is_enough(amounts))
    )
    return Entries(sorted(found, key=lambda each: (_largest_first(each), each.name)))


def _findings(growth: HeapGrowth, moved: int) -> Iterator[Finding]:
    first, last = growth.dumps[0], growth.dumps[-1]
    if last.untraced == last.objects:
        yield Finding("untraced")
    if growth.has_shrunk:
        fewer = first.objects - last.objects
        yield Finding("heap-shrank", first=first.file, last=last.file, fewer=fewer)
    if moved >= LEAST_OBJECTS:
        yield Finding("lines-lost", count=moved)
    if bad_rows := sum(each.bad_rows for each in growth.dumps):
        yield Finding("rows-skipped", count=bad_rows)
    if growth.sites and len(growth.dumps) == 2:
        yield Finding("two-dumps")
