"""pyperf's JSON: each worker process is a run, and its values are the requests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.requests import Requests
from rbstats.model.run import Origin, Reading, Run
from rbstats.model.units import BYTES
from rbstats.phrases import excerpt
from rbstats.read.dates import moment
from rbstats.read.formats.content import AGAIN, Content, Format, labels_of, number, shaped, timings

_LABELS = ("python_version", "python_implementation")  # The rest holds host names and paths.
_OTHER_UNITS = {"byte": ("memory", BYTES), "integer": ("value", "")}


class _Worker(msgspec.Struct):
    values: Any = None  # The calibration run has none.
    warmups: list[tuple[Any, Any]] = []
    metadata: dict[str, Any] = {}


class _Benchmark(msgspec.Struct):
    runs: list[_Worker]
    metadata: dict[str, Any] = {}


class _File(msgspec.Struct):
    benchmarks: list[_Benchmark]
    version: Any
    metadata: dict[str, Any] = {}


def _recognise(content: Content) -> bool:
    return content.json_has("version") and content.json_lists("benchmarks", "runs")


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, _File)
    if file.version not in ("1.0", 6):
        raise InputError(
            f"version: rbstats reads pyperf's format 1.0, not {excerpt(file.version)}. "
            "Rewrite the file with `pyperf convert`."
        )
    for index, benchmark in enumerate(file.benchmarks):
        for position, worker in enumerate(benchmark.runs):
            if worker.values is not None:
                facts = labels_of(file.metadata, benchmark.metadata, worker.metadata)
                place = f"benchmarks[{index}].runs[{position}]"
                yield _run(worker, facts, place, has_totals=file.version == 6)


def _run(worker: _Worker, facts: dict[str, str], place: str, *, has_totals: bool) -> Run:
    labels = {"benchmark": facts.get("name", "")} | {k: facts[k] for k in _LABELS if k in facts}
    origin = Origin(
        started=moment(facts.get("date", "")),
        machine=facts.get("cpu_model_name", ""),
        read_as="each worker process is one run; its values are the iterations",
    )
    run, unit = Run(labels=labels, origin=origin), facts.get("unit", "second")
    values = timings(worker.values, f"{place}.values")  # Already divided by the loops.
    if unit == "second":
        warmups = timings([value for _, value in worker.warmups], f"{place}.warmups")
        if has_totals:  # Format 6 stored each warmup as the time of all its loops.
            loops = timings([loops for loops, _ in worker.warmups], f"{place}.warmups")
            loops *= number(facts.get("inner_loops", 1), f"{place}, inner_loops")
            if not loops.all():
                raise InputError(f"{place}.warmups: one has no loops. {AGAIN}")
            warmups /= loops
        return run.with_measured(requests=Requests(values), warmup=Requests(warmups) or None)
    if unit not in _OTHER_UNITS:
        raise InputError(f"{place}: the unit {excerpt(unit)} is unknown. Upgrade rbstats.")
    metric, base = _OTHER_UNITS[unit]
    recorded = {metric: Reading(float(np.median(values)), base)} if len(values) else {}
    return run.with_measured(recorded=recorded)


FORMAT = Format("pyperf", "pyperf JSON", _recognise, _read)
