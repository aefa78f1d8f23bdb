"""The order of the runs, and making and saving one block of them."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rbstats.model.run import Design, Run
from rbstats.model.secrets import run_without_secrets
from rbstats.read.formats import batch_json
from rbstats.read.storage.files import write_file
from rbstats.recording import printed, provenance
from rbstats.recording.command_run import run_command, unlike_its_twin
from rbstats.recording.commands import fill, shown_command
from rbstats.recording.experiment import Experiment, Variant
from rbstats.recording.folder import Folder
from rbstats.recording.process import RunFailedError
from rbstats.recording.revisions import commit_at
from rbstats.recording.server_run import run_in_turns, run_server
from rbstats.recording.workspace import RunContext, Workspace, run_context

_FORMAT_NAME = "rbstats-record"


@dataclass(frozen=True)
class PlannedRun:
    """``number`` is the variant's, and ``order`` the run's in the whole experiment; from 1."""

    variant: Variant
    number: int
    block: int
    seed: int
    order: int

    @property
    def file_name(self) -> str:
        """Files sort in the experiment's order, so the first variant is the baseline."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", self.variant.title).strip("-")[:60]
        return f"{self.number:02d}-{slug}-block{self.block:03d}.json"


def plan(experiment: Experiment) -> list[PlannedRun]:
    """Each block runs every variant once, shuffled, under the next seed in turn."""
    runs: list[PlannedRun] = []
    for block in range(1, experiment.blocks + 1):
        numbered = list(enumerate(experiment.variants, 1))
        # Only random() is promised to give the same numbers in every version of Python.
        dice = random.Random(f"{experiment.shuffle_seed} {block}")
        seed = experiment.seeds[(block - 1) % len(experiment.seeds)]
        for number, variant in sorted(numbered, key=lambda _: dice.random()):
            runs.append(PlannedRun(variant, number, block, seed, len(runs) + 1))
    return runs


def whole_run(context: RunContext) -> Run:
    return run_server(context) if context.variant.server else run_command(context)


class Recorder:
    def __init__(
        self, experiment: Experiment, workspaces: Sequence[Workspace], folder: Folder
    ) -> None:
        self._experiment, self._workspaces, self._folder = experiment, workspaces, folder
        self._machine = provenance.machine_in_words()
        self._design = Design(
            recording=folder.recording,
            blocks=experiment.blocks,
            turn=experiment.turn,
            pinned=bool(workspaces[0].cores.measured),
            until=experiment.until,
            varied=provenance.varied(experiment.variants),
        )

    def why_it_failed(self, planned: PlannedRun) -> str:
        return printed.why_it_failed(self._workspaces[planned.number - 1], self._log(planned))

    def _log(self, planned: PlannedRun) -> Path:
        return self._folder.log(planned.file_name.removesuffix(".json"))

    def record(self, block: Sequence[PlannedRun]) -> Iterator[tuple[PlannedRun, Run]]:
        """Make a block's runs, and yield each when it has been saved."""
        made = []
        for together in [block] if self._experiment.turn else [[planned] for planned in block]:
            started = time.time()
            for planned, measured in zip(together, self._measure(together), strict=True):
                run = self._described(planned, measured, started)
                self._save(planned, run)
                made.append((planned, run))
                yield planned, run
        twins: dict[str, Run] = {}  # Of each workload, the first variant's run.
        for planned, run in sorted(made, key=lambda pair: pair[0].number):
            if planned.variant.command and run.outcome.succeeded:
                twin = twins.setdefault(run.outcome.workload, run)
                if findings := list(unlike_its_twin(run, twin)):
                    self._save(planned, run.with_findings(*findings))

    def _measure(self, together: Sequence[PlannedRun]) -> list[Run]:
        """A crash or a timeout gives a failed run."""
        runs: dict[int, Run] = {}
        with self._contexts(together) as contexts:
            for place, context in enumerate(contexts):
                try:
                    context.run_untimed("setup")  # All before any boot: one may reset a database.
                    if not self._experiment.turn:
                        runs[place] = whole_run(context)
                except RunFailedError as error:
                    runs[place] = error.run()
            waiting = {place: each for place, each in enumerate(contexts) if place not in runs}
            dice = random.Random(f"turns {self._experiment.shuffle_seed} {together[0].block}")
            runs |= run_in_turns(waiting, dice)
        return [runs[place] for place in range(len(together))]

    @contextmanager
    def _contexts(self, together: Sequence[PlannedRun]) -> Iterator[list[RunContext]]:
        with ExitStack() as stack:
            stack.enter_context(self._workspaces[0].cores.kept_clear())
            contexts: list[RunContext] = []
            for planned in together:
                context = run_context(
                    self._workspaces[planned.number - 1],
                    self._log(planned),
                    block=planned.block,
                    seed=planned.seed,
                    taken_ports=[each.port for each in contexts],
                )
                contexts.append(stack.enter_context(context))
            yield contexts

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
        write_file(self._folder.path / planned.file_name, content)
