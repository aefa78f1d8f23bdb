"""The errors that rbstats raises on purpose. Each message ends with a remedy."""

from __future__ import annotations

from collections.abc import Iterable


class RbstatsError(ValueError):
    """Bad input or bad usage. The command line prints the message and exits with 2."""


class UsageError(RbstatsError):
    """The options do not fit the data, or the data needs an option to be read safely."""


class InputError(RbstatsError):
    """A file is missing or damaged. Among good files it becomes an ``unreadable`` run."""


class UnknownFormatError(InputError):
    """A file is not a result of any kind that we read. In a folder it is skipped."""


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
