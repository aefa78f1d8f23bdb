"""What a result has to say, before it is given a format. All strings are plain text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rbstats.model.findings import Note

# Control codes, direction overrides, and the surrogates of undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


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
    notes: Sequence[Note]


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal or break a line."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
