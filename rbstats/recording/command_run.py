"""One run of a command: its wall time, exit status, peak RSS and whatever it reports."""

from __future__ import annotations

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from rbstats.analysis.metrics import find_metric
from rbstats.errors import RbstatsError
from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Measurement, Outcome, Run
from rbstats.model.units import BYTES
from rbstats.read.formats import registry
from rbstats.read.formats.content import Content, Hints, decode_json, number, shaped, timings
from rbstats.read.formats.gc_stat import counters
from rbstats.read.load import read_one
from rbstats.read.paths import InputPath
from rbstats.read.screening import screen
from rbstats.read.storage.files import read_file
from rbstats.recording.commands import last_lines, without_echoes
from rbstats.recording.process import RunFailedError
from rbstats.recording.workspace import RunContext

FORMAT_NAME = "rbstats-record"
_MOST_RESULT_BYTES = 2**26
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


def run_command(context: RunContext) -> list[Run]:
    """One run; or one for each benchmark that it reports, if a harness printed its results."""
    # Kept apart while it runs, so that much output cannot bury an error.
    output, errors = (context.result.parent.with_name(name) for name in ("stdout", "stderr"))
    try:
        with (
            context.start_measured(stdout=output, stderr=errors) as process,
            process.sampled(process.start),
        ):
            ending = context.finish(process, "the command")
    finally:
        for path in filter(Path.exists, (output, errors)):
            with open(path, "rb") as source, open(context.log, "ab") as target:
                shutil.copyfileobj(source, target)
    printed = [*last_lines(output), *last_lines(errors)]
    memory = process.memory()
    peak = max(ending.peak_rss, float(memory.rss.max()) if memory else 0.0)
    recorded = {
        "time": Measurement(round(ending.wall, 6)),
        "cpu": Measurement(round(ending.cpu, 6)),
        "peak_rss": Measurement(peak, BYTES),
    }
    run = Run(measured=Measured(recorded=recorded, memory=memory), outcome=Outcome(succeeded=True))
    run = run.with_origin(ruby=context.ruby_version(process)).with_findings(*_errors_in(printed))
    if reports := _harness_results(context.result if context.result.exists() else output):
        return [_as_benchmark(name, report, run) for name, report in reports.items()]
    if context.result.exists():
        try:
            run = _with_report(run, shaped(decode_json(read_file(str(context.result))), _Report))
        except RbstatsError as error:
            why = without_echoes(str(error), context.variant.typed())
            raise RunFailedError(f"the command's result could not be used: {why}") from None
    if ending.left_processes and not _times_itself(run):
        run = run.with_findings(Finding("work-left-running"))
    return [run]


def _harness_results(path: Path) -> dict[str, Run]:
    """By name. A harness runs for as long as it likes, so the time of its process says nothing."""
    if not 0 < path.stat().st_size < _MOST_RESULT_BYTES:
        return {}
    content = Content(path.read_bytes(), path.name, Hints())
    try:
        if not registry.is_a_tools(registry.recognise(content)):
            return {}
    except RbstatsError:
        return {}
    if (read := read_one(InputPath(str(path)), Hints())).error:
        raise RunFailedError("the command printed a benchmark's results, which could not be read")
    named: dict[str, list[Run]] = defaultdict(list)
    for run in screen(read.runs):
        parts = (run.labels.get(label) for label in ("section", "benchmark", "variant"))
        named[": ".join(dict.fromkeys(filter(None, parts))) or "results"].append(run)
    if content.is_json:  # It repeats one benchmark, and a block has only one run of each.
        return {name: _typical(runs) for name, runs in named.items()}
    return {
        name + f" ({n})" * (n > 1): run for name in named for n, run in enumerate(named[name], 1)
    }


def _typical(runs: Sequence[Run]) -> Run:
    if failed := [run for run in runs if not run.kept]:
        return failed[0]
    name = find_metric(None, runs).name
    return sorted(runs, key=lambda run: run.metrics[name].value)[len(runs) // 2]


def _as_benchmark(name: str, report: Run, process: Run) -> Run:
    """What the harness calls a variant is a benchmark here, where the variants are the sides."""
    recorded = {**report.measured.recorded, "peak_rss": process.measured.recorded["peak_rss"]}
    run = report.with_labels({"benchmark": name}).with_measured(recorded=recorded)
    run = run.with_outcome(succeeded=run.outcome.succeeded is not False)
    return run.with_origin(ruby=process.origin.ruby).with_findings(*process.findings)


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
        recorded |= {"time": Measurement(number(report.time, "time")), "wall": recorded["time"]}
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
    return "wall" in run.measured.recorded or run.origin.format not in ("", FORMAT_NAME)


def _complaints(run: Run) -> int:
    return sum(each.facts["count"] for each in run.findings if each.code == "complaints-printed")
