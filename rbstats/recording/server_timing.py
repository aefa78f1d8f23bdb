"""What a server says it spent on each request: ``Server-Timing`` headers, and the probe's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rbstats.model.metrics import PARTS, column_and_statistic
from rbstats.model.requests import Column
from rbstats.model.units import COUNT, SECONDS

PROBE_HEADER = "rbstats-timing"
PROBE_GC_STAT = "/_rbstats/gc_stat"
MOST_COLUMNS = 30

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,80}")
_RUN_METRICS = ("throughput", "time", "latency", "startup", "cpu", "rss", "pss")
_RAILS_ACTION, _RAILS_SQL = "process_action.action_controller", "sql.active_record"


def spent(server_timing: str, probe: str = "") -> dict[str, float]:
    """One request's seconds and counts, by name. What the probe says wins."""
    found: dict[str, float] = {}
    for name, parameters in _entries(server_timing):
        if (milliseconds := _number(parameters.get("dur"))) is not None:
            name = f"{name}_time" if _is_taken(name) else name
            found[name] = found.get(name, 0.0) + milliseconds / 1000
    if _RAILS_ACTION in found:  # Rails' other entries nest, so that only this one is a part.
        found.setdefault("db", found.get(_RAILS_SQL, 0.0))
    for name, parameters in _entries(probe):
        counts = PARTS.get(name) == COUNT
        if (value := _number(parameters.get("count" if counts else "dur"))) is not None:
            found[name] = value if counts else value / 1000
    return found


def worker_of(probe: str) -> int | None:
    """The pid of the process that answered."""
    found = re.search(r"worker;pid=(\d+)", probe)
    return int(found[1]) if found else None


def columns(requests: Sequence[Mapping[str, float]]) -> dict[str, Column]:
    """The usual parts, and then the commonest names. Some servers make one up for each query."""
    seen = Counter(name for each in requests for name in each)
    names = sorted(seen, key=lambda name: (name not in PARTS, -seen[name], name))
    return {
        name: Column(
            np.array([each.get(name, np.nan) for each in requests]).round(7),
            PARTS.get(name, SECONDS),
        )
        for name in names[:MOST_COLUMNS]
    }


def _entries(header: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each entry's name and parameters. Of a repeated parameter, the first counts."""
    plain = _QUOTED.sub(lambda quoted: re.sub(r'[",;=]', " ", quoted[0]), header)
    for entry in plain.split(",") if plain else ():
        name, *parameters = (part.strip() for part in entry.split(";"))
        if _NAME.fullmatch(name):
            pairs = (parameter.partition("=") for parameter in reversed(parameters))
            yield name.lower(), {key.strip().lower(): value for key, _, value in pairs}


def _number(text: str | None) -> float | None:
    try:
        value = float(text or "")
    except ValueError:
        return None
    return value if abs(value) < 1e12 else None  # This leaves out NaN too.


def _is_taken(name: str) -> bool:
    """Whether a column of seconds under this name would pass for another metric."""
    is_statistic = column_and_statistic(name)[0] != name
    return is_statistic or name in _RUN_METRICS or PARTS.get(name) == COUNT
