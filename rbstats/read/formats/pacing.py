"""What the starts of a run's requests show about the load, and so about its throughput.

Throughput measures a server only if each client sends its next request as soon as it has an
answer. Where a schedule or a think time sets the pace, it stays the same however slow the server.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Run
from rbstats.model.units import Floats

_FEWEST = 4
_TELLING = 20  # Fewer requests than this may follow the answers by chance.
_SHORTEST_PAUSE = 5.0


def even_step(requests: Requests | None) -> float | None:
    """The seconds from one start to the next, if they are mostly the same."""
    if requests is None or (start := requests.start) is None or len(start) < _FEWEST:
        return None
    step = float(start[-1] - start[0]) / (len(start) - 1)
    return step if np.mean(np.abs(np.diff(start) - step) < step / 10) > 0.7 else None


def keeps_a_schedule(requests: Requests) -> bool:
    """Whether requests, in start order, begin at even steps whatever the answers do."""
    if (start := requests.start) is None or not (step := even_step(requests)):
        return False
    if not np.ptp(requests.latency):  # Clients that wait for equal answers start evenly, too.
        return bool(step > 2 * requests.latency[0])
    # A server that answers one at a time spaces its clients' starts evenly, too.
    ends, answered = _answers(start, requests.latency)
    lags = (start - ends[answered - 1])[answered > 0] - _slack(requests.latency).mean()
    return not len(lags) or bool(np.median(lags) > step / 10)


def is_flat_out(requests: Requests) -> bool:
    """Whether each client sent its next request as soon as it had an answer."""
    start, latency = requests.start, requests.latency
    if start is None or len(start) < _TELLING or keeps_a_schedule(requests):
        return False
    under_way = np.arange(1, len(start) + 1) - _answers(start, latency)[1]
    clients = max(np.percentile(under_way, 99, method="lower"), 1)
    waited = np.minimum(latency, start[-1] - start).sum()
    return bool(waited > 0.8 * clients * (start[-1] - start[0]))


def _answers(start: Floats, latency: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """When the answers came, and how many had come by each start."""
    ends = np.sort(start + latency - _slack(latency))
    return ends, np.searchsorted(ends, start, side="right")


def _slack(latency: Floats) -> Floats:
    """Rounding can make a request seem to start just before the answer that it followed."""
    return np.minimum(latency / 10, 0.001)


def without_pauses(run: Run) -> Run:
    """Close the gaps between tests appended to one file. A stall has requests under way."""
    requests = run.requests
    if requests is None or requests.start is None or len(requests) < 2 * _FEWEST:
        return run
    start = requests.start
    if np.diff(start).max() <= _SHORTEST_PAUSE:
        return run
    idle = start[1:] - np.maximum.accumulate(start + requests.latency)[:-1]
    is_pause = idle > max(_SHORTEST_PAUSE, 20 * float(np.percentile(np.diff(start), 85)))
    if not is_pause.any():
        return run
    closed = start - np.concatenate(([0], np.cumsum(idle * is_pause)))
    note = Finding("tests-appended", tests=int(is_pause.sum()) + 1)
    moved = replace(requests, start=np.round(closed, 6), clock=run.request_clock())
    return run.with_findings(note).with_measured(requests=moved)
