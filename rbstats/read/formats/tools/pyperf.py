"""pyperf's JSON: each worker process is a run, and its values are the requests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.requests import Requests
from rbstats.model.run import Measurement, Origin, Run
from rbstats.model.units import BYTES, Floats
from rbstats.phrases import excerpt
from rbstats.read.dates import moment
from rbstats.read.formats.content import (
    Content,
    Figure,
    Format,
    Positive,
    check_version,
    labels_of,
    number,
    shaped,
    with_keys,
)

_PYTHON = ("python_version", "python_implementation")  # The rest holds host names and paths.
_OTHER_UNITS = {"byte": ("memory", BYTES), "integer": ("value", "")}


class _Worker(msgspec.Struct):
    values: Floats | None = None  # Already divided by the loops. The calibration run has none.
    warmups: list[tuple[Positive, Figure]] = []  # The loops, and the time.
    metadata: dict[str, Any] = {}


class _Benchmark(msgspec.Struct):
    runs: list[_Worker]
    metadata: dict[str, Any] = {}


class _Suite(msgspec.Struct):
    benchmarks: list[_Benchmark]
    metadata: dict[str, Any] = {}


def _read(content: Content) -> Iterator[Run]:
    check_version(version := content.first_object["version"], "1.0", 6)
    suite = shaped(content.json, _Suite)
    for benchmark in suite.benchmarks:
        for worker in benchmark.runs:
            if worker.values is None:
                continue
            facts = labels_of(suite.metadata, benchmark.metadata, worker.metadata)
            warmups = np.array([time for _, time in worker.warmups])
            if version == 6:  # It stored each warmup as the time of all its loops.
                inner = number(facts.get("inner_loops", 1), "inner_loops") or 1
                warmups /= [loops * inner for loops, _ in worker.warmups]
            yield _worker_run(worker.values, warmups, facts)


def _worker_run(values: Floats, warmups: Floats, facts: dict[str, str]) -> Run:
    labels = {"benchmark": facts.get("name", "")} | {k: facts[k] for k in _PYTHON if k in facts}
    origin = Origin(
        started=moment(facts.get("date", "")),
        machine=facts.get("cpu_model_name", ""),
        read_as="each worker process is one run; its values are the iterations",
    )
    run, unit = Run(labels=labels, origin=origin), facts.get("unit", "second")
    if unit == "second":
        return run.with_measured(requests=Requests(values), warmup=Requests(warmups) or None)
    if unit not in _OTHER_UNITS:
        raise InputError(f"metadata: the unit {excerpt(unit)} is unknown. Upgrade rbstats.")
    metric, base = _OTHER_UNITS[unit]
    recorded = {metric: Measurement(float(np.median(values)), base)} if len(values) else {}
    return run.with_measured(recorded=recorded)


FORMAT = Format("pyperf", "pyperf JSON", with_keys("version", "benchmarks.runs"), _read)
