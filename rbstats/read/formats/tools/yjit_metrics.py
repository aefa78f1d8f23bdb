"""yjit-metrics: one file for each Ruby, with the iterations of each benchmark's runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from rbstats.errors import InputError
from rbstats.model.labels import as_label
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Reading, Run
from rbstats.model.units import BYTES
from rbstats.phrases import excerpt
from rbstats.read.formats.content import Content, Format, number, shaped, timings


class _File(msgspec.Struct):
    times: dict[str, list[Any]]
    version: Any = None
    warmups: dict[str, list[Any]] = {}
    peak_mem_bytes: dict[str, list[Any]] = {}
    ruby_config_name: str = ""
    ruby_metadata: dict[str, Any] = {}


def _recognise(content: Content) -> bool:
    return content.json_has("times", "ruby_metadata") and isinstance(content.json["times"], dict)


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, _File)
    if file.version != 2:
        raise InputError(
            f"version: rbstats reads yjit-metrics' version 2, not {excerpt(file.version)}. "
            "Record it again with a current harness."
        )
    ruby = file.ruby_metadata
    origin = Origin(
        ruby=as_label(ruby.get("RUBY_DESCRIPTION") or ruby.get("RUBY_VERSION")),
        commit=as_label(ruby.get("RUBY_REVISION")),
        machine=as_label(ruby.get("ec2 instance type")),
        read_as="each list of a benchmark is one run; its iterations (ms)",
    )
    variant = {"variant": file.ruby_config_name} if file.ruby_config_name else {}
    for name, runs in file.times.items():
        for index in range(len(runs)):
            measured = _measured(file, name, index)
            yield Run(labels={**variant, "benchmark": name}, measured=measured, origin=origin)


def _measured(file: _File, name: str, index: int) -> Measured:
    def own(lists: dict[str, list[Any]]) -> Any:
        return next(iter(lists.get(name, [])[index:]), None)

    def iterations(key: str, listed: Any) -> Requests:
        return Requests(timings(listed, f"{key}.{name}[{index}]") / 1000)

    recorded = {}
    if size := own(file.peak_mem_bytes):
        recorded["peak_rss"] = Reading(number(size, f"peak_mem_bytes.{name}[{index}]"), BYTES)
    return Measured(
        requests=iterations("times", own(file.times)),
        warmup=iterations("warmups", own(file.warmups) or []) or None,
        recorded=recorded,
    )


FORMAT = Format("yjit-metrics", "yjit-metrics", _recognise, _read)
