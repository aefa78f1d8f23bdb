"""Counting the live objects of one process's heap dumps, and checking that they are that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from rbstats.analysis.memory.holders import Holders, find_holders
from rbstats.analysis.result import Entry
from rbstats.errors import UsageError, naming
from rbstats.model.units import Floats
from rbstats.read.formats.heap_dump import Dump, Ints, numbering, read_dump
from rbstats.read.paths import InputPath

UNTRACED = 0

_CORE = ("Object", "Kernel", "String", "Array", "Hash")  # Compaction never moves these.
_USED_STACK = 4096
_MIXER = np.int64(-0x61C8864680B583EB)
# Compaction can leave an object with the allocation record of another.
_STRAY_OBJECTS, _STRAY_SHARE = 50, 0.02


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects, or groups of them: one value in each array for each. Words are numbered."""

    label: Ints
    line: Ints  # The file's number in the upper 32 bits, and the line in the lower.
    holder: Ints  # Likewise, the owner and the class of the object that refers to it.
    generation: Ints

    def take(self, which: Ints) -> Objects:
        return Objects(*(each[which] for each in vars(self).values()))


@dataclass(frozen=True, eq=False, repr=False)
class DumpCount(Entry):
    """One dump: its ``file``, its live ``objects``, their ``bytes``, and the ``untraced`` ones."""

    file: str
    objects: int
    bytes: int
    untraced: int
    groups: Objects = field(repr=False)
    amounts: Floats = field(repr=False)  # By group, and then objects and bytes.
    core_addresses: set[int] = field(repr=False)
    fingerprint: tuple[int, int, int] = field(repr=False)
    generation: int = field(repr=False)  # The latest; -1 without tracing.
    bad_rows: int = field(repr=False)


@dataclass(frozen=True, eq=False)
class Census:
    """The live objects of every dump, in groups that agree in all of :class:`Objects`."""

    dumps: Sequence[DumpCount]
    groups: Objects
    amounts: Floats  # By dump, by group, and then objects and bytes.
    words: list[str]
    # Of the last dump, for finding examples.
    holders: Holders
    objects: Objects
    size: Ints


def take_census(files: Sequence[InputPath]) -> Census:
    """Only one dump's objects are in memory at a time."""
    numbers = numbering()
    counts = [_survey(file, numbers)[0] for file in files[:-1]]
    last, holders, objects, size = _survey(files[-1], numbers)
    counts.append(last)
    groups, amounts = _side_by_side(counts)
    _check(counts, groups, amounts)
    return Census(counts, groups, amounts, list(numbers), holders, objects, size)


def _survey(
    file: InputPath, numbers: defaultdict[str, int]
) -> tuple[DumpCount, Holders, Objects, Ints]:
    with naming(file.path):
        dump = read_dump(file.stored_at)
    holders = find_holders(dump, numbers)
    objects = _objects(dump, holders, np.array([numbers[name] for name in dump.files]))
    # A thread is charged for its whole stack, which is reserved but mostly never used.
    has_stack = np.isin(objects.label, [numbers["Thread"], numbers["Fiber"]])
    dump.size[has_stack] = dump.size[has_stack].clip(max=_USED_STACK)
    return _count(file.path, dump, objects), holders, objects, dump.size


def grouped(*columns: Ints) -> tuple[Ints, Ints]:
    """The first row of each distinct combination of values, and the combination of each row."""
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:  # A 64-bit hash, as sorting several columns takes far longer.
        key = (key ^ key >> 29) * _MIXER + column
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    return first, group


def totals(group: Ints, amounts: Floats) -> Floats:
    """The objects and the bytes of each group, as ``amounts`` has them for each member."""
    return np.column_stack([np.bincount(group, column) for column in amounts.T])


def _objects(dump: Dump, holders: Holders, files: Ints) -> Objects:
    """Garbage, which is in a dump until the next collection, gets no label.

    Nor does what the collector makes for itself, such as the keys of GC.compact's answer.
    """
    is_collectors = np.array([name == "<internal:gc>" for name in dump.files])[dump.file]
    return Objects(
        label=np.where((holders.parent >= 0) & ~is_collectors, holders.label, 0),
        line=np.where(dump.file > 0, files[dump.file] << 32 | dump.line, UNTRACED),
        holder=holders.owner.astype(np.int64) << 32 | holders.label[holders.parent],
        generation=dump.generation,
    )


def _count(path: str, dump: Dump, objects: Objects) -> DumpCount:
    rows = np.flatnonzero(objects.label)
    live = objects.take(rows)
    first, group = grouped(*vars(live).values())
    return DumpCount(
        file=path,
        objects=len(rows),
        bytes=int(dump.size[rows].sum()),
        untraced=int(np.count_nonzero(live.line == UNTRACED)),
        groups=live.take(first),
        amounts=totals(group, np.column_stack([np.ones(len(rows)), dump.size[rows]])),
        core_addresses={int(dump.address[at]) for at, name in dump.names.items() if name in _CORE},
        fingerprint=(len(dump.address), int(dump.address.sum()), int(dump.size.sum())),
        generation=int(dump.generation.max()),
        bad_rows=dump.bad_rows,
    )


def _side_by_side(counts: Sequence[DumpCount]) -> tuple[Objects, Floats]:
    every = Objects(
        *map(np.concatenate, zip(*(vars(c.groups).values() for c in counts), strict=True))
    )
    first, group = grouped(*vars(every).values())
    amounts = np.zeros((len(counts), len(first), 2))
    dump = np.repeat(np.arange(len(counts)), [len(each.amounts) for each in counts])
    amounts[dump, group] = np.concatenate([each.amounts for each in counts])
    return every.take(first), amounts


def _check(counts: Sequence[DumpCount], groups: Objects, amounts: Floats) -> None:
    """The dumps must be of one process, and in order."""
    first, cohort = grouped(groups.line, groups.generation)
    generation = groups.generation[first]
    sizes = {c: totals(cohort, each)[:, 0] for c, each in zip(counts, amounts, strict=True)}
    in_order = sorted(counts, key=lambda each: each.generation)
    for earlier, later in pairwise(in_order):
        both = f"{earlier.file} and {later.file}"
        if earlier.fingerprint == later.fingerprint:
            raise UsageError(f"{both} are the same dump. Take another, after more work.")
        # Forked workers share their addresses, but each has old objects that the other never had.
        old = (generation >= 0) & (generation < earlier.generation)
        strays = (sizes[later] - sizes[earlier])[old].clip(min=0).sum()
        one, other = earlier.core_addresses, later.core_addresses
        is_other = one and other and one.isdisjoint(other)
        if is_other or strays > _STRAY_OBJECTS + _STRAY_SHARE * sizes[later][old].sum():
            raise UsageError(
                f"{both} are dumps of different processes, whose objects cannot be compared. "
                "Take every dump from the same pid, with no restart in between."
            )
    if in_order != list(counts):
        raise UsageError(
            "the dumps are out of order. Give the earliest first: "
            + " ".join(each.file for each in in_order)
        )
