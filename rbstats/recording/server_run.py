"""Runs of servers: boot them, load them whole or in turns, and watch their memory."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager

from rbstats.model.findings import Finding
from rbstats.model.run import Measurement, Run
from rbstats.model.units import BYTES
from rbstats.read.formats.content import Hints
from rbstats.read.formats.gc_stat import over_time, parse_gc_stat
from rbstats.read.load import read_one
from rbstats.read.paths import InputPath
from rbstats.recording.client import Client
from rbstats.recording.commands import without_echoes
from rbstats.recording.experiment import Step
from rbstats.recording.load import Load
from rbstats.recording.process import SAMPLE_SECONDS, Process, RunFailedError, Usage
from rbstats.recording.server_timing import PROBE_GC_STAT, worker_of
from rbstats.recording.workspace import RunContext

_POLL_SECONDS = 0.005
_RETRY_SECONDS = 0.1  # Once it answers badly, asking again is real load.
_LASTING_STATUSES, _LASTING_SECONDS = (401, 403, 404, 500), 5.0  # Not how "still booting" is said.
_IDLE_SECONDS, _IDLE_TRIES = 0.5, 3
_GC_STAT_TRIES = 20
_SHARED = 1.2  # Summed RSS this far above PSS misleads.


@contextmanager
def booted(context: RunContext) -> Iterator[tuple[Process, float]]:
    """The server, and the seconds from its start to its first good response."""
    with context.start_measured() as server:
        yield server, _await_ready(context, server)


def _await_ready(context: RunContext, server: Process) -> float:
    variant, status = context.variant, 0
    # A header that every request needs, such as Host, is needed here too.
    shared = dict(variant.mix[0].headers) if variant.mix else {}
    headers = {k: v for k, v in shared.items() if all(s.headers.get(k) == v for s in variant.mix)}
    deadline = server.start + variant.boot_timeout
    while (left := deadline - time.monotonic()) > 0:
        with closing(Client(context.port, left, context.values, variant.headers)) as client:
            status = client.send(Step(variant.ready, headers=headers)).status or status
        seconds = time.monotonic() - server.start
        if 200 <= status < 400:
            return seconds
        if server.is_stopped:
            ended = server.ending.in_words if server.ending else "was stopped"
            raise RunFailedError(f"the server {ended} before it was ready")
        if status in _LASTING_STATUSES:
            deadline = min(deadline, time.monotonic() + _LASTING_SECONDS)
        time.sleep(_RETRY_SECONDS if status else max(_POLL_SECONDS, seconds / 200))
    server.stop()
    last = f"its last answer to {variant.ready} was a {status}" if status else "it never answered"
    waited = round(deadline - server.start, 1)
    raise RunFailedError(f"the server was not ready within {waited:g} s: {last}")


def run_server(context: RunContext) -> Run:
    """One whole run."""
    with booted(context) as (process, startup), ExitStack() as stack:
        return _Server(context, process, startup, stack).run_whole()


def run_in_turns(contexts: Mapping[int, RunContext], *, boot_together: bool) -> dict[int, Run]:
    """Boot the servers, and load one at a time, all in this order.

    Each turn thus follows another server's, and finds the caches as cold. A failure costs only its
    own run.
    """
    runs: dict[int, Run] = {}
    with ThreadPoolExecutor(len(contexts) or 1) as waiter, ExitStack() as stack:
        processes, boots = {}, {}
        for place, context in contexts.items():
            cores = context.cores.to_boot_on(place if boot_together else 0)
            processes[place] = stack.enter_context(context.start_measured(cores=cores))
            boots[place] = waiter.submit(_await_ready, context, processes[place])
            if not boot_together:
                wait(boots.values())
        for process in processes.values():
            stack.callback(process.stop)  # So that they all wind down at once.
        wait(boots.values())
        servers: dict[int, _Server] = {}
        for place, context in contexts.items():
            try:
                if context.cores.measured:
                    processes[place].move_to(context.cores.measured)
                servers[place] = _Server(context, processes[place], boots[place].result(), stack)
                servers[place].await_idle()
            except RunFailedError as error:
                processes[place].stop()
                runs[place] = error.run()
        for phase in ("warmup", "measured"):
            while waiting := [server for server in servers.values() if server.owes(phase)]:
                for server in waiting:
                    server.take_turn(phase)
        return runs | {place: each.finish(each.load.run()) for place, each in servers.items()}


class _Server:
    """A booted server with its users logged in. It lives as long as ``stack``."""

    def __init__(
        self, context: RunContext, process: Process, startup: float, stack: ExitStack
    ) -> None:
        variant = context.variant
        self._context, self._variant = context, variant
        self._process, self._startup = process, startup
        self._cpu_before = self._process.usage().cpu
        self._times_busy = 0
        self._rss_due = 0.0
        total, samples = variant.warmup + variant.requests, variant.gc_samples
        self._ends = {"warmup": variant.warmup, "measured": total}  # In requests sent.
        self._gc_marks = sorted({total * n // samples for n in range(1, samples)}, reverse=True)
        self._gc_path = variant.gc_stat or PROBE_GC_STAT
        self._gc_stats: list[tuple[float, dict[str, int]]] = []
        if variant.mix:
            self.load = stack.enter_context(closing(Load(context, self._process)))
            self.load.log_in()
        self._began = time.monotonic()

    def _seconds(self) -> float:
        """How long the run has lasted. In turns, only its own count."""
        return self.load.elapsed if self._variant.turn else time.monotonic() - self._began

    def run_whole(self) -> Run:
        with self._process.sampled(self._began):
            if self._variant.load:
                run = _outside_load(self._context)
            else:
                # Were the measured requests to queue behind the warmup, the throughput would seem
                # to fall as concurrency rose.
                for end in self._ends.values():
                    self._serve(end)
                run = self.load.run()
        return self.finish(run)

    def owes(self, phase: str) -> bool:
        return not self.load.stopped and self.load.done < self._ends[phase]

    def take_turn(self, phase: str) -> None:
        self._serve(min(self.load.done + (self._variant.turn or 0), self._ends[phase]))
        if (now := self._seconds()) >= self._rss_due:
            self._process.sample(now)
            self._rss_due = now + SAMPLE_SECONDS

    def _serve(self, end: int) -> None:
        """Send requests until ``end`` are done, and pause for each sample of GC.stat."""
        load, marks = self.load, self._gc_marks
        while load.done < end and not load.stopped:
            load.send(min([end, *marks[-1:]]) - load.done)
            if self._variant.turn and (busy := self.await_idle()):
                load.elapsed += max(0.0, busy - load.last_answer)
            if marks and load.done >= marks[-1]:
                marks.pop()
                self._sample_gc()

    def await_idle(self) -> float | None:
        """Wait out work put off until after the answer, which would slow the next server's turn.

        Returns when the server was last seen at work, unless it was idle or never stopped.
        """
        if self._times_busy >= _IDLE_TRIES:
            return None
        deadline, seen = time.perf_counter() + _IDLE_SECONDS, None
        while self._process.is_busy():
            if (seen := time.perf_counter()) > deadline:
                self._times_busy += 1
                return None
            time.sleep(1e-4)
        self._times_busy = 0
        return seen

    def _sample_gc(self) -> None:
        """Of the worker that did most, as an idle one has nothing to tell."""
        context, variant = self._context, self._variant
        busiest = self.load.busiest_worker if variant.mix else None
        fresh = Client(context.port, variant.request_timeout, context.values, variant.headers)
        # A lone user's connection is still open, and leads to its worker. Others may lead to any.
        kept_alive = [self.load.first_user] if busiest and variant.concurrency == 1 else []
        for client in [*kept_alive, *[fresh] * _GC_STAT_TRIES]:
            with closing(fresh):
                answer = client.send(Step(self._gc_path), keep_body=True)
            if not (stat := parse_gc_stat(answer.text)):
                return
            if busiest in (None, worker_of(answer.probe_timing)):
                self._gc_stats.append((round(self._seconds(), 3), stat))
                return

    def finish(self, run: Run) -> Run:
        """Add what was seen of the process to what the load found."""
        variant = self._variant
        self._process.sample(self._seconds())
        usage = self._process.usage(with_pss=True)
        # A death takes a moment to be reported.
        if ending := self._process.wait(0.2 if run.outcome.failure or not usage.rss else 0):
            failure = f"the server {ending.in_words} under load"
            run = run.with_outcome(succeeded=False, failure=failure)
        recorded = {**run.measured.recorded, "startup": Measurement(round(self._startup, 6))}
        run = run.with_origin(ruby=self._context.ruby_version(self._process))
        if not run.outcome.failure:
            recorded |= self._costs(usage)
            if variant.gc_stat or variant.gc_samples or (variant.probe and _is_probed(run)):
                run = self._with_gc_stats(run)
            run = run.with_findings(*self._findings(run, usage))
        return run.with_measured(recorded=recorded, memory=self._process.memory())

    def _costs(self, usage: Usage) -> dict[str, Measurement]:
        costs = {"rss": Measurement(usage.rss, BYTES)}
        if usage.pss is not None:
            costs["pss"] = Measurement(usage.pss, BYTES)
        if usage.cpu is not None and self._cpu_before is not None:
            costs["cpu"] = Measurement(
                round(max(usage.cpu - self._cpu_before, 0), 2), rounding=0.01
            )
        return costs

    def _with_gc_stats(self, run: Run) -> Run:
        self._sample_gc()
        if not self._gc_stats:
            return run.with_findings(Finding("gc-stat-missing", path=self._gc_path))
        seconds, stats = zip(*self._gc_stats, strict=True)
        trace = over_time(stats, seconds) if len(stats) > 1 else None
        return run.with_measured(gc_stat=stats[-1], gc_trace=trace)

    def _findings(self, run: Run, usage: Usage) -> Iterator[Finding]:
        if usage.forked and (usage.pss is None or usage.rss > _SHARED * usage.pss):
            yield Finding("shared-memory/pss" if usage.pss else "shared-memory/unknown")
        if self._times_busy >= _IDLE_TRIES:
            yield Finding("never-idle")
        if self._variant.probe and run.origin.ruby and not _is_probed(run):
            yield Finding("probe-silent")


def _is_probed(run: Run) -> bool:
    return run.measured.has_column("gc")


def _outside_load(context: RunContext) -> Run:
    printed = context.result.with_name("stdout")
    with context.start_load_tool(printed) as tool:
        context.finish(tool, "the load command")
    output = context.result if context.result.exists() else printed
    read = read_one(InputPath(str(output)), Hints(rows="requests"))
    if read.error or len(read.runs) != 1:
        why = str(read.error).removeprefix(f"{output}: ") if read.error else "it holds several runs"
        why = without_echoes(why, context.variant.typed())
        raise RunFailedError(f"the load command's output could not be used: {why}")
    return read.runs[0]
