"""Who holds each object of a heap dump: the shortest paths from classes, threads and roots."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from rbstats.read.formats.heap_dump import Dump, Ints

Steps = tuple[str, ...]

_GLOBALS, _STACK = "global_tbl", "machine_context"
_ROOTS = {_GLOBALS: "global variable", _STACK: "machine stack", "finalizers": "finalizer"}
# Code caches the constants that it uses, but the constant's module is the one that holds them.
_CODE = ("iseq", "constcache", "callcache", "callinfo")
_NOT_OBJECTS = ("ROOT", "SHAPE", "IMEMO", "ICLASS", "NONE", "ZOMBIE", "MOVED")
_METACLASSES = ("Class", "Module")  # Before Ruby 3.0, a singleton class has the name of its class.
_ADDRESS = re.compile(r":0x[0-9a-f]+")
_INTERNAL = " (internal)"
_MOST_STEPS = 200


@dataclass(frozen=True, eq=False)
class Holders:
    """One value in each array for each row of a dump. ``label`` and ``owner`` number words."""

    label: Ints  # Its class; 0 for what Ruby code cannot see, such as an IMEMO.
    parent: Ints  # The row before it on its path; its own at the start, and -1 for garbage.
    owner: Ints  # What its path starts at, such as "module Ledger".

    def path_to(self, row: int) -> list[int]:
        """From the row itself up to its owner, or as far as is worth following."""
        rows = [row]
        while self.parent[rows[-1]] != rows[-1] and len(rows) < _MOST_STEPS:
            rows.append(int(self.parent[rows[-1]]))
        return rows

    def steps_to(self, row: int, words: list[str]) -> Steps:
        """Its owner, and then the class of each object on the way."""
        path = self.path_to(row)
        labels = [words[self.label[each]] for each in reversed(path[1:-1]) if self.label[each]]
        steps = [label for label in labels if not label.endswith(_INTERNAL)]
        steps += [words[self.label[row]]] if len(path) > 1 else []
        # A linked list is two steps, however long it is.
        steps = [label for label, same in groupby(steps) for _ in list(same)[:2]]
        return words[self.owner[row]], *steps


def find_holders(dump: Dump, numbers: defaultdict[str, int]) -> Holders:
    """``numbers`` gives each word a number, the same in every dump."""
    label = _labels(dump, numbers)
    owners = _owners(dump, label == numbers["Thread"])
    title = owners | {row: _ROOTS.get(name, "Ruby's VM") for row, name in dump.roots.items()}
    search = _Search(dump, {row: numbers[text] for row, text in title.items()})
    is_code = dump.is_kind(_CODE.__contains__)
    search.spread(
        [*owners, *(row for row, name in dump.roots.items() if name == _GLOBALS)], is_code
    )
    search.spread([row for row, name in dump.roots.items() if name != _STACK], is_code)
    search.spread([*np.flatnonzero(is_code & (search.parent >= 0)).tolist(), *dump.roots], None)
    return Holders(label, search.parent, search.owner)


def _labels(dump: Dump, numbers: defaultdict[str, int]) -> Ints:
    of_class = np.full(len(dump.kind), numbers["anonymous class"], np.int32)
    for row, name in (dump.names | dump.singletons).items():
        of_class[row] = numbers[_ADDRESS.sub("", name)]
    classless = np.array([numbers[kind.capitalize() + _INTERNAL] for kind in dump.kinds], np.int32)
    label = np.where(dump.class_row >= 0, of_class[dump.class_row], classless[dump.kind])
    label[dump.is_kind(lambda kind: kind == "CLASS")] = numbers["Class"]
    label[dump.is_kind(lambda kind: kind in _NOT_OBJECTS or not kind.isupper())] = 0
    return label


def _owners(dump: Dump, is_thread: NDArray[np.bool_]) -> dict[int, str]:
    """In the order that settles ties: a thread's stack often has in hand what a class holds."""
    named = {
        row: f"{dump.kinds[dump.kind[row]].lower()} {name}"
        for row, name in sorted(dump.names.items(), key=lambda each: each[1])
        if name not in _METACLASSES and not name.startswith("#<")
    }
    return named | dict.fromkeys(np.flatnonzero(is_thread).tolist(), "Thread")


class _Search:
    """Breadth first, in stages, so that the paths that say most are found first."""

    def __init__(self, dump: Dump, titles: dict[int, int]) -> None:
        self._dump, self._titles = dump, titles
        self._first_reference = np.cumsum(dump.reference_counts) - dump.reference_counts
        self.parent = np.full(len(dump.kind), -1, np.int32)
        self.owner = np.zeros(len(dump.kind), np.int32)
        self._claim = np.zeros(len(dump.kind), np.int64)

    def spread(self, starts: list[int], stops: NDArray[np.bool_] | None) -> None:
        """Reach all that is new from these rows, but go no further than any of ``stops``."""
        for row in starts:
            if self.parent[row] < 0:
                self.parent[row], self.owner[row] = row, self._titles[row]
        rows: Ints = np.array(starts, np.int64)
        while len(rows):
            rows = self._step(rows)
            rows = rows if stops is None else rows[~stops[rows]]

    def _step(self, rows: Ints) -> Ints:
        dump, counts = self._dump, self._dump.reference_counts[rows]
        shift = np.repeat(self._first_reference[rows] - (np.cumsum(counts) - counts), counts)
        held = dump.references[shift + np.arange(len(shift))]
        held = np.concatenate([held, dump.class_row[rows]])
        by = np.concatenate([np.repeat(rows, counts), rows])
        new = np.flatnonzero((held >= 0) & (self.parent[held] < 0))
        # Of several references to one object, the first is written last, and so wins.
        self._claim[held[new[::-1]]] = new[::-1]
        new = new[self._claim[held[new]] == new]
        self.parent[held[new]], self.owner[held[new]] = by[new], self.owner[by[new]]
        return np.asarray(held[new])
