"""ruby-bench (yjit-bench): one process, and so one run, for each Ruby and benchmark."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.formats.fields import number, shaped, timings
from rbstats.model.notes import Note
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Reading, Run
from rbstats.model.units import BYTES, Floats

_NOT_TIMES = Note("warmup-unused", "A warmup list does not hold times, and was not used.")


class _Process(msgspec.Struct):
    bench: Any
    warmup: Any = None
    rss: Any = None
    maxrss: Any = None


def _recognise(content: Content) -> bool:
    if not content.json_has("metadata") or not isinstance(content.json["metadata"], dict):
        return False
    rubies = [value for key, value in content.json.items() if key != "metadata"]
    return "raw_data" in content.json or bool(
        rubies
        and all(isinstance(each, dict) for each in rubies)
        and all(isinstance(times, list) for each in rubies for times in each.values())
    )


def _read(content: Content) -> Iterator[Run]:
    is_old = "raw_data" not in content.json  # Before April 2023: lists of milliseconds.
    top = "" if is_old else "raw_data"
    found = (
        {k: v for k, v in content.json.items() if k != "metadata"} if is_old else content.json[top]
    )
    for ruby, benchmarks in shaped(found, dict[str, dict[str, Any]], top).items():
        for name, entry in benchmarks.items():
            place = f"{top}.{ruby}.{name}".lstrip(".")
            run = (
                Run(measured=Measured(requests=Requests(timings(entry, place) / 1000)))
                if is_old
                else _run(entry, place)
            )
            yield replace(run, labels={"variant": ruby, "benchmark": name})


def _run(entry: Any, place: str) -> Run:
    process = shaped(entry, _Process, place)
    bench = timings(process.bench, f"{place}.bench")
    sizes = {"rss": process.rss, "peak_rss": process.maxrss}
    recorded = {k: Reading(number(v, f"{place}, {k}"), BYTES) for k, v in sizes.items() if v}
    warmup = _warmup(process.warmup, bench)
    notes = (_NOT_TIMES,) if process.warmup and warmup is None else ()
    return Run(
        notes=notes, measured=Measured(requests=Requests(bench), warmup=warmup, recorded=recorded)
    )


def _warmup(listed: Any, bench: Floats) -> Requests | None:
    """Some harnesses store a placeholder here, or sizes in bytes."""
    try:
        values = timings(listed, "")
    except InputError:
        return None
    if not len(values) or not len(bench) or not values.min() or (values == values.round()).all():
        return None
    return Requests(values) if np.median(values) < 10_000 * np.median(bench) else None


FORMAT = Format("ruby-bench", "ruby-bench", _recognise, _read)
