"""One run of a server: boot it, load it, and watch its memory."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from rbstats.formats.content import Hints
from rbstats.formats.gc_stat import parse_gc_stat
from rbstats.loading.paths import Found
from rbstats.loading.reading import read_one
from rbstats.model.notes import Note
from rbstats.model.run import Measured, Outcome, Reading, Run
from rbstats.model.units import BYTES
from rbstats.recording.client import Client, LoginError
from rbstats.recording.experiment import Step
from rbstats.recording.load_generator import send_load
from rbstats.recording.process import MemoryWatch, Process
from rbstats.recording.stage import RunFailedError, Stage

_POLL_SECONDS = 0.005
_RETRY_SECONDS = 0.1  # Once it answers badly, asking again is real load.


@contextmanager
def booted(stage: Stage) -> Iterator[tuple[Process, float]]:
    """The server, and the seconds from its start to its first good response."""
    variant = stage.variant
    with stage.start(variant.server) as server:
        status = 0
        while (left := server.start + variant.boot_timeout - time.monotonic()) > 0:
            with closing(Client(stage.port, left, stage.values)) as client:
                status = client.send(Step(variant.ready))[0] or status
            if 200 <= status < 400:
                yield server, time.monotonic() - server.start
                return
            if server.ending:
                raise RunFailedError(f"the server {server.ending.in_words} before it was ready")
            time.sleep(_RETRY_SECONDS if status else _POLL_SECONDS)
        last = f"its last answer was a {status}" if status else "it never answered"
        raise RunFailedError(f"the server was not ready within {variant.boot_timeout:g} s: {last}")


def run_server(stage: Stage, seed: int) -> Run:
    with booted(stage) as (server, startup):
        _, cpu_before = server.usage()
        with MemoryWatch(server) as watch:
            run = _outside_load(stage) if stage.variant.load else _own_load(stage, server, seed)
        rss, cpu = server.usage()
        # A death takes a moment to be reported.
        if ending := server.wait(0.2 if run.outcome.failure or not rss else 0):
            run = run.with_outcome(
                succeeded=False, failure=f"the server {ending.in_words} under load"
            )
        elif stage.variant.gc_stat:
            run = _with_gc_stat(run, stage, stage.variant.gc_stat)
    recorded = {**run.measured.recorded, "startup": Reading(round(startup, 6))}
    if not run.outcome.failure:
        recorded |= {
            "rss": Reading(rss, BYTES),
            "cpu": Reading(round(max(cpu - cpu_before, 0), 2), rounding=0.01),
        }
    return run.with_measured(recorded=recorded, memory=watch.trace())


def _own_load(stage: Stage, server: Process, seed: int) -> Run:
    try:
        load = send_load(
            stage.variant, stage.port, seed, stage.values, lambda: not server.wait(0.05)
        )
    except LoginError as error:
        raise RunFailedError(str(error)) from None
    return Run(
        measured=Measured(requests=load.requests, warmup=load.warmup),
        outcome=Outcome(
            unexpected=load.unexpected,
            succeeded=load.complete,
            failure=""
            if load.complete
            else f"the load timed out after {stage.variant.timeout:g} s",
        ),
    )


def _outside_load(stage: Stage) -> Run:
    printed = stage.scratch / "stdout"
    with stage.start(stage.variant.load, treated=False, stdout=printed) as tool:
        stage.finish(tool, "the load command")
    output = stage.result if stage.result.exists() else printed
    read = read_one(Found(str(output)), Hints(rows="requests"))
    if read.error or len(read.runs) != 1:
        why = str(read.error).removeprefix(f"{output}: ") if read.error else "it holds several runs"
        raise RunFailedError(f"the load command's output could not be used: {why}")
    return read.runs[0]


def _with_gc_stat(run: Run, stage: Stage, path: str) -> Run:
    with closing(Client(stage.port, stage.variant.request_timeout, stage.values)) as client:
        _, body = client.send(Step(path))
    if gc_stat := parse_gc_stat(body.decode(errors="replace")):
        return run.with_measured(gc_stat=gc_stat)
    note = Note("gc-stat-missing", f"{path} gave no GC.stat.", "Make it answer GC.stat.to_json.")
    return replace(run, notes=(*run.notes, note))
