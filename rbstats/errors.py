"""The errors that rbstats raises on purpose. Each message ends with a remedy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class RbstatsError(ValueError):
    """Bad input or bad usage. The command line prints the message and exits with 2."""


class UsageError(RbstatsError):
    """The options do not fit the data, or the data needs an option to be read safely."""


class InputError(RbstatsError):
    """A file is missing or damaged. Among good files it becomes an ``unreadable`` run."""


class UnknownFormatError(InputError):
    """A file is not a result of any kind that we read. In a folder it is skipped."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file's name, or another place, in front of any of our errors from the block."""
    try:
        yield
    except RbstatsError as error:
        raise type(error)(f"{place}: {error}") from None
