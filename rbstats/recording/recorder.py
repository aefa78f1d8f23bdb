"""What is run: each variant's build, check and trial, and then a block of runs at a time."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.labels import ENDPOINT
from rbstats.model.run import Design, Run
from rbstats.model.secrets import run_without_secrets, without_secrets
from rbstats.phrases import counted, listing
from rbstats.read.formats import batch_json
from rbstats.read.formats.content import Hints
from rbstats.read.load import read_one
from rbstats.read.paths import InputPath
from rbstats.read.screening import screen
from rbstats.read.storage.files import write_file
from rbstats.recording import mix, plan
from rbstats.recording.command_run import FORMAT_NAME, run_command, unlike_its_twin
from rbstats.recording.commands import fill, shown_command
from rbstats.recording.experiment import AUTO, LOAD_SETTINGS, Experiment, Variant
from rbstats.recording.folder import TRIED, Folder, machine_in_words
from rbstats.recording.plan import PlannedRun
from rbstats.recording.process import RunFailedError, TimedOutError
from rbstats.recording.progress import duration
from rbstats.recording.revisions import commit_at
from rbstats.recording.server_run import booted, run_in_turns, run_server
from rbstats.recording.workspace import (
    RunContext,
    Workspace,
    run_context,
)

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
        self.workspaces, self.say = workspaces, say
        self._cores = workspaces[0].cores
        self._machine = machine_in_words()
        self._explained: set[int] = set()  # The variants of which a failure has been explained.

    def prepare(self, *, wants_checks: bool) -> None:
        """Build each variant and prove its treatment, before any time is spent on runs."""
        variants = self.experiment.variants
        # A checked-out revision needs no proof.
        unchecked = dict.fromkeys(
            without_secrets(v.name) for v in variants if not (v.check or v.git)
        )
        if unchecked and wants_checks and len(variants) > 1:
            names = listing(unchecked)
            self.say(f"Nothing confirms that the variants really differ. Add a `check` to {names}.")
        if self.experiment.cores_wanted and not self._cores.measured:
            self.say("Nothing is pinned, as that needs Linux and two cores. Expect more noise.")
        treatments = {_treatment(each.variant): each for each in self.workspaces}.values()
        for workspace in (each for each in treatments if each.variant.build):
            with self.trying(workspace, "build", "Building") as context:
                context.run_untimed("build")
        for workspace in (each for each in treatments if each.variant.check):
            with self.trying(workspace, "check", "Checking") as context:
                context.run_untimed("setup")
                if context.variant.server and re.search(
                    r"\{(pid|url|port)\}", context.variant.check
                ):
                    with booted(context) as (server, _):
                        context.run_untimed("check", pid=str(server.main_pid()))
                else:
                    context.run_untimed("check")

    @contextmanager
    def trying(self, workspace: Workspace, what: str, doing: str) -> Iterator[RunContext]:
        """Unlike a run, this ends the recording if it fails."""
        log = self.folder.log(what)
        self.say(f"{doing} {workspace.variant.title}")
        try:
            with run_context(workspace, log, block=0, seed=plan.seed_of(self.experiment, 0)) as own:
                yield own
        except RunFailedError as error:
            raise failure_of(workspace, what, log, error.run()) from None

    def begin(self, experiment: Experiment, base: Path) -> None:
        """Settle the load, by a trial block if the experiment leaves it open."""
        variants, first = self.folder.variants_as_tried(), experiment.variants[0]
        self.experiment = experiment
        if not variants and (first.mix_from or first.requests == AUTO):
            variants = self._after_a_trial(base)
            self.folder.keep(TRIED, msgspec.json.encode(variants))
        if variants:
            self.experiment = structs.replace(experiment, variants=variants)
            pairs = zip(self.workspaces, variants, strict=True)
            self.workspaces = [replace(each, variant=variant) for each, variant in pairs]

    def _after_a_trial(self, base: Path) -> list[Variant]:
        """What the baseline cannot serve ends the recording now, unless it came from a log."""
        variants, baseline = self.experiment.variants, self.workspaces[0]
        first = variants[0]
        logged = mix.mix_of_log(base / first.cwd / first.mix_from) if first.mix_from else []
        self.say("Trying each request")
        trying = [
            replace(each, variant=mix.for_a_trial(each.variant, [*first.mix, *logged]))
            for each in self.workspaces
        ]
        logs = [self.folder.log(f"trial-{n}") for n in range(1, len(trying) + 1)]
        began = time.monotonic()
        runs = [run for (run,) in self.measure(list(zip(trying, logs, strict=True)), 0, 1)]
        seconds, trial = time.monotonic() - began, runs[0]
        if trial.outcome.failure or not trial.requests:
            raise failure_of(baseline, "trial run", logs[0], trial)
        kept = mix.served(logged, trial.requests)
        if left_out := {step.path for step in logged} - {step.path for step in kept}:
            self.say(
                f"Left out, as {first.title} cannot serve them: {listing(sorted(left_out), 20)}"
            )
        if first.mix or kept:
            endpoints = trial.requests.tags[ENDPOINT]
            trial = trial.with_measured(
                requests=trial.requests.take(~np.isin(endpoints, list(left_out))), warmup=None
            ).with_outcome(unexpected=0)
            findings = (x for x in trial.findings if x.facts.get(ENDPOINT) not in left_out)
            trial = trial.with_fields(findings=tuple(findings))
        if trial.has_finding("page-not-reached") or not screen([trial])[0].kept:
            raise failure_of(baseline, "trial run", logs[0], screen([trial])[0])
        steps, requests = [*first.mix, *kept], first.requests
        if requests == AUTO:
            trials = [run.requests for run in runs if run.requests]
            requests = mix.requests_for_a_run(steps, trials, seconds, self.experiment.named_metrics)
        reached = counted(len({step.endpoint for step in steps}), "endpoint")
        self.say(f"Each run will get {counted(requests, 'request')} to {reached}.")
        return [structs.replace(each, mix=steps, requests=requests) for each in variants]

    def estimate(self, blocks: int) -> None:
        """Say how long these blocks will take."""
        experiment = self.experiment
        seconds, are_cut = zip(*map(self._trial, self.workspaces), strict=True)
        runs = counted(blocks * len(seconds), "run") + " to go" * (blocks < experiment.blocks)
        about = "more than" if any(are_cut) else "about"
        cost = f"{runs}, which take {about} {duration(sum(seconds) * blocks)}"
        if experiment.until and (n := plan.first_look(experiment)) <= experiment.blocks:
            cost = f"at most {cost}. It can stop after {n} blocks, or {duration(sum(seconds) * n)}"
        self.say(f"The experiment is ready: {cost}.")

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
        with self.trying(workspace, "trial run", "Trying") as context, self._cores.kept_clear():
            context.run_untimed("setup")
            try:
                run, *_ = screen(self.whole_run(replace(context, variant=short)))
            except TimedOutError:
                if timeout == variant.timeout:
                    raise
                return time.monotonic() - began, True
            if not run.kept or run.has_finding("page-not-reached"):
                raise failure_of(workspace, "trial run", context.log, run)
        seconds = time.monotonic() - began
        if variant.mix and run.requests and (span := run.requests.span()):
            seconds += (variant.warmup + variant.requests - warmup - requests) * span / requests
        return seconds, False

    def record(self, block: Sequence[PlannedRun]) -> Iterator[tuple[PlannedRun, str]]:
        """Make a block's runs, and tell how each went when it has been saved."""
        made = []
        for together in [block] if self.experiment.turn else [[planned] for planned in block]:
            started, first = time.time(), together[0]
            sides = [(self.workspaces[x.number - 1], self.folder.log(x.name)) for x in together]
            for planned, own in zip(
                together, self.measure(sides, first.block, first.seed), strict=True
            ):
                runs = [self._described(planned, run, started) for run in own]
                self._save(planned, runs)
                made.append((planned, runs))
                yield planned, self.outcome(planned, screen(runs))
        twins: dict[str, Run] = {}  # Of each workload, the first variant's run.
        for planned, runs in sorted(made, key=lambda pair: pair[0].number):
            if planned.variant.command and not runs[0].outcome.failure:
                twin = twins.setdefault(runs[0].outcome.workload, runs[0])
                if findings := list(unlike_its_twin(runs[0], twin)):
                    self._save(planned, [run.with_findings(*findings) for run in runs])

    def record_unless_saved(self, block: Sequence[PlannedRun]) -> Iterator[tuple[PlannedRun, str]]:
        """For a search that resumes. Half of a block is made again whole."""
        if not {(each.number, each.block) for each in block} <= self.folder.runs().keys():
            self.folder.set_aside([block[0].block])
            yield from self.record(block)

    def measure(
        self,
        sides: Sequence[tuple[Workspace, Path]],
        block: int,
        seed: int,
        *,
        boot_together: bool = False,
    ) -> list[list[Run]]:
        """Each side comes with its log. A crash or a timeout gives a failed run."""
        runs: dict[int, list[Run]] = {}
        contexts: list[RunContext] = []
        with self._cores.kept_clear(), ExitStack() as stack:
            for workspace, log in sides:
                taken = [each.port for each in contexts]
                opening = run_context(workspace, log, block=block, seed=seed, taken_ports=taken)
                contexts.append(stack.enter_context(opening))
            for place, context in enumerate(contexts):
                try:
                    context.run_untimed("setup")  # All before any boot: one may reset a database.
                    if not self.experiment.turn:
                        runs[place] = self.whole_run(context)
                except RunFailedError as error:
                    runs[place] = [error.run()]
            waiting = {place: each for place, each in enumerate(contexts) if place not in runs}
            boot_together |= self.experiment.boots_together
            in_turns = run_in_turns(waiting, boot_together=boot_together)
            runs |= {place: [run] for place, run in in_turns.items()}
            return [[each.proved(run) for run in runs[n]] for n, each in enumerate(contexts)]

    def whole_run(self, context: RunContext) -> list[Run]:
        """What one lifetime of the server or command gives."""
        return [run_server(context)] if context.variant.server else run_command(context)

    def _described(self, planned: PlannedRun, run: Run, started: float) -> Run:
        """With its place in the experiment, and where it came from."""
        experiment, variant = self.experiment, planned.variant
        workspace = self.workspaces[planned.number - 1]
        place = {"block": planned.block, "seed": planned.seed, "order": planned.order}
        labels = {} if variant.load else {**run.labels}
        labels |= variant.shown_labels() | {key: str(value) for key, value in place.items()}
        name = " ".join(
            [str(planned.order), run.labels.get("benchmark") or run.labels.get("rate", "")]
        )
        findings = (*workspace.findings, *run.findings)
        run = run.with_fields(id=name.strip(), labels=labels, findings=findings)
        workload = " ".join([f"seed={planned.seed}", *variant.cell])
        run = run.with_outcome(workload=workload).with_origin(
            started=round(started, 3),
            machine=self._machine,
            commit=workspace.tree.revision.commit if workspace.tree else commit_at(workspace.cwd),
            command=fill(
                shown_command(variant.measured), variant.fixed_values() | variant.shown_labels()
            ),
            design=Design(
                recording=self.folder.recording,
                blocks=experiment.blocks,
                turn=experiment.turn,
                pinned=bool(self._cores.measured),
                until=experiment.until,
                varied=plan.varied(experiment.variants, rubies=workspace.has_own_ruby),
                position=planned.position,
                set_size=len(experiment.variants),
                booted_together=experiment.boots_together,
            ),
            format=run.origin.format or FORMAT_NAME,
            identity="",
        )
        return run_without_secrets(run)

    def _save(self, planned: PlannedRun, runs: Sequence[Run]) -> None:
        content = batch_json.encode(runs[0].labels["variant"], runs)
        write_file(self.folder.path / f"{planned.name}.json", content)

    def amend_last_run(self, change: Callable[[Run], Run]) -> None:
        """Add to the last variant's last run what was found out afterwards."""
        path = max(self.folder.runs().items())[1]
        *others, last = read_one(InputPath(str(path)), Hints()).runs
        write_file(path, batch_json.encode(last.labels["variant"], [*others, change(last)]))

    def outcome(self, planned: PlannedRun, runs: Sequence[Run]) -> str:
        """In a few words. A variant's first rejected run is explained too."""
        title, run = planned.variant.title, min(runs, key=lambda each: each.kept)
        if rejection := run.outcome.rejection:
            outcome = f"{title}: rejected, {rejection.code}: {rejection.clause}"
            if planned.number not in self._explained:
                self._explained.add(planned.number)
                log, workspace = self.folder.log(planned.name), self.workspaces[planned.number - 1]
                self.say(f"{outcome}. {workspace.why_it_failed(log, run)}")
            return outcome
        if len(runs) > 1:
            return f"{title}: {counted(len(runs), 'benchmark')}"
        known = [run.metrics[name] for name in ("throughput", "time", "p50") if name in run.metrics]
        return f"{title}: {numbers.quantity(known[0].value, known[0].unit) if known else 'done'}"


def failure_of(workspace: Workspace, what: str, log: Path, run: Run) -> UsageError:
    rejection = run.outcome.rejection
    is_explained = run.has_finding("page-not-reached")
    cause = run.outcome.failure or (rejection.clause if rejection and not is_explained else "")
    why = ". ".join(filter(None, (cause, workspace.why_it_failed(log, run))))
    return UsageError(
        without_secrets(f"variant {workspace.variant.title!r} failed its {what}: {why}")
    )


def _treatment(variant: Variant) -> str:
    """Cells that differ only in their load share one build and check."""
    cell = {k: v for k, v in variant.matrix.items() if k not in LOAD_SETTINGS}
    if variant.rate:
        cell.pop("rate", None)
    return repr((variant.name, variant.labels, cell))
