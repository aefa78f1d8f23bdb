"""Options, lists, counts and quotations, as every message words them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

_FLAGS = {
    "columns": "column",
    "colors": "color",
    "mirror": "from",
    "fields": "field",
    "headers": "header",
    "tries": "try",
}
_reader = ["python"]
# Control codes, direction overrides, the surrogates of undecodable file names, and the code points
# that are no characters, which XML or HTML forbids: one range, and the last two of each plane.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufdd0-\ufdef"
    + "".join(chr(plane << 16 | last) for plane in range(17) for last in (0xFFFE, 0xFFFF))
    + "]"
)


@contextmanager
def speaking_to_the_shell() -> Iterator[None]:
    """Within the block, messages name flags rather than keywords, in every thread."""
    _reader.append("shell")
    try:
        yield
    finally:
        _reader.pop()


def in_the_shell() -> bool:
    return _reader[-1] == "shell"


def option(keyword: str, value: object = None) -> str:
    """An option in its reader's language: ``--paired-by block``, or ``paired_by="block"``.

    Without a value it is ``--alpha`` or ``alpha=``. True is a bare flag, a mapping is
    ``--where seed=1``, and a list is joined with commas.
    """
    if not in_the_shell():
        return f"{keyword}={'' if value is None else _literal(value)}"
    flag = f"--{_FLAGS.get(keyword, keyword).replace('_', '-')}"
    if value is None or value is True:
        return flag
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {key}={_word(item)}" for key, item in value.items())
    return f"{flag} {_word(value)}"


def _word(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _literal(value: object) -> str:
    return (
        json.dumps(value, ensure_ascii=False)
        if isinstance(value, str | dict | list)
        else repr(value)
    )


def listing(items: Iterable[object], limit: int = 6) -> str:
    """Join items for a message, as in ``a, b and 3 more``."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words = [*words[: limit - 1], f"{len(words) - limit + 1} more"]
    if len(words) < 2:
        return "".join(words) or "none"
    return f"{', '.join(words[:-1])} and {words[-1]}"


def counted(number: int, noun: str) -> str:
    """``1 run``, ``1,200 runs``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def excerpt(value: object, limit: int = 40) -> str:
    """Quote a value from a user's file, however long it is.

    A URL's password is known by the ``@`` after it, so no cut is made in between.
    """
    text = str(value)
    if len(text) > limit:
        text = re.sub(r"(?<=://)[^/]*$", "", text[: limit - 3]) + "..."
    return repr(text)


def tallied(words: Iterable[str]) -> str:
    """``2 better, 1 inconclusive``."""
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())


def share_in(text: str) -> float:
    """``3%`` or ``0.03``. A bare ``3`` is refused, as it could mean either 3% or 300%."""
    text = text.strip()
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-\d+)?%?", text):
        raise ValueError(f"{text!r} is not a share. Write it as 3% or 0.03")
    if text.endswith("%"):
        return float(text[:-1]) / 100
    if float(text) >= 1:
        raise ValueError(f"{text!r} is ambiguous. Write {text}% for a percentage")
    return float(text)


def printable(text: str) -> str:
    """Spell out the characters that would act on a terminal, break a line or spoil a file."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
