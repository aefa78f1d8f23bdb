"""One run of a command: its wall time, exit status, peak RSS and whatever it reports."""

from __future__ import annotations

import re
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
from rbstats.recording.commands import last_lines, without_echoes
from rbstats.recording.process import RunFailedError
from rbstats.recording.workspace import RunContext

_WARNING = re.compile(r"warn|deprecat", re.IGNORECASE)
_ERROR = re.compile(
    r"""\b(?:[A-Z]\w*(?:Error|Exception|NotFound) | Error | Exception | ERROR | FATAL)\b
    | (?i:\b(?:error|fatal|panic|usage):)
    | (?i:\b(?: (?<!\b0\ )failed(?!:?\ +0\b) | aborted | killed | segmentation\ fault | timed\ out
        | could\ not | couldn't | cannot | can't | unable\ to | refused | denied | not\ found
        | no\ such | undefined\ method )\b)""",
    re.VERBOSE,
)
# An exception that ended Ruby, or a program that the shell did not find.
_CRASH = re.compile(r"^(\S+:\d+:in |ruby\S*: ).* \([\w:]+\)$|^\S*sh: .*: (command )?not found$")


class _Report(msgspec.Struct, forbid_unknown_fields=True):
    """What a command may write to ``$RBSTATS_RESULT``. Times are seconds."""

    time: Any = None
    iterations: Any = None
    warmup: Any = None
    checksum: str | int | None = None
    gc_stat: dict[str, Any] | None = None


def run_command(context: RunContext) -> Run:
    # Kept apart while it runs, so that much output cannot bury an error.
    log, errors = context.log, context.result.parent.with_name("stderr")
    of_the_setup = log.stat().st_size
    errors.touch()
    try:
        with context.start_measured(errors) as process, process.sampled(process.start):
            ending = context.finish(process, "the command")
        printed = [*last_lines(log, after=of_the_setup), *last_lines(errors)]
    finally:
        with open(errors, "rb") as source, open(log, "ab") as target:
            shutil.copyfileobj(source, target)
    memory = process.memory()
    peak = max(ending.peak_rss, float(memory.rss.max()) if memory else 0.0)
    recorded = {
        "time": Reading(round(ending.wall, 6)),
        "cpu": Reading(round(ending.cpu, 6)),
        "peak_rss": Reading(peak, BYTES),
    }
    run = Run(measured=Measured(recorded=recorded, memory=memory), outcome=Outcome(succeeded=True))
    run = run.with_origin(ruby=context.ruby_version(process)).with_findings(*_errors_in(printed))
    if context.result.exists():
        try:
            run = _with_report(run, shaped(decode_json(read_file(str(context.result))), _Report))
        except RbstatsError as error:
            why = without_echoes(str(error), context.variant.typed())
            raise RunFailedError(f"the command's result could not be used: {why}") from None
    if ending.left_processes and not _times_itself(run):
        run = run.with_findings(Finding("work-left-running"))
    return run


def _errors_in(printed: list[str]) -> Iterator[Finding]:
    """A warning is no error, and an indented line only continues another."""
    lines = [line for line in printed if not (_WARNING.search(line) or line[0].isspace())]
    if any(_CRASH.search(line) for line in lines):
        yield Finding("error-printed/crash")
    if different := {re.sub(r"\d+", "", line) for line in lines if _ERROR.search(line)}:
        yield Finding("complaints-printed", count=len(different))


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
