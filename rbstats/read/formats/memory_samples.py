"""From samples of a size to a run's memory, for every format that has them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.run import Measurement, MemoryTrace, Run
from rbstats.model.units import BYTES, Floats

# Where a source tells one start of a process from the next, its name is followed by this and an id.
START_ID = "\t"


def with_memory(
    run: Run, time: Floats, rss: Floats, swap: Floats | None, process: Sequence[str] | None = None
) -> Run:
    """Swap counts as RSS does: at a limit on memory RSS stops, and a leak goes on in swap."""
    trace = MemoryTrace(time, rss if swap is None else rss + swap, process)
    if swap is not None and swap.max() > rss.max() / 20:
        run = run.with_findings(Finding("swapped", most=float(swap.max())))
    return run.with_measured(memory=trace, recorded={"rss": last_size(trace)})


def last_size(trace: MemoryTrace) -> Measurement:
    """Of all the processes that were still being sampled at the end."""
    if trace.process is None:
        return Measurement(float(trace.rss[-1]), BYTES)
    last = {process: row for row, process in enumerate(trace.process)}
    final = [row for row, process in enumerate(trace.process) if process == trace.process[-1]]
    since = trace.time[final[-2:][0]]
    running = [row for row in last.values() if trace.time[row] > since or row == final[-1]]
    return Measurement(float(np.sum(trace.rss[running])), BYTES)
