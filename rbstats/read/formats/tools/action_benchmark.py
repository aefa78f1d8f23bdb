"""github-action-benchmark's ``data.js``, or its JSON alone: a run for each commit's result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import BYTES, SECONDS, Unit, parse_unit
from rbstats.read.formats.content import Content, Format, decode_json, number, shaped

_ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
_BARE = re.compile(r'\s*\{\s*"lastUpdate"\s*:[^{]*"entries"\s*:')
_BIGGER_IS_BETTER = ("benchmarkjs", "pytest", "customBiggerIsBetter")  # As the action has it.


class _Commit(msgspec.Struct):
    id: str
    message: str = ""


class _Result(msgspec.Struct):
    name: str
    value: Any
    unit: str = ""


class _Entry(msgspec.Struct):
    commit: _Commit
    date: float  # Of the measurement, in milliseconds.
    benches: list[_Result]
    tool: str = ""


class _Data(msgspec.Struct):
    entries: dict[str, list[_Entry]]


def _recognise(content: Content) -> bool:
    return bool(_ASSIGNMENT.match(content.head) or _BARE.match(content.head))


def _read(content: Content) -> Iterator[Run]:
    text = content.text
    if found := _ASSIGNMENT.match(text):  # Blanked rather than cut, so errors keep their place.
        text = re.sub(r"\S", " ", found[0]) + text[found.end() :].rstrip().removesuffix(";")
    suites = shaped(decode_json(text.encode()), _Data).entries
    for suite, entries in suites.items():
        prefix = f"{suite}/" if len(suites) > 1 else ""
        for index, entry in enumerate(entries):
            yield from _runs(entry, prefix, f"entries.{suite}[{index}]")


def _runs(entry: _Entry, prefix: str, place: str) -> Iterator[Run]:
    commit = entry.commit
    shared = {"commit": commit.id, "subject": commit.message.strip().partition("\n")[0].strip()}
    origin = Origin(started=entry.date / 1000, commit=commit.id)
    metrics: dict[str, tuple[str, str]] = {}
    for index, result in enumerate(entry.benches):
        if result.value is None:  # The action's NaN, for a line that it could not parse.
            continue
        value = number(result.value, f"{place}.benches[{index}].value")
        labels = {"benchmark": prefix + result.name, **shared}
        if (unit := _unit(result.unit)) is None:
            labels["better"] = "higher" if entry.tool in _BIGGER_IS_BETTER else "lower"
            name, reading = "value", Reading(value, result.unit.strip())
        else:
            name = {SECONDS: "time", BYTES: "memory"}.get(unit.base, "throughput")
            reading = Reading(unit.convert(value), unit.base)
        # One name may come in several units, which are not repeats of one measurement.
        if metrics.setdefault(result.name, (name, reading.unit)) != (name, reading.unit):
            labels["benchmark"] += f" ({result.unit})"
        yield Run(labels=labels, measured=Measured(recorded={name: reading}), origin=origin)


def _unit(text: str) -> Unit | None:
    """Go's results can have more figures after their unit: ``ns/op 24 B/op``."""
    first = re.split(r"\s+\d", text.strip())[0]
    return parse_unit(first) or parse_unit(re.sub(r"/(op|iter)$", "", first))


FORMAT = Format(
    "github-action-benchmark",
    "github-action-benchmark's data.js",
    _recognise,
    _read,
    "It keeps one number for each benchmark; for more, keep the benchmark tool's own files.",
)
