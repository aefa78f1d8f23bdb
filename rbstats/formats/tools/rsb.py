"""Rails Simpler Bench: one run a file, as wrk's histogram, which is never expanded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.formats.fields import AGAIN, labels_of, number, shaped
from rbstats.formats.tools.wrk import UNANSWERED
from rbstats.model.distribution import Distribution
from rbstats.model.notes import Note
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run, Tally
from rbstats.model.units import REQUEST_RATE
from rbstats.phrases import excerpt

_Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
_VERSION = "wrk:2"
_ESTIMATE = Note(
    "throughput-estimated",
    "Rails Simpler Bench's throughput is an estimate: wrk adds samples to its histogram after a "
    "stall, which can overstate it.",
)


class _Phase(msgspec.Struct):
    latencies: list[_Count] = []
    errors: dict[str, _Count] | None = None

    @property
    def histogram(self) -> Distribution:
        # The harness drops a final count of zero, which leaves its value alone.
        pairs = np.array(self.latencies[: len(self.latencies) // 2 * 2]).reshape(-1, 2)
        return Distribution.of(pairs[:, 0] / 10**6, pairs[:, 1])


class _Phases(msgspec.Struct):
    benchmark: _Phase
    warmup: _Phase = msgspec.field(default_factory=_Phase)


class _File(msgspec.Struct):
    version: str
    requests: _Phases
    settings: dict[str, Any]
    environment: dict[str, Any] = {}


def _recognise(content: Content) -> bool:
    return content.json_has("version") and str(content.json["version"]).startswith("wrk:")


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, _File)
    if file.version != _VERSION:
        raise InputError(
            f"version: rbstats reads Rails Simpler Bench's {_VERSION}, not "
            f"{excerpt(file.version)}. Record it again with a current harness."
        )
    measured, warmup = file.requests.benchmark, file.requests.warmup
    seconds = number(file.settings.get("benchmark_seconds"), "settings.benchmark_seconds")
    if not seconds:
        raise InputError(f"settings.benchmark_seconds: it is zero. {AGAIN}")
    histogram = measured.histogram
    errors = [pair for phase in (warmup, measured) for pair in (phase.errors or {}).items()]
    tally = Tally(
        histogram.size + warmup.histogram.size,
        possible_5xx=sum(count for kind, count in errors if kind == "status"),
        transport=sum(count for kind, count in errors if kind != "status"),
    )
    stamp = file.settings.get("timestamp")
    yield Run(
        labels=labels_of(file.settings, file.environment),
        notes=(_ESTIMATE, UNANSWERED),
        measured=Measured(
            histogram=histogram,
            recorded={"throughput": Reading(histogram.size / seconds, REQUEST_RATE)},
            rounding=1e-6,
        ),
        outcome=Outcome(tally=tally if errors else None),
        origin=Origin(
            started=float(stamp) if isinstance(stamp, int) and 0 < stamp < 10**10 else None
        ),
    )


FORMAT = Format(
    "rsb",
    "Rails Simpler Bench",
    _recognise,
    _read,
    "wrk keeps no order; for each request use `rbstats record`, or hey -o csv.",
)
