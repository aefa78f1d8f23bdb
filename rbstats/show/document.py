"""What a result has to say, before it is given a format. All strings are plain text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rbstats.model.findings import Worded

_NOTES_SHOWN = 3


@dataclass(frozen=True)
class Table:
    """Rows of text. Columns listed in ``words`` align left; the rest hold numbers.

    Where the table is too wide, the ``pinned`` columns stay beside the first.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    footer: str = ""
    words: Sequence[int] = (0,)
    pinned: Sequence[int] = ()


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    """Lines to be copied exactly, such as a command."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Image:
    """A figure: Markdown links to ``file``, HTML embeds ``svg``, and a terminal omits it."""

    file: str
    alt: str
    svg: bytes


@dataclass(frozen=True)
class Details:
    """What a reader may skip. A pull request's comment folds it away under its summary."""

    summary: str
    blocks: Sequence[Block]


Block = Table | Heading | Code | Image | Details | str


@dataclass(frozen=True)
class Document:
    headline: str
    blocks: Sequence[Block]
    notes: Sequence[Worded]  # The most important first.

    def sorted_notes(self) -> tuple[list[Worded], list[Worded], list[Worded]]:
        """The doubts, which block a gate; the few others that are always shown; and the rest."""
        doubts = [note for note in self.notes if note.effect != "informs"]
        others = [note for note in self.notes if note.effect == "informs"]
        return doubts, others[:_NOTES_SHOWN], others[_NOTES_SHOWN:]
