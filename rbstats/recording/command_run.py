"""One run of a command: its wall time, exit status, peak RSS and whatever it reports."""

from __future__ import annotations

from typing import Any

import msgspec

from rbstats.errors import RbstatsError
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Outcome, Reading, Run
from rbstats.model.units import BYTES
from rbstats.read.formats.content import decode_json
from rbstats.read.formats.fields import number, shaped, timings
from rbstats.read.formats.gc_stat import counters
from rbstats.read.storage.files import read_file
from rbstats.recording.process import Watch
from rbstats.recording.provenance import ruby_version
from rbstats.recording.stage import RunFailedError, Stage


class _Report(msgspec.Struct, forbid_unknown_fields=True):
    """What a command may write to ``$RBSTATS_RESULT``. Times are seconds."""

    time: Any = None
    iterations: Any = None
    warmup: Any = None
    checksum: str | int | None = None
    gc_stat: dict[str, Any] | None = None


def run_command(stage: Stage) -> Run:
    with stage.start(stage.variant.command, measured=True) as process, Watch(process) as watch:
        ending = stage.finish(process, "the command")
    memory = watch.trace()
    peak = max(ending.peak_rss, float(memory.rss.max()) if memory else 0.0)
    recorded = {
        "time": Reading(round(ending.wall, 6)),
        "cpu": Reading(round(ending.cpu, 6)),
        "peak_rss": Reading(peak, BYTES),
    }
    run = Run(measured=Measured(recorded=recorded, memory=memory), outcome=Outcome(succeeded=True))
    run = run.with_origin(ruby=ruby_version(stage, watch.programs))
    if not stage.result.exists():
        return run
    try:
        return _with_report(run, shaped(decode_json(read_file(str(stage.result))), _Report))
    except RbstatsError as error:
        raise RunFailedError(f"the command's result could not be used: {error}") from None


def _with_report(run: Run, report: _Report) -> Run:
    recorded = dict(run.measured.recorded)
    if report.time is not None:
        recorded |= {
            "time": Reading(number(report.time, "time")),
            "wall": run.measured.recorded["time"],
        }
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
