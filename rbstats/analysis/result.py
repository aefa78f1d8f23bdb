"""What every result shares: typed attributes that are also its JSON, and every output format."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, TypeVar, overload

from msgspec import Struct, structs

from rbstats.model.batch import Batch
from rbstats.model.findings import Effect, Finding, in_words
from rbstats.model.secrets import as_shown
from rbstats.phrases import listing

if TYPE_CHECKING:
    import pandas as pd

_SCHEMA = 1
_RESERVED = {"kind": "class", "from_": "from"}  # JSON keys that Python does not allow as names.
Record = dict[str, Any]
_T = TypeVar("_T")
_E = TypeVar("_E", covariant=True)


class key(cached_property[_E]):
    """An attribute that is worked out on first use, and is a JSON key as a field is."""


def worded(module: str, function: str) -> key[str]:
    """A key whose value is a sentence, from that function of ``rbstats.show.words``."""
    return key(lambda entry: getattr(_shown(f"words.{module}"), function)(entry))


def _shown(module: str) -> Any:
    """The one call against the flow of data: a result prints itself, and ``show`` knows how."""
    return import_module(f"rbstats.show.{module}")


@dataclass(frozen=True, eq=False, repr=False)
class Entry:
    """A result, or a part of one. Its fields and :class:`key` attributes are its JSON.

    A ``field(repr=False)`` or a plain property is left out. Those hold what its words and its
    figure need, and are not promised to users.
    """

    def json_keys(self) -> list[str]:
        members = (each for owner in reversed(type(self).__mro__) for each in vars(owner).items())
        computed = (name for name, member in members if isinstance(member, key))
        names = dict.fromkeys([*(each.name for each in fields(self) if each.repr), *computed])
        return [name for name in names if not name.startswith("_")]

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            if isinstance(value, tuple | list | dict) and value:
                return "{...}" if isinstance(value, dict) else "[...]"
            return f"{value:.6g}" if isinstance(value, float) else repr(value)

        pairs = (f"{name}={shown(getattr(self, name))}" for name in self.json_keys())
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
        if (name := as_shown(name, self)) in self:
            return self[name]
        raise KeyError(f"nothing here is named {name!r}; there are {listing(self, 12)}")


@dataclass(frozen=True, eq=False, repr=False)
class NoteEntry(Entry):
    """Something to know before trusting a result. ``code`` is stable; ``message`` is not."""

    code: str
    effect: Effect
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

    batch: Batch = field(repr=False)

    @key
    def name(self) -> str:
        return self.batch.name

    @key
    def kept(self) -> int:
        return len(self.batch.kept)

    @key
    def rejected(self) -> int:
        return self.batch.rejected_count

    @key
    def rejected_runs(self) -> Entries[RejectedRun]:
        rejections = self.batch.rejections
        return Entries(RejectedRun(run.id, why.code, why.clause) for run, why in rejections)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Entry, ABC):
    """The answer of an analysis. It prints as text, and displays as tables in Jupyter.

    Its attributes are named as its JSON keys, except that ``class`` is ``kind``. Times are
    seconds, sizes are bytes, and what is undefined is None.
    """

    words: ClassVar[str] = ""  # The module of show/words that has its `headline` and `blocks`.

    inputs: Sequence[Batch] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)

    @key
    def schema(self) -> int:
        """The version of the JSON layout."""
        return _SCHEMA

    @key
    def batches(self) -> Entries[BatchEntry]:
        """Each batch, by position or by name."""
        return Entries(BatchEntry(batch) for batch in self.inputs)

    @key
    def notes(self) -> Entries[NoteEntry]:
        """What to know before trusting this result."""
        return Entries(NoteEntry(*each) for each in in_words(self.findings))

    @property
    def headline(self) -> str:
        """The answer in one line."""
        return str(_shown(f"words.{self.words}").headline(self))

    @abstractmethod
    def records(self) -> list[Record]:
        """The main table, one flat record a row."""

    def to_dict(self) -> Record:
        """Everything, as strict JSON: None for what is undefined, labels as strings."""
        whole: Record = as_json(self)
        notes = whole.pop("notes")
        return {"schema": whole.pop("schema"), **whole, "notes": notes}

    def to_frame(self) -> pd.DataFrame:
        """The main table. Times are seconds."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def to_markdown(self) -> str:
        """The whole answer, ready to paste."""
        return str(_shown("markdown").to_markdown(_shown("document").document_of(self)))

    def __repr__(self) -> str:
        return str(_shown("text").to_text(_shown("document").document_of(self))).rstrip("\n")

    def _repr_html_(self) -> str:
        return str(_shown("html").to_html(_shown("document").document_of(self)))


def as_json(value: Any) -> Any:
    """Entries as objects, and None for a number that is not finite."""
    if isinstance(value, Entry):
        return {
            _RESERVED.get(name, name): as_json(getattr(value, name)) for name in value.json_keys()
        }
    if isinstance(value, Struct):
        return as_json(structs.asdict(value))
    if isinstance(value, Mapping) and not isinstance(value, ByName):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple | ByName):
        items: Iterable[Any] = value.values() if isinstance(value, ByName) else value
        return [as_json(item) for item in items]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
