"""Rules shared by the formats that leave their unit or their order unsaid."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rbstats.errors import UsageError
from rbstats.model.findings import Finding, Note
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.model.units import SECONDS, Floats, Unit, direction_of
from rbstats.phrases import option
from rbstats.read.formats.content import Hints

MOST_RUNS = 100
"""More bare numbers than this are taken for the requests of one run."""


def assumed_unit(written: Unit | None, hints: Hints) -> tuple[Unit, tuple[Finding, ...]]:
    """The file's unit, else the user's, else seconds with a note."""
    if written is not None:
        finding = f"A file states its own unit, which was used in place of {option('unit')}."
        return written, (Note("unit-ignored", finding),) if hints.unit not in (
            None,
            written,
        ) else ()
    if hints.unit:
        return hints.unit, ()
    return Unit(SECONDS), (Finding("unit-assumed"),)


def lacks_a_unit(run: Run) -> bool:
    """Whether its timings were read as seconds only because nothing said otherwise."""
    return any(note.code == "unit-assumed" and not note.stored for note in run.findings)


def metric_for(base_unit: str) -> str:
    """The name of a run's one number."""
    if direction_of(base_unit) == "higher":
        return "throughput"
    return "time" if base_unit == SECONDS else "size"


def mean_size(sizes: Floats | None, rows: NDArray[np.intp]) -> float | None:
    """The mean size of the answers in some rows, where any is known."""
    if sizes is None or not len(known := sizes[rows][sizes[rows] >= 0]):
        return None
    return float(known.mean())


def refuse_rate_of_requests(unit: Unit) -> None:
    if unit.base != SECONDS:
        raise UsageError(
            f"the numbers are read as requests, whose timings cannot be in {unit.base}. "
            f"If each number is a run, pass {option('rows', 'runs')}."
        )


def listed_requests(latency: Floats) -> Requests:
    """Requests taken to be in time order, unless someone has plainly sorted them."""
    steps = np.diff(latency)
    is_sorted = bool((steps >= 0).all()) and np.count_nonzero(steps) >= 10
    return Requests(latency, order="none" if is_sorted else "time")
