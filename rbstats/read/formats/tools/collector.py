"""The Ractor and fiber benchmarks' collector: one run for each result, in shuffled order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.read.formats.content import Content, Format, labels_of, number, shaped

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


def _recognise(content: Content) -> bool:
    return content.json_lists("results", "result_data")


def _read(content: Content) -> Iterator[Run]:
    """The collector deletes a result whose checksum is wrong, and only counts it."""
    count = shaped(content.json.get("summary", {}), _Summary, "summary").bad_digest
    deleted = [Finding("results-deleted", count=count)] if count else []
    for index, entry in enumerate(content.json["results"]):
        yield _run(entry, index).with_findings(*deleted)


def _run(entry: Any, index: int) -> Run:
    place = f"results[{index}]"
    result = shaped(entry, _Result, place)
    labels = labels_of({key: entry[key] for key in _LABELS if key in entry})
    labels |= {"variant": result.benchmark, "order": str(index + 1)}
    run = _outcome(result, place).with_fields(labels=labels, origin=_ORIGIN)
    workload = f"{labels.get('workers')} workers, {labels.get('messages')} messages"
    return run.with_origin(ruby=labels.get("ruby_version", "")).with_outcome(workload=workload)


def _outcome(result: _Result, place: str) -> Run:
    work = result.result_data
    if work is None or not result.result_status:
        return Run(outcome=Outcome(succeeded=False, failure="it crashed, or wrote no result"))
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
