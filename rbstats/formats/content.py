"""A file's content, as the readers see it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from rbstats.formats.json_text import decode_json
from rbstats.model.run import Run
from rbstats.model.units import Unit

Rows = Literal["runs", "requests"]

_HEAD_BYTES = 2**16
# Not every line that opens with a bracket is JSON: a tagged Rails log's does too.
_JSON_START = re.compile(
    r"""\s*(\{\s*(["}]|\Z)|\[\s*([\[\]{"]|\Z|(-?[\d.eE+-]+|null|true|false|NaN|-?Infinity)
        \s*(,|\]\s*\Z|\Z)))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not describe themselves."""

    unit: Unit | None = None
    rows: Rows | None = None
    decimal: Literal[".", ","] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # The column that has each role.


@dataclass(frozen=True)
class Content:
    """Unpacked bytes, decoded only as far as a reader asks."""

    data: bytes
    stem: str  # The file's name, less its folder and suffixes.
    hints: Hints

    @cached_property
    def text(self) -> str:
        return self._decode(self.data)

    @cached_property
    def head(self) -> str:
        """Enough of the text to recognise a format by."""
        return self._decode(self.data[:_HEAD_BYTES])

    @cached_property
    def first_line(self) -> str:
        return self.head.lstrip().partition("\n")[0].strip()

    @cached_property
    def json(self) -> Any:
        """The JSON value (a list, for JSON Lines); None if the text does not start as JSON."""
        if not _JSON_START.match(self.head):
            return None
        return decode_json(self.data if self._encoding == "utf-8" else self.text.encode())

    @property
    def json_items(self) -> list[Any]:
        """The items of a JSON list, or the one value: JSON Lines of one line decode as that."""
        return self.json if isinstance(self.json, list) else [self.json]

    @property
    def first_object(self) -> dict[str, Any]:
        """The first of :attr:`json_items`; empty unless that is an object."""
        first = next(iter(self.json_items), None)
        return first if isinstance(first, dict) else {}

    def json_has(self, *keys: str) -> bool:
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def json_lists(self, key: str, inner: str) -> bool:
        """Whether the JSON has, under ``key``, a list that starts with an object with ``inner``."""
        items = self.json[key] if self.json_has(key) else None
        return isinstance(items, list) and any(
            isinstance(x, dict) and inner in x for x in items[:1]
        )

    @cached_property
    def _encoding(self) -> str:
        return json.detect_encoding(self.data)

    def _decode(self, data: bytes) -> str:
        text = data.decode(self._encoding, "backslashreplace")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@dataclass(frozen=True)
class Format:
    """``name`` is stored with each run; ``title`` is for people."""

    name: str
    title: str
    recognise: Callable[[Content], bool]
    read: Callable[[Content], Iterable[Run]]
    # How to make this tool record each request, for analyses that a summary cannot feed.
    for_requests: str = ""


def data_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, stripped, with its number."""
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line
