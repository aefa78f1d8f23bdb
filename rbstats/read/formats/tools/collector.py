"""The Ractor and fiber benchmarks' collector: one run for each result, in shuffled order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from rbstats.model.findings import Finding
from rbstats.model.labels import as_label
from rbstats.model.run import Measured, Measurement, Origin, Outcome, Run
from rbstats.read.formats.content import (
    Content,
    Figure,
    Format,
    labels_of,
    number,
    shaped,
    with_keys,
)

_SETTINGS = ("benchmark", "rep_num", "preamble", "ruby_version", "workers", "messages")


class _Work(msgspec.Struct):
    time: Any = None
    success: bool = True
    digest: Any = None


class _Result(msgspec.Struct):
    benchmark: str
    result_status: bool | None = True  # Ruby's `system` gives nil if nothing could be started.
    whole_process_time: Figure | None = None
    result_data: _Work | None = None


class _Summary(msgspec.Struct):
    bad_digest: int = 0  # The collector deletes a result whose checksum is wrong.


def _read(content: Content) -> Iterator[Run]:
    file = shaped(content.json, dict[str, Any])
    deleted = shaped(file.get("summary", {}), _Summary, "summary").bad_digest
    for index, result in enumerate(shaped(file["results"], list[_Result], "results")):
        entry = file["results"][index]
        labels = labels_of({key: entry[key] for key in _SETTINGS if key in entry})
        labels |= {"variant": result.benchmark, "order": str(index + 1)}
        read_as = "each result is one run; timing from result_data.time (s)"
        run = _result_run(result, f"results[{index}]").with_fields(
            labels=labels,
            origin=Origin(ruby=labels.get("ruby_version", ""), read_as=read_as),
            findings=(Finding("results-deleted", count=deleted),) if deleted else (),
        )
        workload = f"{labels.get('workers')} workers, {labels.get('messages')} messages"
        yield run.with_outcome(workload=workload)


def _result_run(result: _Result, place: str) -> Run:
    work = result.result_data
    if work is None or not result.result_status:
        return Run(outcome=Outcome(succeeded=False, failure="it crashed, or wrote no result"))
    if not work.success:
        return Run(outcome=Outcome(succeeded=False, failure="the benchmark reported a failure"))
    recorded = {"time": Measurement(number(work.time, f"{place}.result_data.time"))}
    if result.whole_process_time is not None:
        recorded["whole_process_time"] = Measurement(result.whole_process_time)
    outcome = Outcome(succeeded=True, checksum=as_label(work.digest) or None)
    return Run(measured=Measured(recorded=recorded), outcome=outcome)


FORMAT = Format("ractor-collector", "the Ractor collector", with_keys("results.result_data"), _read)
