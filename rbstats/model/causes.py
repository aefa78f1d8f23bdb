"""What tracing found. Every figure is a change for the average request, or for a command's run."""

from __future__ import annotations

from msgspec import Struct


class Cause(Struct, frozen=True, kw_only=True):
    """A method, block or template. ``low`` and ``high`` are the interval of its ``seconds``.

    ``changed`` says whether its source differs between the sides. ``endpoints`` are those in which
    it shows, the most affected first.
    """

    name: str
    file: str
    line: int
    changed: bool
    seconds: float
    low: float
    high: float
    calls: float
    allocations: float
    queries: float
    endpoints: list[str]


class QueryChange(Struct, frozen=True, kw_only=True):
    """``sql`` has no values in it. It runs so many more ``times`` in a request to ``endpoint``."""

    sql: str
    file: str
    line: int
    count: float
    seconds: float
    endpoint: str
    times: float


class Traced(Struct, frozen=True, kw_only=True):
    """How a candidate differs from the variant that it was traced ``against``; largest first."""

    against: str
    causes: list[Cause]
    queries: list[QueryChange]
