"""Lists, counts and quotations, as every message words them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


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
    """Quote a value from a user's file, however long it is."""
    text = str(value)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def tallied(words: Iterable[str]) -> str:
    """``2 better, 1 inconclusive``."""
    return ", ".join(f"{count} {word}" for word, count in Counter(words).items())
