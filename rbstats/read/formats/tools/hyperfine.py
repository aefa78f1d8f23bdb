"""hyperfine's ``--export-json``: each command is a variant, and each of its times a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any, Literal

import msgspec

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run
from rbstats.model.units import BYTES, Floats
from rbstats.read.formats.content import (
    AGAIN,
    Content,
    Figure,
    Format,
    labels_of,
    shaped,
    with_keys,
)


class _Seconds(msgspec.Struct):
    value: Figure
    unit: Literal["second"]


class _Bytes(msgspec.Struct):
    value: Figure
    unit: Literal["byte"]


class _Execution(msgspec.Struct):
    time_wall_clock: _Seconds
    time_cpu: _Seconds | None = None
    memory_peak_resident: _Bytes | None = None
    exit_code: int | msgspec.UnsetType | None = msgspec.UNSET


class _Command(msgspec.Struct):
    command: str
    parameters: dict[str, Any] = {}
    # Before 2.0:
    times: Floats | None = None
    exit_codes: list[int | None] | None = None
    memory_usage_byte: list[Figure] | None = None
    # From 2.0:
    name: str | None = None
    measurements: list[_Execution] | None = None


class _Metadata(msgspec.Struct):
    platform: dict[str, str] = {}


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, dict[str, Any])
    commands = shaped(file["results"], list[_Command], "results")
    platform = shaped(file.get("metadata", {}), _Metadata, "metadata").platform
    machine = " ".join(platform.values())
    origin = Origin(machine=machine, read_as="each execution of a command is one run; wall time")
    seen: Counter[str] = Counter()
    order = count(1)  # hyperfine finishes one command before it begins the next.
    for index, entry in enumerate(commands):
        name = entry.name or entry.command
        seen[name] += 1
        labels = labels_of(
            {k: v.get("value") if isinstance(v, dict) else v for k, v in entry.parameters.items()},
            {"variant": name + (f" ({seen[name]})" if seen[name] > 1 else "")},
        )
        runs = [_execution_run(each) for each in entry.measurements or ()]
        for run in runs or _listed_runs(entry, f"results[{index}]", is_alone=len(commands) == 1):
            own = {**labels, "order": str(next(order))}
            yield run.with_fields(labels=own, origin=origin).with_origin(command=entry.command)


def _execution_run(execution: _Execution) -> Run:
    recorded = {"time": Measurement(execution.time_wall_clock.value)}
    if execution.time_cpu:
        recorded["cpu_time"] = Measurement(execution.time_cpu.value)
    if execution.memory_peak_resident:
        recorded["peak_rss"] = Measurement(execution.memory_peak_resident.value, BYTES)
    return Run(measured=Measured(recorded=recorded), outcome=_exit(execution.exit_code))


def _listed_runs(entry: _Command, place: str, *, is_alone: bool) -> Iterator[Run]:
    times = [] if entry.times is None else entry.times.tolist()
    codes, sizes = entry.exit_codes, entry.memory_usage_byte or []
    if not times or (codes is not None and len(codes) != len(times)):
        raise InputError(f"{place}: its times are missing, or unlike its exit_codes. {AGAIN}")
    has_sizes = len(sizes) == len(times) and all(sizes)
    for index, time in enumerate(times):
        recorded = {"time": Measurement(time)}
        if has_sizes and is_alone:
            recorded["peak_rss"] = Measurement(sizes[index], BYTES)
        yield Run(
            measured=Measured(recorded=recorded),
            outcome=_exit(codes[index] if codes else msgspec.UNSET),
            findings=(Finding("memory-unusable"),) if has_sizes and not is_alone else (),
        )


def _exit(code: object) -> Outcome:
    if code is msgspec.UNSET:
        return Outcome()
    failure = "it was killed by a signal" if code is None else f"exit status {code}"
    return Outcome(succeeded=code == 0, failure="" if code == 0 else failure)


FORMAT = Format("hyperfine", "hyperfine JSON", with_keys("results.command"), _read)
