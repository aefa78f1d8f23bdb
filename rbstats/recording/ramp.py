"""One boot of a server, loaded at one rate after another until its limit is bracketed."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from msgspec import structs

from rbstats.analysis.boots import Boot
from rbstats.analysis.objective import RATE, Objective, rate_of
from rbstats.model.run import Measurement, Run
from rbstats.model.units import BYTES, COUNT
from rbstats.read.screening import screen
from rbstats.recording.client import Client
from rbstats.recording.experiment import Step
from rbstats.recording.load import Load
from rbstats.recording.process import Process
from rbstats.recording.server_run import booted
from rbstats.recording.workspace import RunContext
from rbstats.stats.capacity import LEAD_IN, next_rate, requests_at

_WARMING_SECONDS = 2.0
_GONE = "the server answered nothing more after this rate"
_FIRST_GUESS = 0.7  # Of what one request at a time gives.
_BACKLOG_SECONDS = 2.0  # Of arrivals. If that many are waiting, and three objectives' worth, stop.


class Ramp:
    """``requests`` is the length of each stretch, if the user chose one."""

    def __init__(self, objectives: Sequence[Objective], requests: int | None) -> None:
        self._objectives, self._requests = objectives, requests

    def runs(self, context: RunContext, guess: float | None) -> list[Run]:
        """The idle run, which has the boot's memory, and then a run for each rate."""
        # One turn that lasts the whole run sends each path in proportion, and gives up on a hang.
        idling = replace(context, variant=structs.replace(context.variant, turn=1))
        with booted(context) as (server, startup), closing(Load(idling, server)) as load:
            load.log_in()
            while (
                not load.stopped and load.done < context.variant.warmup + context.variant.requests
            ):
                load.send(1)
            load.first_user.close()
            recorded = {"startup": Measurement(round(startup, 6)), **_memory(server)}
            idle, loaded = load.run().with_origin(ruby=context.ruby_version(server)), list[Run]()
            if screen([idle])[0].kept and not self.boot_of([idle]).misses_when_idle:
                first = guess or _FIRST_GUESS / idle.metrics["mean"].value
                count = round(first * _WARMING_SECONDS)
                warming = self._stretch(context, server, load.first_user, first, count)
                if server.is_stopped:  # Then this is all that shows why.
                    return [idle.with_measured(recorded=recorded), warming]
                while rate := self._next([idle, *loaded], first, is_near=bool(guess)):
                    own = replace(context, seed=context.seed * 100 + len(loaded))
                    loaded.append(
                        self._stretch(own, server, load.first_user, rate, self._count(rate))
                    )
                    if not _has_drained(context, server):
                        loaded[-1] = loaded[-1].with_outcome(succeeded=False, failure=_GONE)
                        break
                    if self.boot_of([idle, loaded[-1]]).limit.rate:
                        recorded |= _memory(server)
        return [idle.with_measured(recorded=recorded), *loaded]

    def boot_of(self, runs: Sequence[Run]) -> Boot:
        idle, *loaded = screen(runs)
        return Boot({run: rate_of(run) or 0.0 for run in loaded}, idle, self._objectives)

    def _next(self, runs: Sequence[Run], first: float, *, is_near: bool) -> float | None:
        boot = self.boot_of(runs)
        beyond = [rate for run, rate in boot.loaded.items() if run not in boot.stretches]
        rate = next_rate([*boot.stretches.values()], first, is_near=is_near)
        if rate and beyond and rate >= min(beyond):  # The generator cannot go so high.
            is_lost = not boot.stretches and len(beyond) < 4
            return float(f"{min(beyond) / 2:.3g}") if is_lost else None
        return rate

    def _count(self, rate: float) -> int:
        slowest = max(each.seconds for each in self._objectives)
        rarest = min(each.allowed for each in self._objectives)
        return self._requests or requests_at(rate, slowest, rarest)

    def _stretch(
        self, context: RunContext, server: Process, user: Client, rate: float, count: int
    ) -> Run:
        lead_in, count = round(count * LEAD_IN), max(count, 3)
        variant = structs.replace(context.variant, rate=rate, warmup=lead_in, requests=count)
        load = Load(replace(context, variant=variant), server, [user])
        assert load.arrivals is not None
        patience = max(_BACKLOG_SECONDS, 3 * max(each.seconds for each in self._objectives))
        load.arrivals.most_open = max(20, rate * patience)
        before = server.usage().cpu
        load.send(lead_in + count)
        run, after = load.run(), server.usage().cpu
        if not run.request_count:  # It was cut short within its lead-in.
            run = run.with_measured(requests=run.measured.warmup, warmup=None)
        usable = len(context.cores.measured) or _cores()
        recorded = {
            "generator_share": 0.0 if context.cores.measured else load.arrivals.cpu / usable
        }
        if before is not None and after is not None and load.elapsed:
            recorded["cores_used"] = max(after - before, 0) / load.elapsed
            recorded["cores_usable"] = min(len(load.workers) or usable, usable)
            recorded["cores"] = usable
        measurements = {name: Measurement(round(x, 3), COUNT) for name, x in recorded.items()}
        return run.with_measured(recorded=measurements).with_labels({RATE: f"{rate:.10g}"})


def _cores() -> int:
    """Those that this thread may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _memory(server: Process) -> dict[str, Measurement]:
    usage = server.usage(with_pss=True)
    sizes = {"rss": usage.rss, "pss": usage.pss}
    return {name: Measurement(size, BYTES) for name, size in sizes.items() if size}


def _has_drained(context: RunContext, server: Process) -> bool:
    """Requests that timed out may still be in its queue. One more comes after them all."""
    variant = context.variant
    client = Client(context.port, variant.request_timeout, context.values, variant.headers)
    with closing(client):
        return not server.is_stopped and bool(client.send(Step(variant.ready)).status)
