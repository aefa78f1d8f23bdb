"""The requests of one run, as columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rbstats.model.units import SECONDS, Floats

NO_ANSWER = 0
"""The status of a request that got no answer."""

_TELLING = 16  # This many distinct timings do not repeat by chance.

Order = Literal["time", "thread", "none"]


@dataclass(frozen=True, eq=False)
class Column:
    """One number for each request, in a base unit. NaN marks a request that has none."""

    values: Floats
    unit: str = SECONDS

    def take(self, which: NDArray[Any] | slice) -> Column:
        return Column(self.values[which], self.unit)


@dataclass(frozen=True, eq=False)
class Requests:
    """Equal-length columns. Times are seconds.

    ``order`` says what the listed order means: ``time`` is by start; ``thread`` is by start
    within each load thread, whose requests follow one another without a pause; ``none`` is
    nothing. ``tags`` are facts that vary within the run, such as ``endpoint``.

    ``start`` is on the load generator's clock, and so gives a throughput. ``clock`` is the Unix
    time at which each request began, and only says when. ``columns`` hold what else was measured
    of each request, such as ``db`` or ``allocations``. ``size`` is each answer's bytes, or NaN.
    """

    latency: Floats
    order: Order = "time"
    start: Floats | None = None
    status: NDArray[np.int16] | None = None
    thread: NDArray[np.int32] | None = None
    tags: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)
    clock: Floats | None = None
    size: Floats | None = None

    @classmethod
    def joined(cls, first: Requests, second: Requests) -> Requests:
        """The timings, shared tags and shared columns of two phases of a run, in time order."""
        first, second = first.by_start(), second.by_start()
        tags = {
            name: np.concatenate([column, second.tags[name]])
            for name, column in first.tags.items()
            if name in second.tags
        }
        columns = {
            name: Column(np.concatenate([column.values, second.columns[name].values]), column.unit)
            for name, column in first.columns.items()
            if name in second.columns
        }
        return cls(np.concatenate([first.latency, second.latency]), tags=tags, columns=columns)

    def __len__(self) -> int:
        return len(self.latency)

    @cached_property
    def fingerprint(self) -> tuple[int, bytes, float] | None:
        """Equal for the same timings in any format; None if chance could make them equal."""
        opening = np.rint(self.latency[: 4 * _TELLING] * 1e9)
        if len(set(opening.tolist())) < _TELLING:
            return None
        return len(self), opening.tobytes(), round(float(self.latency.sum()), 6)

    def take(self, which: NDArray[Any] | slice) -> Requests:
        """The requests that an index, mask or slice picks."""
        return replace(
            self,
            latency=self.latency[which],
            start=None if self.start is None else self.start[which],
            status=None if self.status is None else self.status[which],
            thread=None if self.thread is None else self.thread[which],
            tags={name: column[which] for name, column in self.tags.items()},
            columns={name: column.take(which) for name, column in self.columns.items()},
            clock=None if self.clock is None else self.clock[which],
            size=None if self.size is None else self.size[which],
        )

    def positions_by(self, tag: str) -> dict[str, NDArray[np.intp]]:
        """Where each value of a tag occurs, in order of first appearance."""
        if tag not in self._positions:
            codes: dict[str, int] = defaultdict(count().__next__)
            each = list(map(codes.__getitem__, self.tags[tag].tolist()))
            # By way of bytes it takes half the time, which shows on a million requests.
            coded = np.frombuffer(bytes(each), np.uint8) if len(codes) <= 256 else np.array(each)
            ends = np.cumsum(np.bincount(coded))
            parts = np.split(np.argsort(coded, kind="stable"), ends)
            self._positions[tag] = dict(zip(codes, parts, strict=False))
        return self._positions[tag]

    @cached_property
    def _positions(self) -> dict[str, dict[str, NDArray[np.intp]]]:
        return {}

    def by_start(self) -> Requests:
        """In start order. Per-thread lists get the starts that their timings add up to."""
        start = self.start
        if start is None and self.order == "thread" and self.thread is not None:
            start = np.empty(len(self))
            order = np.argsort(self.thread, kind="stable")
            ends = np.flatnonzero(np.diff(self.thread[order])) + 1
            totals = [own.cumsum() for own in np.split(self.latency[order], ends)]
            start[order] = np.concatenate(totals) - self.latency[order]
        if start is None:
            return self
        return replace(self, start=start, order="time").take(np.argsort(start, kind="stable"))

    def thread_totals(self) -> Floats | None:
        """The time that each load thread spent on its requests."""
        if self.thread is None or not len(self):
            return None
        if (self.thread[1:] >= self.thread[:-1]).all():  # Listed by thread, which is quicker.
            (ends,) = (self.thread[1:] != self.thread[:-1]).nonzero()
            return np.add.reduceat(self.latency, np.concatenate(([0], ends + 1)))
        totals = np.bincount(self.thread, weights=self.latency).astype(np.float64)
        return totals[np.bincount(self.thread) > 0]

    def span(self) -> float | None:
        """Last end less first start; for per-thread lists, the slowest thread's total."""
        if self.start is not None and len(self):
            return float((self.start + self.latency).max() - self.start.min())
        totals = self.thread_totals() if self.order == "thread" else None
        return None if totals is None else float(totals.max())
