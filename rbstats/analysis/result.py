"""What every result shares: typed attributes that are also its JSON, and every output format."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, overload

from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Note
from rbstats.phrases import counted, listing, option
from rbstats.show.csv import to_csv
from rbstats.show.document import Block, Document, Table
from rbstats.show.html import to_html
from rbstats.show.markdown import to_markdown
from rbstats.show.text import to_text

if TYPE_CHECKING:
    import pandas as pd

_SCHEMA = 1
_RESERVED = {"kind": "class", "from_": "from"}  # JSON keys that Python does not allow as names.
Record = dict[str, Any]
_T = TypeVar("_T")
_E = TypeVar("_E", covariant=True)


class key(cached_property[_E]):
    """An attribute that is worked out on first use, and is a JSON key as a field is."""


@dataclass(frozen=True, eq=False, repr=False)
class Entry:
    """A result, or a part of one. Its public fields and :class:`key` attributes are its JSON.

    Whatever else it keeps, for its words and its figure, has a leading underscore.
    """

    def _keys(self) -> list[str]:
        members = (each for owner in reversed(type(self).__mro__) for each in vars(owner).items())
        computed = (name for name, member in members if isinstance(member, key))
        names = dict.fromkeys([*(each.name for each in fields(self)), *computed])
        return [name for name in names if not name.startswith("_")]

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            if isinstance(value, tuple | list | dict) and value:
                return "{...}" if isinstance(value, dict) else "[...]"
            return f"{value:.6g}" if isinstance(value, float) else repr(value)

        pairs = (f"{name}={shown(getattr(self, name))}" for name in self._keys())
        return f"{type(self).__name__}({', '.join(pairs)})"


class Entries(tuple[_E, ...]):
    """A list in JSON. Entries that have a ``name`` can also be looked up by it."""

    __slots__ = ()

    @overload
    def __getitem__(self, which: SupportsIndex | str) -> _E: ...
    @overload
    def __getitem__(self, which: slice) -> tuple[_E, ...]: ...
    def __getitem__(self, which: Any) -> Any:
        if not isinstance(which, str):
            return super().__getitem__(which)
        named = {entry.name: entry for entry in self if hasattr(entry, "name")}
        return ByName(named)[which]


class ByName(dict[str, _T]):
    """A mapping in Python, and the list of its values in JSON."""

    def __missing__(self, name: str) -> _T:
        raise KeyError(f"nothing here is named {name!r}; there are {listing(self, 12)}")


@dataclass(frozen=True, eq=False, repr=False)
class NoteEntry(Entry):
    """Something to know before trusting a result. ``code`` is stable; ``message`` is not."""

    code: str
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class RejectedRun(Entry):
    """A run that is in no figure. ``reason`` is stable; ``detail`` is not."""

    id: str
    reason: str
    detail: str


@dataclass(frozen=True, eq=False, repr=False)
class BatchEntry(Entry):
    """One batch in a result: its ``name``, and how many runs were ``kept`` and ``rejected``."""

    _batch: Batch

    @key
    def name(self) -> str:
        return self._batch.name

    @key
    def kept(self) -> int:
        return len(self._batch.kept)

    @key
    def rejected(self) -> int:
        return self._batch.rejected_count

    @key
    def rejected_runs(self) -> Entries[RejectedRun]:
        rejections = self._batch.rejections
        return Entries(RejectedRun(run.id, why.reason, why.detail) for run, why in rejections)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Entry, ABC):
    """The answer of an analysis. It prints as text, and displays as tables in Jupyter.

    Its attributes are named as its JSON keys, except that ``class`` is ``kind``. Times are
    seconds, sizes are bytes, and what is undefined is None.
    """

    _batches: Sequence[Batch]
    _notes: Sequence[Note]

    @key
    def schema(self) -> int:
        """The version of the JSON layout."""
        return _SCHEMA

    @key
    def batches(self) -> Entries[BatchEntry]:
        """Each batch, by position or by name."""
        return Entries(BatchEntry(batch) for batch in self._batches)

    @key
    def notes(self) -> Entries[NoteEntry]:
        """What to know before trusting this result."""
        return Entries(NoteEntry(note.code, note.message) for note in self._notes)

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer in one line."""

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The sentences and tables below the headline."""

    @abstractmethod
    def _records(self) -> list[Record]:
        """The main table, one flat record a row."""

    def to_dict(self) -> Record:
        """Everything, as strict JSON: None for what is undefined, labels as strings."""
        whole: Record = as_json(self)
        notes = whole.pop("notes")
        return {"schema": whole.pop("schema"), **whole, "notes": notes}

    def to_frame(self) -> pd.DataFrame:
        """The main table. Times are seconds."""
        import pandas as pd

        return pd.DataFrame(self._records())

    def to_markdown(self) -> str:
        """The whole answer, ready to paste."""
        return to_markdown(document_of(self))

    def __repr__(self) -> str:
        return to_text(document_of(self)).rstrip("\n")

    def _repr_html_(self) -> str:
        return to_html(document_of(self))


def as_json(value: Any) -> Any:
    """Entries as objects, and None for a number that is not finite."""
    if isinstance(value, Entry):
        return {_RESERVED.get(name, name): as_json(getattr(value, name)) for name in value._keys()}
    if isinstance(value, Mapping) and not isinstance(value, ByName):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | ByName):
        items: Iterable[Any] = value.values() if isinstance(value, ByName) else value
        return [as_json(item) for item in items]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def document_of(result: Result) -> Document:
    blocks = [*result._blocks(), *rejected_table(result._batches)]
    return Document(result.headline, blocks, result._notes)


def csv_of(result: Result) -> str:
    """The main table. Its first row also carries the rejected runs and the notes."""
    rejected = "; ".join(
        f"{batch.name} run {run.id}: {why.reason}: {why.detail}"
        for batch in result._batches
        for run, why in batch.rejections
    )
    notes = " ".join(f"{note.message} [{note.code}]" for note in result.notes)
    first, *rest = as_json(result._records()) or [{}]
    columns = {name: first.get(name) for record in (first, *rest) for name in record}
    return to_csv([{**columns, "rejected_runs": rejected, "notes": notes}, *rest])


def rejected_table(batches: Sequence[Batch], title: str = "Rejected runs") -> list[Block]:
    rows = [(b.name, run.id, why.reason, why.detail) for b in batches for run, why in b.rejections]
    header = ("batch", "run", "reason", "detail")
    return [Table(header, rows, title, words=range(4))] if rows else []


def run_counts(batches: Sequence[Batch], whole: Sequence[Batch] = ()) -> str:
    """``12 runs each, none rejected``, and how bare numbers were read.

    Where the batches are groups, which may overlap, rejections are counted in ``whole``.
    """
    kept = [len(batch.kept) for batch in batches]
    if len(set(kept)) == 1:
        runs = counted(kept[0], "run") + (" each" if len(kept) > 1 else "")
    else:
        runs = f"{min(kept):,} to {max(kept):,} runs each"
        runs = f"{kept[0]:,} and {kept[1]:,} runs" if len(kept) == 2 else runs
    text = f"{runs}, {sum(batch.rejected_count for batch in whole or batches) or 'none'} rejected"
    guesses = {run.origin.rows_guessed for run in all_runs(batches)}
    if "runs" in guesses:
        text += f"; each number read as a run: see {option('rows')}"
    elif "requests" in guesses:
        text += f"; each file read as one run's requests: see {option('rows')}"
    return text
