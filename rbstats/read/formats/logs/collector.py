"""The requests of one source in a log, gathered at a few bytes for each number."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbstats.model.metrics import PARTS
from rbstats.model.requests import Column, Requests
from rbstats.model.units import Floats, Unit


@dataclass(frozen=True, eq=False)
class Source:
    """A program that writes a line for each request."""

    name: str
    format: str
    is_proxy: bool = False  # It stands before the app, and so sees what the app never answered.


RAILS = Source("Rails", "rails-log")
LOGRAGE = Source("lograge", "rails-log")
SEMANTIC_LOGGER = Source("semantic_logger", "rails-log")
NGINX = Source("nginx", "nginx-log", is_proxy=True)
ROUTER = Source("Heroku's router", "heroku-router", is_proxy=True)
KAMAL = Source("kamal-proxy", "kamal-proxy", is_proxy=True)
UNNAMED = Source("an unnamed program", "rails-log")


class Collector:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.lines = 0  # All that it wrote of requests, whatever became of them.
        self.untimed: Counter[int] = Counter()  # By status.
        self.without_status = 0
        self.thrown = 0  # Ended by `throw`, as Devise and Warden do.
        self.timing_fields: dict[str, Unit] = {}  # With the unit of their bare numbers.
        self.status_field = ""
        self.is_unit_assumed = False
        self.stamps_are_starts = False  # Most lines are stamped as their request ends.
        self.latency, self.status = array("d"), array("h")
        self._stamps = array("d")
        self._ids = array("q")
        self._raised: set[int] = set()  # The rows that an exception has been put down to.
        self._parts: dict[str, array[float]] = {}
        self._tags: dict[str, tuple[dict[str, int], array[int]]] = {}

    def __len__(self) -> int:
        return len(self.latency)

    def add(
        self,
        latency: float,
        status: int,
        stamp: float | None,
        request_id: str,
        parts: Mapping[str, float],
        tags: Mapping[str, str],
    ) -> None:
        """A column that some requests lack is padded when it is next written, or read."""
        row = len(self.latency)
        self.latency.append(latency)
        self.status.append(status)
        self._stamps.append(stamp or math.nan)
        self._ids.append(hash(request_id))
        for name, number in parts.items():
            if (values := self._parts.get(name)) is None:
                values = self._parts[name] = array("d")
            if len(values) < row:
                values.extend([math.nan] * (row - len(values)))
            values.append(number)
        for name, word in tags.items():
            if name not in self._tags:
                self._tags[name] = {"": 0}, array("i")
            numbers, codes = self._tags[name]
            if len(codes) < row:
                codes.extend([0] * (row - len(codes)))
            codes.append(numbers.setdefault(word, len(numbers)))

    def explains_exception(self, request_id: str, reach: int) -> bool:
        """Whether a request has just failed, and so may be the one that a backtrace is about.

        Without an id, it must be among the last ``reach`` requests.
        """
        for row in range(len(self))[-(64 if request_id else reach) :][::-1]:
            is_same = self._ids[row] in (hash(request_id), hash("")) or not request_id
            if is_same and self.status[row] >= 400 and row not in self._raised:
                self._raised.add(row)
                return True
        return False

    def statuses(self) -> Counter[int]:
        """How many requests, timed or not, got each status."""
        return Counter(self.status) + self.untimed

    def span(self) -> float:
        """The seconds from its first time stamp to its last; infinite if it has none."""
        stamps = _filled(np.asarray(self._stamps))
        return math.inf if stamps is None else float(np.ptp(stamps))

    @property
    def answered(self) -> int:
        return len(self) + self.untimed.total()

    def requests(self, scale: float = 1.0) -> Requests:
        """In the order in which they ended. A tag is empty where a request has none."""
        parts = {}
        for name, values in self._parts.items():
            values.extend([math.nan] * (len(self) - len(values)))
            if not np.isnan(values).all():
                parts[name] = np.asarray(values)
        tags = {}
        for name, (numbers, codes) in self._tags.items():
            codes.extend([0] * (len(self) - len(codes)))
            if len(numbers) > 1:
                tags[name] = np.array(list(numbers), dtype=object)[np.asarray(codes)]
        latency, clock = np.asarray(self.latency) * scale, np.asarray(self._stamps)
        if not self.stamps_are_starts:  # A stamp in whole seconds gives a whole second.
            clock = clock - np.where(clock % 1, latency, latency.round())
        return Requests(
            latency,
            status=np.asarray(self.status),
            tags=tags,
            size=parts.pop("size", None),
            columns={name: Column(values, PARTS[name]) for name, values in parts.items()},
            clock=_filled(clock),
        )

    def rows_in(self, other: Collector) -> NDArray[np.intp]:
        """For each request, the row of ``other`` that has the same request id; or else -1."""
        own, theirs = np.asarray(self._ids), np.asarray(other._ids)
        order = np.argsort(theirs)
        rows = order[np.searchsorted(theirs, own, sorter=order) % len(theirs)]
        return np.where((theirs[rows] == own) & (own != hash("")), rows, -1)


def _filled(clock: Floats) -> Floats | None:
    """A log is in time order, so a few requests without a time take that of their neighbours."""
    known = np.flatnonzero(~np.isnan(clock))
    if len(known) <= len(clock) / 2:
        return None
    return np.interp(np.arange(len(clock)), known, clock[known])
