"""What is run: each variant's build, check and trial, and then a block of runs at a time."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.run import Design, Run
from rbstats.model.secrets import run_without_secrets, without_secrets
from rbstats.phrases import counted, listing
from rbstats.read.formats import batch_json
from rbstats.read.screening import screen
from rbstats.read.storage.files import write_file
from rbstats.recording import plan
from rbstats.recording.command_run import run_command, unlike_its_twin
from rbstats.recording.commands import fill, shown_command
from rbstats.recording.experiment import LOAD_SETTINGS, Experiment, Variant
from rbstats.recording.folder import Folder, machine_in_words
from rbstats.recording.plan import PlannedRun
from rbstats.recording.process import RunFailedError, TimedOutError
from rbstats.recording.revisions import commit_at
from rbstats.recording.server_run import booted, run_in_turns, run_server
from rbstats.recording.workspace import (
    RunContext,
    Workspace,
    run_context,
)

_FORMAT_NAME = "rbstats-record"
_TRIAL_REQUESTS, _TRIAL_SECONDS = 20, 15.0


class Recorder:
    def __init__(
        self,
        experiment: Experiment,
        workspaces: Sequence[Workspace],
        folder: Folder,
        say: Callable[[str], None],
    ) -> None:
        self.experiment, self.folder = experiment, folder
        self._workspaces, self._say = workspaces, say
        self._cores = workspaces[0].cores
        self._machine = machine_in_words()
        self._explained: set[int] = set()  # The variants of which a failure has been explained.
        self._design = Design(
            recording=folder.recording,
            blocks=experiment.blocks,
            turn=experiment.turn,
            pinned=bool(self._cores.measured),
            until=experiment.until,
            varied=plan.varied(experiment.variants),
        )

    def prepare(self, *, wants_checks: bool) -> None:
        """Build each variant and prove its treatment, before any time is spent on runs."""
        variants = self.experiment.variants
        # A checked-out revision needs no proof.
        unchecked = dict.fromkeys(
            without_secrets(v.name) for v in variants if not (v.check or v.git)
        )
        if unchecked and wants_checks and len(variants) > 1:
            names = listing(unchecked)
            self._say(
                f"Nothing confirms that the variants really differ. Add a `check` to {names}."
            )
        if self.experiment.cores_wanted and not self._cores.measured:
            self._say("Nothing is pinned, as that needs Linux and two cores. Expect more noise.")
        treatments = {_treatment(each.variant): each for each in self._workspaces}.values()
        for workspace in (each for each in treatments if each.variant.build):
            with self._trying(workspace, "build", "Building") as context:
                context.run_untimed("build")
        for workspace in (each for each in treatments if each.variant.check):
            with self._trying(workspace, "check", "Checking") as context:
                context.run_untimed("setup")
                if context.variant.server and re.search(
                    r"\{(pid|url|port)\}", context.variant.check
                ):
                    with booted(context) as (server, _):
                        context.run_untimed("check", pid=str(server.main_pid()))
                else:
                    context.run_untimed("check")

    @contextmanager
    def _trying(self, workspace: Workspace, what: str, doing: str) -> Iterator[RunContext]:
        """Unlike a run, this ends the recording if it fails."""
        title, log = workspace.variant.title, self.folder.log(what)
        self._say(f"{doing} {title}")
        try:
            with run_context(workspace, log, block=0, seed=self.experiment.seeds[0]) as context:
                yield context
        except RunFailedError as error:
            why = f"{without_secrets(str(error))}. {workspace.why_it_failed(log)}"
            raise UsageError(f"variant {title!r} failed its {what}: {why}") from None

    def estimate(self, blocks: int) -> None:
        """Say how long these blocks will take."""
        experiment = self.experiment
        seconds, are_cut = zip(*map(self._trial, self._workspaces), strict=True)
        runs = counted(blocks * len(seconds), "run") + " to go" * (blocks < experiment.blocks)
        about = "more than" if any(are_cut) else "about"
        cost = f"{runs}, which take {about} {_duration(sum(seconds) * blocks)}"
        if experiment.until and (n := plan.first_look(experiment, experiment.blocks)):
            cost = f"at most {cost}. It can stop after {n} blocks, or {_duration(sum(seconds) * n)}"
        self._say(f"The experiment is ready: {cost}.")

    def _trial(self, workspace: Workspace) -> tuple[float, bool]:
        """The seconds of a run, from a short one, and whether that is only a lower bound."""
        variant = workspace.variant
        warmup, requests = (
            min(variant.warmup, _TRIAL_REQUESTS),
            min(variant.requests, _TRIAL_REQUESTS),
        )
        timeout = variant.timeout if variant.mix else min(variant.timeout, _TRIAL_SECONDS)
        short = structs.replace(
            variant, warmup=warmup, requests=requests, timeout=timeout, gc_samples=0
        )
        began = time.monotonic()
        with self._trying(workspace, "trial run", "Trying") as context, self._cores.kept_clear():
            context.run_untimed("setup")
            try:
                run = _whole_run(replace(context, variant=short))
            except TimedOutError:
                if timeout == variant.timeout:
                    raise
                return time.monotonic() - began, True
            if rejection := screen([run])[0].outcome.rejection:
                raise RunFailedError(rejection.clause)
        seconds = time.monotonic() - began
        if variant.mix and run.requests and (span := run.requests.span()):
            seconds += (variant.warmup + variant.requests - warmup - requests) * span / requests
        return seconds, False

    def record(self, block: Sequence[PlannedRun]) -> Iterator[tuple[PlannedRun, str]]:
        """Make a block's runs, and tell how each went when it has been saved."""
        made = []
        for together in [block] if self.experiment.turn else [[planned] for planned in block]:
            started = time.time()
            for planned, measured in zip(together, self._measure(together), strict=True):
                run = self._described(planned, measured, started)
                self._save(planned, run)
                made.append((planned, run))
                yield planned, self._outcome(planned, screen([run])[0])
        twins: dict[str, Run] = {}  # Of each workload, the first variant's run.
        for planned, run in sorted(made, key=lambda pair: pair[0].number):
            if planned.variant.command and run.outcome.succeeded:
                twin = twins.setdefault(run.outcome.workload, run)
                if findings := list(unlike_its_twin(run, twin)):
                    self._save(planned, run.with_findings(*findings))

    def _measure(self, together: Sequence[PlannedRun]) -> list[Run]:
        """A crash or a timeout gives a failed run."""
        runs: dict[int, Run] = {}
        contexts: list[RunContext] = []
        with self._cores.kept_clear(), ExitStack() as stack:
            for planned in together:
                opening = run_context(
                    self._workspaces[planned.number - 1],
                    self.folder.log(planned.name),
                    block=planned.block,
                    seed=planned.seed,
                    taken_ports=[each.port for each in contexts],
                )
                contexts.append(stack.enter_context(opening))
            for place, context in enumerate(contexts):
                try:
                    context.run_untimed("setup")  # All before any boot: one may reset a database.
                    if not self.experiment.turn:
                        runs[place] = _whole_run(context)
                except RunFailedError as error:
                    runs[place] = error.run()
            waiting = {place: each for place, each in enumerate(contexts) if place not in runs}
            dice = random.Random(f"turns {self.experiment.shuffle_seed} {together[0].block}")
            runs |= run_in_turns(waiting, dice)
        return [runs[place] for place in range(len(together))]

    def _described(self, planned: PlannedRun, run: Run, started: float) -> Run:
        """With its place in the experiment, and where it came from."""
        variant, workspace = planned.variant, self._workspaces[planned.number - 1]
        place = {"block": planned.block, "seed": planned.seed, "order": planned.order}
        labels = variant.shown_labels() | {key: str(value) for key, value in place.items()}
        run = run.with_fields(
            id=str(planned.order), labels=labels, findings=(*workspace.findings, *run.findings)
        )
        workload = " ".join([f"seed={planned.seed}", *variant.cell])
        run = run.with_outcome(workload=workload).with_origin(
            started=round(started, 3),
            machine=self._machine,
            commit=workspace.revision.commit if workspace.revision else commit_at(workspace.cwd),
            command=fill(
                shown_command(variant.measured), variant.fixed_values() | variant.shown_labels()
            ),
            design=self._design,
            format=run.origin.format or _FORMAT_NAME,
            identity="",
        )
        return run_without_secrets(run)

    def _save(self, planned: PlannedRun, run: Run) -> None:
        content = batch_json.encode(run.labels["variant"], [run])
        write_file(self.folder.path / f"{planned.name}.json", content)

    def _outcome(self, planned: PlannedRun, run: Run) -> str:
        """In a few words. A variant's first rejected run is explained too."""
        title = planned.variant.title
        if rejection := run.outcome.rejection:
            outcome = f"{title}: rejected, {rejection.code}: {rejection.clause}"
            if planned.number not in self._explained:
                self._explained.add(planned.number)
                log = self.folder.log(planned.name)
                self._say(f"{outcome}. {self._workspaces[planned.number - 1].why_it_failed(log)}")
            return outcome
        known = [run.metrics[name] for name in ("throughput", "time", "p50") if name in run.metrics]
        return f"{title}: {numbers.quantity(known[0].value, known[0].unit) if known else 'done'}"


def _whole_run(context: RunContext) -> Run:
    return run_server(context) if context.variant.server else run_command(context)


def _treatment(variant: Variant) -> str:
    """Cells that differ only in their load share one build and check."""
    cell = {k: v for k, v in variant.matrix.items() if k not in LOAD_SETTINGS}
    return repr((variant.name, variant.labels, cell))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
