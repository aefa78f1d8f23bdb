"""One run of a command: its wall time, exit status, peak RSS and whatever it reports."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from typing import Any

import msgspec

from rbstats.errors import RbstatsError
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Outcome, Reading, Run
from rbstats.model.units import BYTES
from rbstats.read.formats.content import decode_json, number, shaped, timings
from rbstats.read.formats.gc_stat import counters
from rbstats.read.storage.files import read_file
from rbstats.recording import printed
from rbstats.recording.commands import without_echoes
from rbstats.recording.process import RunFailedError, Watch
from rbstats.recording.provenance import ruby_version
from rbstats.recording.workspace import RunContext


class _Report(msgspec.Struct, forbid_unknown_fields=True):
    """What a command may write to ``$RBSTATS_RESULT``. Times are seconds."""

    time: Any = None
    iterations: Any = None
    warmup: Any = None
    checksum: str | int | None = None
    gc_stat: dict[str, Any] | None = None


def run_command(context: RunContext) -> Run:
    log, errors = context.log, context.scratch.with_name("stderr")
    of_the_setup = log.stat().st_size
    errors.touch()
    try:
        with context.start_measured(errors) as process, Watch(process) as watch:
            ending = context.finish(process, "the command")
        stdout, stderr = printed.last_lines(log, after=of_the_setup), printed.last_lines(errors)
    finally:
        with open(errors, "rb") as source, open(log, "ab") as target:
            shutil.copyfileobj(source, target)
    memory = watch.trace()
    peak = max(ending.peak_rss, float(memory.rss.max()) if memory else 0.0)
    recorded = {
        "time": Reading(round(ending.wall, 6)),
        "cpu": Reading(round(ending.cpu, 6)),
        "peak_rss": Reading(peak, BYTES),
    }
    run = Run(measured=Measured(recorded=recorded, memory=memory), outcome=Outcome(succeeded=True))
    run = run.with_origin(ruby=ruby_version(context, watch.programs))
    if printed.shows_a_crash([*stdout, *stderr]):
        run = run.with_findings(Finding("error-printed/crash"))
    if count := printed.complaints([*stdout, *stderr]):
        run = run.with_findings(Finding("complaints-printed", count=count))
    if context.result.exists():
        try:
            run = _with_report(run, shaped(decode_json(read_file(str(context.result))), _Report))
        except RbstatsError as error:
            why = without_echoes(str(error), context.variant.typed())
            raise RunFailedError(f"the command's result could not be used: {why}") from None
    if ending.left_processes and not _times_itself(run):
        run = run.with_findings(Finding("work-left-running"))
    return run


def _with_report(run: Run, report: _Report) -> Run:
    recorded = dict(run.measured.recorded)
    if report.time is not None:
        recorded |= {"time": Reading(number(report.time, "time")), "wall": recorded["time"]}
    iterations, warmup = (
        None if listed is None else Requests(timings(listed, name))
        for name, listed in (("iterations", report.iterations), ("warmup", report.warmup))
    )
    return run.with_measured(
        recorded=recorded,
        requests=iterations,
        warmup=warmup or None,
        gc_stat=counters(report.gc_stat) if report.gc_stat else None,
    ).with_outcome(checksum=None if report.checksum is None else str(report.checksum))


def unlike_its_twin(run: Run, twin: Run) -> Iterator[Finding]:
    """Signs that two commands of one block, which both exited 0, did different work."""
    other = twin.labels["variant"]
    if _times_itself(run) != _times_itself(twin):
        case = "here" if _times_itself(run) else "there"
        yield Finding(f"timed-differently/{case}", other=other)
    if _complaints(run) != _complaints(twin):
        case = "here" if _complaints(run) > _complaints(twin) else "there"
        yield Finding(f"error-printed/{case}", other=other)


def _times_itself(run: Run) -> bool:
    return "wall" in run.measured.recorded


def _complaints(run: Run) -> int:
    return sum(each.facts["count"] for each in run.findings if each.code == "complaints-printed")
