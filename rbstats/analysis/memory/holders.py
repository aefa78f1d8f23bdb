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
    label, ends = _labels(dump, numbers), np.cumsum(dump.reference_counts)
    owners = _owners(dump, label == numbers["Thread"])
    title = owners | {row: _ROOTS.get(name, "Ruby's VM") for row, name in dump.roots.items()}
    parent, owner = np.full(len(label), -1, np.int32), np.zeros(len(label), np.int32)

    def spread(starts: list[int], stops: NDArray[np.bool_]) -> None:
        """Reach all that is new, breadth first, but go no further than any of ``stops``."""
        for row in starts:
            if parent[row] < 0:
                parent[row], owner[row] = row, numbers[title[row]]
        rows = np.array(starts, np.int64)
        while len(rows):
            counts = dump.reference_counts[rows]
            shift = np.repeat(ends[rows] - np.cumsum(counts), counts)
            held = np.append(dump.references[shift + np.arange(len(shift))], dump.class_row[rows])
            by = np.append(np.repeat(rows, counts), rows)
            new = np.flatnonzero((held >= 0) & (parent[held] < 0))
            # Of several references to one object, the first wins.
            new = new[np.sort(np.unique(held[new], return_index=True)[1])]
            rows = held[new]
            parent[rows], owner[rows] = by[new], owner[by[new]]
            rows = rows[~stops[rows]]

    # In stages, so that the paths that say most are found first.
    is_code = dump.is_kind(_CODE.__contains__)
    spread([*owners, *(row for row, name in dump.roots.items() if name == _GLOBALS)], is_code)
    spread([row for row, name in dump.roots.items() if name != _STACK], is_code)
    spread([*np.flatnonzero(is_code & (parent >= 0)).tolist(), *dump.roots], np.zeros_like(is_code))
    return Holders(label, parent, owner)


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
