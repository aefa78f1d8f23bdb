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
from rbstats.read.formats import batch_json
from rbstats.read.storage.files import write_file
from rbstats.recording import provenance
from rbstats.recording.command_run import run_command
from rbstats.recording.experiment import Experiment, Variant
from rbstats.recording.folder import Folder
from rbstats.recording.revisions import commit_at
from rbstats.recording.server_run import run_in_turns, run_server
from rbstats.recording.stage import RunFailedError, Site, Stage, staged

_FORMAT_NAME = "rbstats-record"


@dataclass(frozen=True)
class PlannedRun:
    """``number`` is the variant's, and ``order`` the run's in the whole experiment; from 1."""

    variant: Variant
    number: int
    block: int
    seed: int
    order: int
    file_name: str


def plan(experiment: Experiment) -> list[PlannedRun]:
    """Each block runs every variant once, shuffled, under the next seed in turn."""
    runs: list[PlannedRun] = []
    for block in range(1, experiment.blocks + 1):
        numbered = list(enumerate(experiment.variants, 1))
        # Only random() is promised to give the same numbers in every version of Python.
        dice = random.Random(f"{experiment.shuffle_seed} {block}")
        seed = experiment.seeds[(block - 1) % len(experiment.seeds)]
        for number, variant in sorted(numbered, key=lambda _: dice.random()):
            # Files sort in the experiment's order, so the first variant is the baseline.
            slug = re.sub(r"[^A-Za-z0-9]+", "-", variant.title).strip("-")[:60]
            name = f"{number:02d}-{slug}-block{block:03d}.json"
            runs.append(PlannedRun(variant, number, block, seed, len(runs) + 1, name))
    return runs


def make_run(stage: Stage) -> Run:
    """One whole run. A crash or a timeout gives a failed run."""
    try:
        stage.run_untimed("setup")
        return run_server(stage) if stage.variant.server else run_command(stage)
    except RunFailedError as error:
        return error.run()


class Recorder:
    def __init__(self, experiment: Experiment, sites: Sequence[Site], folder: Folder) -> None:
        self._experiment, self._sites, self._folder = experiment, sites, folder
        self._machine = provenance.machine_in_words()
        self._design = Design(
            recording=folder.recording,
            blocks=experiment.blocks,
            turn=experiment.turn,
            pinned=bool(sites[0].cores.measured),
            until=experiment.until,
            varied=provenance.varied(sites),
        )

    def log(self, planned: PlannedRun) -> Path:
        return self._folder.log(planned.file_name.removesuffix(".json"))

    def record(self, block: Sequence[PlannedRun]) -> Iterator[tuple[PlannedRun, Run]]:
        """Make a block's runs, and yield each when it has been saved."""
        if self._experiment.turn:
            yield from self._in_turns(block)
            return
        for planned in block:
            started = time.time()
            with self._staged([planned]) as (stage,):
                run = make_run(stage)
            yield planned, self._save(planned, run, started)

    def _in_turns(self, block: Sequence[PlannedRun]) -> list[tuple[PlannedRun, Run]]:
        started, runs = time.time(), {}
        with self._staged(block) as stages:
            for place, stage in enumerate(stages):  # All before any boot: one may reset a database.
                try:
                    stage.run_untimed("setup")
                except RunFailedError as error:
                    runs[place] = error.run()
            ready = {place: stage for place, stage in enumerate(stages) if place not in runs}
            dice = random.Random(f"turns {self._experiment.shuffle_seed} {block[0].block}")
            runs |= zip(ready, run_in_turns(list(ready.values()), dice), strict=True)
        return [(each, self._save(each, runs[place], started)) for place, each in enumerate(block)]

    @contextmanager
    def _staged(self, together: Sequence[PlannedRun]) -> Iterator[list[Stage]]:
        with ExitStack() as stack:
            stack.enter_context(self._sites[0].cores.kept_clear())
            stages: list[Stage] = []
            for planned in together:
                site, ports = self._sites[planned.number - 1], [stage.port for stage in stages]
                place = {"block": planned.block, "seed": planned.seed}
                stages.append(stack.enter_context(staged(site, self.log(planned), ports, **place)))
            yield stages

    def _save(self, planned: PlannedRun, run: Run, started: float) -> Run:
        variant, site = planned.variant, self._sites[planned.number - 1]
        place = {"block": planned.block, "seed": planned.seed, "order": planned.order}
        labels = variant.run_labels() | {key: str(value) for key, value in place.items()}
        workload = [f"seed={planned.seed}", *(f"{k}={v[0]}" for k, v in variant.matrix.items())]
        run = run.with_fields(
            id=str(planned.order), labels=labels, findings=(*site.notes, *run.findings)
        )
        run = run.with_outcome(workload=" ".join(workload)).with_origin(
            started=round(started, 3),
            machine=self._machine,
            commit=site.revision.commit if site.revision else commit_at(site.cwd),
            command=provenance.command_of(site),
            design=self._design,
            format=run.origin.format or _FORMAT_NAME,
            identity="",
        )
        write_file(self._folder.run(planned.file_name), batch_json.encode(variant.name, [run]))
        return run
