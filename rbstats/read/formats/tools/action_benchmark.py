"""github-action-benchmark's ``data.js``, or its JSON alone: a run for each commit's result."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

import msgspec

from rbstats.model.run import Measured, Measurement, Origin, Run
from rbstats.model.units import BYTES, SECONDS, Unit, parse_unit
from rbstats.read.formats.content import Content, Figure, Format, decode_json, shaped

_ASSIGNMENT = re.compile(r"\A\s*window\.BENCHMARK_DATA\s*=")
_BIGGER_IS_BETTER = ("benchmarkjs", "pytest", "customBiggerIsBetter")  # As the action has it.


class _Commit(msgspec.Struct):
    id: str
    message: str = ""


class _Result(msgspec.Struct):
    name: str
    value: Figure | None
    unit: str = ""


class _Entry(msgspec.Struct):
    commit: _Commit
    date: float  # Of the measurement, in milliseconds.
    benches: list[_Result]
    tool: str = ""


class _Data(msgspec.Struct):
    entries: dict[str, list[_Entry]]


def _recognise(content: Content) -> bool:
    return bool(_ASSIGNMENT.match(content.head)) or content.has("lastUpdate", "entries")


def _read(content: Content) -> Iterator[Run]:
    suites = shaped(content.json or _assigned(content.text), _Data).entries
    for suite, entries in suites.items():
        prefix = f"{suite}/" if len(suites) > 1 else ""
        for entry in entries:
            yield from _runs(entry, prefix)


def _assigned(script: str) -> object:
    """The assignment is blanked rather than cut, so that errors keep their place."""
    text = _ASSIGNMENT.sub(lambda found: re.sub(r"\S", " ", found[0]), script, count=1)
    return decode_json(text.rstrip().removesuffix(";").encode())


def _runs(entry: _Entry, prefix: str) -> Iterator[Run]:
    commit = entry.commit
    shared = {"commit": commit.id, "subject": commit.message.strip().partition("\n")[0].strip()}
    origin = Origin(started=entry.date / 1000, commit=commit.id)
    metrics: dict[str, tuple[str, str]] = {}
    seen = Counter[str]()
    for result in entry.benches:
        if (value := result.value) is None:  # The action's NaN, for a line that it could not parse.
            continue
        labels = {"benchmark": prefix + result.name, **shared}
        if (unit := _unit(result.unit)) is None:
            labels["better"] = "higher" if entry.tool in _BIGGER_IS_BETTER else "lower"
            name, measurement = "value", Measurement(value, result.unit.strip())
        else:
            name = {SECONDS: "time", BYTES: "memory"}.get(unit.base, "throughput")
            measurement = Measurement(unit.convert(value), unit.base)
        # One name may come in several units, which are not repeats of one measurement.
        if metrics.setdefault(result.name, (name, measurement.unit)) != (name, measurement.unit):
            labels["benchmark"] += f" ({result.unit})"
        # Nor are those of one name in one unit, which Go's packages often have.
        seen[labels["benchmark"]] += 1
        if (count := seen[labels["benchmark"]]) > 1:
            labels["benchmark"] += f" ({count})"
        yield Run(labels=labels, measured=Measured(recorded={name: measurement}), origin=origin)


def _unit(text: str) -> Unit | None:
    """Go's results can have more figures after their unit: ``ns/op 24 B/op``."""
    first = re.split(r"\s+\d", text.strip())[0]
    return parse_unit(first) or parse_unit(re.sub(r"/(op|iter)$", "", first))


FORMAT = Format("github-action-benchmark", "github-action-benchmark's data.js", _recognise, _read)
