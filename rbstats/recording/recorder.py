"""The recording itself: the order of the runs, the checks, saving and resuming."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.formats import batch_json
from rbstats.model.run import Outcome, Run
from rbstats.recording.command_run import run_command
from rbstats.recording.experiment import LOAD_SETTINGS, Experiment, Variant
from rbstats.recording.folder import Folder
from rbstats.recording.server_run import booted, run_server
from rbstats.recording.stage import RunFailedError, Stage, staged, working_folder
from rbstats.storage.files import write_file

_FORMAT_NAME = "rbstats-record"


@dataclass(frozen=True)
class Turn:
    """One planned run. ``order`` is its place in the whole experiment, from 1."""

    variant: Variant
    block: int
    seed: int
    order: int
    file_name: str


def plan(experiment: Experiment) -> list[Turn]:
    """Each block runs every variant once, shuffled, under the next seed in turn."""
    turns: list[Turn] = []
    for block in range(1, experiment.blocks + 1):
        numbered = list(enumerate(experiment.variants, 1))
        # Only random() is promised to give the same numbers in every version of Python.
        dice = random.Random(f"{experiment.shuffle_seed} {block}")
        seed = experiment.seeds[(block - 1) % len(experiment.seeds)]
        for number, variant in sorted(numbered, key=lambda _: dice.random()):
            # Files sort in the experiment's order, so the first variant is the baseline.
            slug = re.sub(r"[^A-Za-z0-9]+", "-", variant.title).strip("-")[:60]
            name = f"{number:02d}-{slug}-block{block:03d}.json"
            turns.append(Turn(variant, block, seed, len(turns) + 1, name))
    return turns


class Recorder:
    def __init__(self, experiment: Experiment, path: Path, folder: Folder) -> None:
        self._experiment, self._path, self._folder = experiment, path, folder
        self.turns = plan(experiment)

    def pending(self) -> list[Turn]:
        return [turn for turn in self.turns if not self._folder.run(turn.file_name).exists()]

    def check(self) -> Iterator[Variant]:
        """Prove each treatment before any time is spent; yields each variant before its check."""
        done = set()
        for variant in self._experiment.variants:
            if not (cwd := working_folder(variant, self._path.parent)).is_dir():
                raise UsageError(
                    f"{self._path}: variant {variant.title!r}: no folder {cwd}. Correct `cwd`."
                )
            if variant.check and (key := _treatment(variant)) not in done:
                done.add(key)
                yield variant
                self._check(variant)

    def _check(self, variant: Variant) -> None:
        log, seed = self._folder.log("check"), self._experiment.seeds[0]
        try:
            with staged(variant, self._path.parent, log, block=0, seed=seed) as stage:
                _run_check(stage)
        except RunFailedError as error:
            lines = log.read_text(errors="replace").strip().splitlines()
            said = f" Its last output: {lines[-1][:200]}" if lines else ""
            raise UsageError(
                f"{self._path}: variant {variant.title!r} failed its check: {error}. Correct the "
                f"variant or its check; the log is {log}.{said}"
            ) from None

    def take(self, turn: Turn) -> Run:
        """Make one run and save it. A crash or a timeout is saved too, as a failed run."""
        variant, started = turn.variant, time.time()
        log = self._folder.log(turn.file_name.removesuffix(".json"))
        with staged(variant, self._path.parent, log, block=turn.block, seed=turn.seed) as stage:
            try:
                stage.set_up()
                run = run_server(stage, turn.seed) if variant.server else run_command(stage)
            except RunFailedError as error:
                run = Run(outcome=Outcome(succeeded=False, failure=str(error)))
        place = {"block": turn.block, "seed": turn.seed, "order": turn.order}
        run = (
            replace(
                run,
                id=str(turn.order),
                labels=variant.run_labels() | {key: str(value) for key, value in place.items()},
            )
            .with_outcome(
                workload=" ".join(
                    [f"seed={turn.seed}", *(f"{k}={v[0]}" for k, v in variant.matrix.items())]
                )
            )
            .with_origin(
                started=round(started, 3), format=run.origin.format or _FORMAT_NAME, identity=""
            )
        )
        write_file(self._folder.run(turn.file_name), batch_json.encode(variant.name, [run]))
        return run


def _treatment(variant: Variant) -> str:
    """Cells that differ only in their load share one check."""
    cell = {k: v for k, v in variant.matrix.items() if k not in LOAD_SETTINGS}
    return repr((variant.name, variant.labels, cell))


def _run_check(stage: Stage) -> None:
    check, facts = stage.variant.check, {}
    with ExitStack() as stack:
        stage.set_up()
        if stage.variant.server and re.search(r"\{(pid|url|port)\}", check):
            server, _ = stack.enter_context(booted(stage))
            facts = {"pid": str(server.main_pid())}
        stage.finish(stack.enter_context(stage.start(check, more=facts)), "the check command")
