"""Rules shared by the formats that leave their unit or their order unsaid."""

from __future__ import annotations

import numpy as np

from rbstats.errors import UsageError
from rbstats.formats.content import Hints
from rbstats.model.notes import Note
from rbstats.model.requests import Requests
from rbstats.model.units import SECONDS, Floats, Unit

_UNIT_ASSUMED = Note(
    "unit-assumed",
    "The timings have no unit, so they were read as seconds.",
    "If they are not, pass --unit (ms, us, ns, or a rate such as req/s).",
)
_UNIT_IGNORED = Note(
    "unit-ignored", "A file states its own unit, which was used in place of --unit."
)


def assumed_unit(written: Unit | None, hints: Hints) -> tuple[Unit, tuple[Note, ...]]:
    """The file's unit, else the user's, else seconds with a note."""
    if written is not None:
        return written, (_UNIT_IGNORED,) if hints.unit not in (None, written) else ()
    return (hints.unit, ()) if hints.unit else (Unit(SECONDS), (_UNIT_ASSUMED,))


def refuse_rate_of_requests(unit: Unit) -> None:
    if unit.base != SECONDS:
        raise UsageError(
            f"the numbers are read as requests, whose timings cannot be in {unit.base}. "
            "If each number is a run, pass --rows runs."
        )


def listed_requests(latency: Floats) -> Requests:
    """Requests taken to be in time order, unless someone has plainly sorted them."""
    steps = np.diff(latency)
    is_sorted = bool((steps >= 0).all()) and np.count_nonzero(steps) >= 10
    return Requests(latency, order="none" if is_sorted else "time")
