"""The Ractor and fiber benchmarks' collector: one run for each result, in shuffled order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import msgspec

from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.fields import labels_of, number, shaped

_LABELS = ("benchmark", "rep_num", "preamble", "ruby_version", "workers", "messages")
_ORIGIN = Origin(read_as="each result is one run; timing from result_data.time (s)")


class _Work(msgspec.Struct):
    time: Any = None
    success: bool = True
    digest: Any = None


class _Result(msgspec.Struct):
    benchmark: str
    result_status: bool | None = True  # Ruby's `system` gives nil if nothing could be started.
    whole_process_time: Any = None
    result_data: _Work | None = None


class _Summary(msgspec.Struct):
    bad_digest: int = 0


class _Plan(msgspec.Struct):
    summary: _Summary = msgspec.field(default_factory=_Summary)
    reps_per_config: int = 0
    benchmarks: list[Any] = []
    configs: list[list[Any]] = []


def _recognise(content: Content) -> bool:
    return content.json_lists("results", "result_data")


def _read(content: Content) -> Iterator[Run]:
    plan = shaped(content.json, _Plan)
    runs = [_run(entry, index) for index, entry in enumerate(content.json["results"])]
    if not (count := plan.summary.bad_digest):
        return iter(runs)
    if len(deleted := _missing(plan, runs)) == count:
        return iter(runs + deleted)
    return (run.with_findings(Finding("results-deleted", count=count)) for run in runs)


def _run(entry: Any, index: int) -> Run:
    place = f"results[{index}]"
    result = shaped(entry, _Result, place)
    labels = labels_of({key: entry[key] for key in _LABELS if key in entry})
    labels |= {"variant": result.benchmark, "order": str(index + 1)}
    run = _outcome(result, place).with_fields(labels=labels, origin=_ORIGIN)
    workload = f"{labels.get('workers')} workers, {labels.get('messages')} messages"
    return run.with_origin(ruby=labels.get("ruby_version", "")).with_outcome(workload=workload)


def _missing(plan: _Plan, runs: Sequence[Run]) -> list[Run]:
    """The collector deletes a result whose checksum is wrong. Its plan shows which those were."""
    if plan.reps_per_config * len(plan.benchmarks) * len(plan.configs) > (
        len(runs) + plan.summary.bad_digest
    ) or plan.summary.bad_digest > len(runs):
        return []
    keys = ("rep_num", "benchmark", "workers", "messages")
    present = {tuple(run.labels.get(key) for key in keys) for run in runs}
    planned = (
        tuple(map(as_label, (rep, name, *config)))
        for name, config in product(plan.benchmarks, plan.configs)
        for rep in range(plan.reps_per_config)
    )
    why = "its checksum was wrong (summary.bad_digest), so the collector deleted its result"
    return [
        Run(
            labels={**dict(zip(keys, values, strict=False)), "variant": values[1]},
            outcome=Outcome(succeeded=False, failure=why),
            origin=_ORIGIN,
        )
        for values in planned
        if values not in present
    ]


def _outcome(result: _Result, place: str) -> Run:
    work = result.result_data
    if work is None or not result.result_status:
        return Run(
            outcome=Outcome(succeeded=False, failure="the process crashed, or wrote no result")
        )
    if not work.success:
        return Run(outcome=Outcome(succeeded=False, failure="the benchmark reported a failure"))
    recorded = {"time": Reading(number(work.time, f"{place}.result_data.time"))}
    if result.whole_process_time is not None:
        whole = number(result.whole_process_time, f"{place}.whole_process_time")
        recorded["whole_process_time"] = Reading(whole)
    return Run(
        measured=Measured(recorded=recorded),
        outcome=Outcome(succeeded=True, checksum=as_label(work.digest) or None),
    )


FORMAT = Format(
    "ractor-collector",
    "the Ractor collector",
    _recognise,
    _read,
    "The collector keeps one time a run; for each iteration use `rbstats record`.",
)
