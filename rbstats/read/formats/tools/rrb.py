"""Rails Ruby Bench, in its three layouts: one run a file, or a JSON list of runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import BYTES
from rbstats.phrases import excerpt
from rbstats.read.formats.content import (
    AGAIN,
    Content,
    Format,
    joined_timings,
    labels_of,
    number,
    shaped,
    timings,
)


class _Phase(msgspec.Struct):
    times: list[Any] = []


class _File(msgspec.Struct):
    requests: _Phase
    version: Any = None
    settings: dict[str, Any] = {}
    environment: dict[str, Any] = {}
    startup: _Phase | None = None
    warmup: _Phase | None = None
    memory: dict[str, Any] | None = None


def _recognise(content: Content) -> bool:
    requests = content.first_object.get("requests")
    return isinstance(requests, dict) and "times" in requests


def _read(content: Content) -> Iterator[Run]:
    if isinstance(content.json, list):
        for index, document in enumerate(content.json):
            yield _run(document, f"[{index}].", str(index + 1), None)
    else:
        stamp = re.search(r"(?<!\d)(\d{10})$", content.stem)
        yield _run(content.json, "", content.stem, float(stamp[1]) if stamp else None)


def _run(document: Any, place: str, run_id: str, started: float | None) -> Run:
    file = shaped(document, _File, place.rstrip("."))
    if file.version not in (None, 2, 3):
        raise InputError(
            f"{place}version: {excerpt(file.version)} is not a Rails Ruby Bench layout that "
            "rbstats knows (none, 2 or 3). Upgrade rbstats, or export the timings as a table."
        )
    cumulative = file.version is None
    labels = labels_of(file.settings, file.environment)
    if "random_seed" in labels:
        labels["seed"] = labels["random_seed"]
    warmup = None
    if file.warmup and file.warmup.times:
        warmup = _threads(file.warmup, f"{place}warmup.times", cumulative)
    recorded = _recorded(file, place)
    return Run(
        id=run_id,
        labels=labels,
        findings=(Finding("rss-of-master"),) if "rss" in recorded else (),
        measured=Measured(
            requests=_threads(file.requests, f"{place}requests.times", cumulative),
            warmup=warmup or None,
            recorded=recorded,
        ),
        origin=origin_of(
            labels, started, "a file is one run; the requests of each load thread (s)"
        ),
    )


def origin_of(labels: Mapping[str, str], started: float | None, read_as: str) -> Origin:
    """From the environment, which Rails Simpler Bench records under the same names."""
    return Origin(
        started=started,
        ruby=labels.get("RUBY_DESCRIPTION") or labels.get("RUBY_VERSION", ""),
        commit=labels.get("discourse git sha") or labels.get("rsb git sha", ""),
        machine=labels.get("ec2 instance type", ""),
        read_as=read_as,
    )


def _threads(phase: _Phase, place: str, cumulative: bool) -> Requests:
    threads = phase.times
    values = joined_timings(threads, place)
    sizes = tuple(map(len, threads))
    thread = _thread_numbers(sizes)
    if cumulative:
        continues = np.diff(thread, prepend=-1) == 0
        values = np.where(continues, np.diff(values, prepend=0.0), values)
        if (values < 0).any():
            number = int(thread[falls := int(np.argmax(values < 0))])
            raise InputError(
                f'{place}[{number}], item {falls - sum(sizes[:number]) + 1}: with no "version" the '
                f"times are running totals, but this one falls. {AGAIN}"
            )
    return Requests(values, order="thread", thread=thread)


@lru_cache(maxsize=4)
def _thread_numbers(sizes: tuple[int, ...]) -> NDArray[np.int32]:
    """Runs of one study mostly share a layout, and then share this column too."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def _recorded(file: _File, place: str) -> dict[str, Reading]:
    recorded = {}
    if file.startup and file.startup.times:
        boots = timings(file.startup.times, f"{place}startup.times")
        recorded["startup"] = Reading(float(boots.mean()))
    memory = file.memory or {}
    if nested := memory.get("master_puma_process"):
        memory = shaped(nested, dict[str, Any], f"{place}memory")
    for key, metric in (("final_rss", "rss"), ("loaded_rss", "loaded_rss")):
        if memory.get(key) not in (None, ""):
            recorded[metric] = Reading(number(memory[key], f"{place}memory.{key}"), BYTES)
    return recorded


FORMAT = Format("rrb", "Rails Ruby Bench", _recognise, _read)
