"""Units as people write them. Inside rbstats times are seconds and sizes are bytes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Direction = Literal["lower", "higher"]
Floats = NDArray[np.float64]
_Numbers = TypeVar("_Numbers", float, Floats)

SECONDS = "s"
BYTES = "B"
REQUEST_RATE = "req/s"
BYTE_RATE = "B/s"
COUNT = ""


@dataclass(frozen=True)
class Unit:
    """A written unit: ``times / per`` of the base unit."""

    base: str
    times: int = 1
    per: int = 1  # Dividing by 1000 gives exactly 0.025 for 25; multiplying by 0.001 need not.

    def convert(self, written: _Numbers) -> _Numbers:
        return written * self.times / self.per

    @property
    def is_rate(self) -> bool:
        return direction_of(self.base) == "higher"


MILLISECONDS = Unit(SECONDS, per=10**3)

_SPELLINGS = {
    Unit(SECONDS): "s sec secs second seconds",
    MILLISECONDS: "ms msec msecs millis millisecond milliseconds",
    # U+FFFD is how a micro sign saved in a Windows code page reaches us.
    Unit(SECONDS, per=10**6): "us \u00b5s \u03bcs \ufffds usec micros microsecond microseconds",
    Unit(SECONDS, per=10**9): "ns nsec nanos nanosecond nanoseconds",
    Unit(SECONDS, times=60): "mins minute minutes",
    Unit(SECONDS, times=3600): "hour hours",
    # ps, top and /proc all mean powers of 1024 by kB, MB and GB.
    Unit(BYTES): "b byte bytes",
    Unit(BYTES, times=2**10): "kb kib",
    Unit(BYTES, times=2**20): "mb mib",
    Unit(BYTES, times=2**30): "gb gib",
    # A transfer rate is decimal, unless it says otherwise.
    Unit(BYTE_RATE): "B/s b/s byte/s bytes/s bytes_s",
    Unit(BYTE_RATE, per=8): "bit/s bits/s bps",
    **{
        unit: words
        for power, prefix in enumerate("kmgt", 1)
        for unit, words in {
            Unit(BYTE_RATE, times=1000**power): f"{prefix}b/s {prefix}bytes/s {prefix}b_s",
            Unit(BYTE_RATE, times=1024**power): f"{prefix}ib/s {prefix}ib_s",
            Unit(BYTE_RATE, 1000**power, per=8): f"{prefix}bit/s {prefix}bits/s {prefix}bps",
        }.items()
    },
    Unit(REQUEST_RATE): "req/s reqs/s request/s requests/s r/s rps qps "
    "req_s reqs_s requests_s req_sec reqs_sec requests_sec",
    Unit(REQUEST_RATE, per=60): "req/min requests/min rpm",
    Unit("fps"): "fps frames/s",
    Unit("ips"): "ips i/s it/s iter/s iterations/s",
    Unit("ops/s"): "ops/s op/s tps ops_s ops_sec",
    Unit("ops/s", times=10**3): "kops/s ops/ms",
    Unit("ops/s", times=10**6): "mops/s ops/us",
    Unit("/s"): "/s",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
_PER_SECOND = re.compile(r"(?:(?:^|[ _])per[ _]|\s*/\s*)(?:s|sec|second)$")
_PER_ITERATION = re.compile(r"(?<=\w)(?:\s*/\s*|[ _]per[ _])(?:op|i|it|iter|iteration)$")


def parse_unit(text: str) -> Unit | None:
    """The unit that ``text`` spells, such as ``ms``, ``KiB``, ``ns/op`` or ``req_per_sec``."""
    text = re.sub(r"\b([kKMGT])b(?=/s)", r"\1bit", text)  # Mb/s is bits, and MB/s bytes.
    return _UNITS.get(_PER_SECOND.sub("/s", _PER_ITERATION.sub("", text.strip().lower())))


def spelled(unit: Unit) -> str:
    """A unit's usual spelling, such as ``ms``."""
    return _SPELLINGS.get(unit, unit.base or "no unit").split()[0]


def direction_of(base_unit: str) -> Direction | None:
    """Lower is better for times and sizes, higher for rates. Anything else is unknown."""
    if base_unit in (SECONDS, BYTES):
        return "lower"
    return "higher" if base_unit.endswith("/s") or base_unit in ("fps", "ips") else None


_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(?:in\s+)?([^()\[\]]*?)\s*[)\]]")

# `jobs/s` is a rate, but `time/s` is how scientists write a unit.
_COUNT_PER_TIME = re.compile(r"(.+?)(?:_?/_?|_per_)(s|sec|second|min|minute|hour)")
_NO_COUNT = re.compile(
    r"(?:time|latency|duration|elapsed|wall|mean|median|\bt|p[\d.]+|_[kmgt]i?b|_bytes)$"
)


def split_unit(heading: str) -> tuple[str, Unit | None]:
    """Part a column heading into a name and a unit: ``Duration (ms)`` is ``duration``, ms."""
    text = heading.strip()[:200]
    if (bracketed := _BRACKETED.fullmatch(text)) and (unit := parse_unit(bracketed[2])):
        return _snake(bracketed[1]), unit
    name = _snake(text)
    if (unit := parse_unit(name)) and unit.is_rate:
        return "", unit
    if (counted := _COUNT_PER_TIME.fullmatch(name)) and not _NO_COUNT.search(counted[1]):
        period = _UNITS["mins" if counted[2] == "min" else counted[2]]
        if counted[1] in ("req", "reqs", "requests"):
            return "", Unit(REQUEST_RATE, per=period.times)
        return counted[1], Unit("/s", per=period.times)
    for gap in re.finditer(r"_(?:in_)?|[/.]", name):
        if unit := parse_unit(name[gap.end() :]):
            return name[: gap.start()].rstrip("_"), unit
    return name, None


def _snake(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=\d)(?=[A-Z][a-z])", "_", text.strip())
    return re.sub(r"[\s_,-]+", "_", spaced.lower()).strip("_")
