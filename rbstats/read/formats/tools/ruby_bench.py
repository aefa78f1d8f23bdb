"""ruby-bench (yjit-bench) and yjit-metrics: a run is one process of one Ruby and benchmark."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Measurement, Origin, Run
from rbstats.model.units import BYTES, Floats
from rbstats.read.formats.content import (
    Content,
    Figure,
    Format,
    check_version,
    labels_of,
    shaped,
    timings,
    with_keys,
)


class _Process(msgspec.Struct):
    bench: Floats
    bench_by_ractors: dict[str, Floats] = {}
    warmup: Any = None
    rss: Figure | None = None
    maxrss: Figure | None = None
    ruby: str = msgspec.field(default="", name="RUBY_DESCRIPTION")
    command_line: str = ""


def _recognise(content: Content) -> bool:
    if content.has("RUBY_DESCRIPTION", "bench") or content.has("metadata", "raw_data"):
        return True
    rubies = _beside_metadata(content.first_object).values()
    return bool(rubies and isinstance(content.first_object.get("metadata"), dict)) and all(
        isinstance(each, dict) and all(isinstance(times, list) for times in each.values())
        for each in rubies
    )


def _beside_metadata(file: dict[str, Any]) -> dict[str, Any]:
    """Before April 2023, each Ruby stood at the top, with a list of milliseconds by benchmark."""
    return {key: value for key, value in file.items() if key != "metadata"}


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, dict[str, Any])
    if "RUBY_DESCRIPTION" in file:  # What the harness writes for one benchmark alone.
        yield from _runs(shaped(file, _Process), {}, "s")
        return
    descriptions = labels_of(shaped(file["metadata"], dict[str, Any], "metadata"))
    rubies = file.get("raw_data", _beside_metadata(file))
    for ruby, benchmarks in shaped(rubies, dict[str, dict[str, Any]], "raw_data").items():
        for name, entry in benchmarks.items():
            if "raw_data" in file:
                process, unit = shaped(entry, _Process, f"raw_data.{ruby}.{name}"), "s"
            else:
                process, unit = _Process(timings(entry, f"{ruby}.{name}") / 1000), "ms"
            process.ruby = process.ruby or descriptions.get(ruby, "")
            yield from _runs(process, {"variant": ruby, "benchmark": name}, unit)


def _runs(process: _Process, labels: dict[str, str], unit: str) -> Iterator[Run]:
    """The process's run; for a benchmark of Ractors, a benchmark for each number of them."""
    sizes = {"rss": process.rss, "peak_rss": process.maxrss}
    recorded = {name: Measurement(size, BYTES) for name, size in sizes.items() if size}
    warmup = _warmup(process.warmup, process.bench)
    read_as = f"each Ruby and benchmark is one run; its iterations ({unit})"
    whole = Run(
        labels=labels,
        findings=(Finding("warmup-unused"),) if process.warmup and warmup is None else (),
        measured=Measured(requests=Requests(process.bench), warmup=warmup, recorded=recorded),
        origin=Origin(ruby=process.ruby, command=process.command_line, read_as=read_as),
    )
    if not process.bench_by_ractors:
        yield whole
    for ractors, times in process.bench_by_ractors.items():
        name = f"{labels.get('benchmark', '')} ractors={ractors}".lstrip()
        part = whole.with_labels({"benchmark": name, "ractors": ractors})
        yield part.with_measured(requests=Requests(times), warmup=None)


def _warmup(listed: Any, bench: Floats) -> Requests | None:
    """Some harnesses store a placeholder here, or sizes in bytes."""
    try:
        values = timings(listed, "")
    except InputError:
        return None
    if not len(values) or not len(bench) or not values.min() or (values == values.round()).all():
        return None
    return Requests(values) if np.median(values) < 10_000 * np.median(bench) else None


class _Metrics(msgspec.Struct):
    """yjit-metrics' file of one Ruby. Each benchmark has a list, with an item for each run."""

    times: dict[str, list[Floats]]
    warmups: dict[str, list[Floats | None]] = {}
    peak_mem_bytes: dict[str, list[Figure | None]] = {}
    ruby_config_name: str = ""
    ruby_metadata: dict[str, Any] = {}


def _read_metrics(content: Content) -> Iterator[Run]:
    check_version(content.first_object.get("version"), 2)
    file = shaped(content.json, _Metrics)
    ruby = labels_of(file.ruby_metadata)
    origin = Origin(
        ruby=ruby.get("RUBY_DESCRIPTION") or ruby.get("RUBY_VERSION", ""),
        commit=ruby.get("RUBY_REVISION", ""),
        machine=ruby.get("ec2 instance type", ""),
        read_as="each list of a benchmark is one run; its iterations (ms)",
    )
    variant = {"variant": file.ruby_config_name} if file.ruby_config_name else {}
    for name, runs in file.times.items():
        warmups, sizes = iter(file.warmups.get(name, [])), iter(file.peak_mem_bytes.get(name, []))
        for times in runs:
            warmup, size = next(warmups, None), next(sizes, None)
            measured = Measured(
                requests=Requests(times / 1000),
                warmup=None if warmup is None else Requests(warmup / 1000) or None,
                recorded={"peak_rss": Measurement(size, BYTES)} if size else {},
            )
            yield Run(labels={**variant, "benchmark": name}, measured=measured, origin=origin)


FORMATS = (
    Format("ruby-bench", "ruby-bench", _recognise, _read),
    Format("yjit-metrics", "yjit-metrics", with_keys("times", "ruby_metadata"), _read_metrics),
)
