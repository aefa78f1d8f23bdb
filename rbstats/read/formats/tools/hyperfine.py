"""hyperfine's ``--export-json``: each command is a variant, and each of its times a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.run import Measured, Outcome, Reading, Run
from rbstats.model.units import BYTES, SECONDS
from rbstats.phrases import excerpt
from rbstats.read.formats.content import AGAIN, Content, Format, labels_of, number, shaped, timings

_METRICS = {
    "time_wall_clock": ("time", "second", SECONDS),
    "time_cpu": ("cpu_time", "second", SECONDS),
    "memory_peak_resident": ("peak_rss", "byte", BYTES),
}


class _Quantity(msgspec.Struct):
    value: Any
    unit: str


class _Metadata(msgspec.Struct):
    platform: dict[str, str] = {}


class _Command(msgspec.Struct):
    command: str
    parameters: dict[str, Any] = {}
    # Before 2.0:
    times: Any = None
    exit_codes: list[int | None] | None = None
    memory_usage_byte: Any = None
    # From 2.0:
    name: str | None = None
    measurements: list[dict[str, Any]] | None = None


def _recognise(content: Content) -> bool:
    return content.json_lists("results", "command")


def _read(content: Content) -> Iterator[Run]:
    seen: Counter[str] = Counter()
    order = count(1)  # hyperfine finishes one command before it begins the next.
    commands = shaped(content.json["results"], list[_Command], "results")
    metadata = content.json.get("metadata", {}) if "schema_version" in content.json else {}
    platform = shaped(metadata, _Metadata, "metadata").platform
    for index, entry in enumerate(commands):
        place, name = f"results[{index}]", entry.name or entry.command
        seen[name] += 1
        labels = labels_of(
            {k: v.get("value") if isinstance(v, dict) else v for k, v in entry.parameters.items()},
            {"variant": name + (f" ({seen[name]})" if seen[name] > 1 else "")},
        )
        if entry.measurements:
            runs = _measurements(entry.measurements, f"{place}.measurements")
        else:
            runs = _times(entry, place, is_alone=len(commands) == 1)
        for run in runs:
            yield run.with_fields(labels={**labels, "order": str(next(order))}).with_origin(
                command=entry.command,
                machine=" ".join(platform.values()),
                read_as="each execution of a command is one run; wall time",
            )


def _times(entry: _Command, place: str, *, is_alone: bool) -> Iterator[Run]:
    times, codes = timings(entry.times, f"{place}.times").tolist(), entry.exit_codes
    sizes = timings(entry.memory_usage_byte or [], f"{place}.memory_usage_byte").tolist()
    if not times or (codes is not None and len(codes) != len(times)):
        raise InputError(f"{place}: its times are missing, or unlike its exit_codes. {AGAIN}")
    has_sizes = len(sizes) == len(times) and all(sizes)
    for index, time in enumerate(times):
        recorded = {"time": Reading(time)}
        if has_sizes and is_alone:
            recorded["peak_rss"] = Reading(sizes[index], BYTES)
        yield Run(
            measured=Measured(recorded=recorded),
            outcome=_outcome(codes[index]) if codes else Outcome(),
            findings=(Finding("memory-unusable"),) if has_sizes and not is_alone else (),
        )


def _measurements(listed: list[dict[str, Any]], place: str) -> Iterator[Run]:
    for index, each in enumerate(listed):
        recorded = {}
        for key, (metric, written_unit, unit) in _METRICS.items():
            if key in each or metric == "time":
                here = f"{place}[{index}].{key}"
                quantity = shaped(each.get(key), _Quantity, here)
                if quantity.unit != written_unit:
                    raise InputError(
                        f"{here}: the unit {excerpt(quantity.unit)} is unknown. {AGAIN}"
                    )
                recorded[metric] = Reading(number(quantity.value, here), unit)
        outcome = _outcome(each["exit_code"]) if "exit_code" in each else Outcome()
        yield Run(measured=Measured(recorded=recorded), outcome=outcome)


def _outcome(code: object) -> Outcome:
    if code == 0:
        return Outcome(succeeded=True)
    failure = "it was killed by a signal" if code is None else f"exit status {code}"
    return Outcome(succeeded=False, failure=failure)


FORMAT = Format(
    "hyperfine",
    "hyperfine JSON",
    _recognise,
    _read,
    "hyperfine times whole processes; for each iteration use `rbstats record`.",
)
