"""``record``: blocks of runs, until there are enough or the answer is known."""

from __future__ import annotations

import math
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Literal, overload

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.run import Run
from rbstats.model.secrets import without_secrets
from rbstats.phrases import counted, listing
from rbstats.read.load import load
from rbstats.read.screening import screen
from rbstats.read.storage.outputs import Outputs
from rbstats.recording import preparation, stopping
from rbstats.recording.experiment import Experiment, read_experiment
from rbstats.recording.folder import Folder, claimed
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import PlannedRun, Recorder, plan
from rbstats.recording.revisions import revisions_in_words
from rbstats.recording.workspace import Workspace

_Path = str | os.PathLike[str]
_TRIES = 2  # Blocks without one usable run, after which a variant is not worth waiting for.


@overload
def record(
    experiment: _Path, output: _Path, *, check: Literal[False] = ..., progress: bool = ...
) -> Batch: ...
@overload
def record(
    experiment: _Path, output: _Path, *, check: bool, progress: bool = ...
) -> Batch | None: ...
def record(
    experiment: _Path, output: _Path, *, check: bool = False, progress: bool = True
) -> Batch | None:
    """Run an experiment in shuffled blocks, and save each run. Calling it again resumes.

    Args:
        experiment: The path of an experiment file; docs/recording.md lists its keys.
        output: The folder for the runs: a new one, or one that holds a part of this experiment.
        check: Only check each variant, try it briefly, and say how long the experiment will take.
        progress: Whether to tell how it goes, on stderr or in the notebook.

    Returns:
        All the runs as one batch, which ``compare`` splits by variant. With ``check``, None.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("naps.toml").write_text('''
        ... blocks = 2
        ... variants = [{name = "short", command = "true"}, {name = "long", command = "sleep .01"}]
        ... ''')
        >>> runs = rbstats.record("naps.toml", "runs", progress=False)
        >>> runs.runs.variant.tolist()
        ['short', 'short', 'long', 'long']
    """
    path = Path(experiment)
    shown = Progress(shown=progress)
    record_experiment(read_experiment(path), path.parent, Path(output), shown, check=check)
    return None if check else load(output)


def record_experiment(
    experiment: Experiment,
    base: Path,
    output: Path,
    progress: Progress,
    *,
    check: bool = False,
    source: str = "",
) -> None:
    """``base`` is what each ``cwd`` starts from, and ``source`` the file that ``versus`` wrote."""
    too_few = list(stopping.too_few_blocks(experiment))
    revisions = preparation.revisions_of(experiment, base, output)
    for line in revisions_in_words(revisions):
        progress.say(line)
    # A branch that has moved on is a different experiment.
    exact = [
        structs.replace(v, git=revisions[v.name].hash) if v.git else v for v in experiment.variants
    ]
    experiment = structs.replace(experiment, variants=exact)
    with claimed(output, experiment) as folder:
        if source:
            with suppress(UsageError):  # One that the user has edited is kept.
                Outputs().write({folder.own("experiment.toml"): source.encode(errors="replace")})
                folder.own("experiment.toml").chmod(0o600)
        recording = _Recording(experiment, folder, progress)
        if not check and not recording.has_more_to_do():
            return
        with preparation.workspaces_of(experiment, base, revisions, folder) as workspaces:
            for warning in [*_warnings(experiment, workspaces[0], by_hand=not source), *too_few]:
                progress.say(warning)
            preparation.prepare(workspaces, folder, experiment.seeds[0], progress.say)
            (recording.estimate if check else recording.go_on)(workspaces)
        if not check and not source:
            saved = counted(len(folder.runs()), "run")
            progress.say(f"Saved {saved}; logs are in {folder.own('logs')}.")


class _Recording:
    def __init__(self, experiment: Experiment, folder: Folder, progress: Progress) -> None:
        self._experiment, self._folder, self._progress = experiment, folder, progress
        blocks = [list(runs) for _, runs in groupby(plan(experiment), lambda run: run.block)]
        saved = folder.runs()
        self._pending = [b for b in blocks if any((x.number, x.block) not in saved for x in b)]
        self._total = sum(map(len, blocks))
        self._kept: Counter[str] = Counter()  # Runs made just now, by their variant's title.
        self._rejected: Counter[str] = Counter()

    def has_more_to_do(self) -> bool:
        # A block's runs are compared because they were made together, so half of one is no use.
        saved, say = self._folder.runs(), self._progress.say
        for block in self._pending:
            if made := [saved[x.number, x.block] for x in block if (x.number, x.block) in saved]:
                say(f"Block {block[0].block} was interrupted, and will be made again whole.")
                self._folder.set_aside(made)
        if self._pending and not self._look(self._experiment.blocks - len(self._pending))[0]:
            return True
        say(
            f"Nothing was run, as this recording is complete. Saved "
            f"{counted(len(self._folder.runs()), 'run')} earlier, in {self._folder.path}. To start "
            "afresh, choose a new folder or delete that one."
        )
        return False

    def go_on(self, workspaces: Sequence[Workspace]) -> None:
        say, total = self._progress.say, self._total
        if saved := len(self._folder.runs()):
            say(f"Resuming: {saved} of {total} runs are already saved.")
        recorder, began = Recorder(self._experiment, workspaces, self._folder), time.monotonic()
        try:
            for block in self._pending:
                if reason := self._record(block, recorder, began):
                    say(reason)
                    return
        except KeyboardInterrupt:
            saved = len(self._folder.runs())
            say(f"Stopped, with {saved} of {total} runs saved. Running it again resumes.")
            raise
        if self._experiment.until:
            say(f"Still undecided after all {counted(self._experiment.blocks, 'block')}.")

    def _record(self, block: Sequence[PlannedRun], recorder: Recorder, began: float) -> str:
        """Make one block, and give the reason to stop after it, if there is one."""
        outcomes = {}
        for planned, made in recorder.record(block):
            (run,), title = screen([made]), planned.variant.title
            (self._kept if run.kept else self._rejected)[title] += 1
            outcomes[planned.number] = f"{title}: {_outcome(run)}"
            if not run.kept and self._rejected[title] == 1:
                self._progress.say(f"{outcomes[planned.number]}. {recorder.why_it_failed(planned)}")
            if not (self._experiment.until or self._experiment.turn):  # Or a block takes one line.
                self._step(planned, outcomes.pop(planned.number), began)
        reason, so_far = self._look(block[0].block)
        if outcomes:
            self._step(block[-1], "; ".join(outcomes[n] for n in sorted(outcomes)) + so_far, began)
        return reason

    def _step(self, planned: PlannedRun, message: str, began: float) -> None:
        done = self._kept.total() + self._rejected.total()
        to_do = sum(map(len, self._pending)) - done
        left = timedelta(seconds=round((time.monotonic() - began) / done * to_do))
        bound = "at most " if self._experiment.until else ""
        place = f"[{planned.order}/{self._total}, {bound}{left} left] block {planned.block}"
        self._progress.step(planned.order / self._total, f"{place}, {message}")

    def _look(self, blocks: int) -> tuple[str, str]:
        """The reason to stop after these blocks, if there is one, and the interval so far."""
        # One failed boot is no reason to fail a gate.
        if not self._experiment.until or blocks < _TRIES:
            return "", ""
        names = [variant.title for variant in self._experiment.variants]
        lost = [name for name in names if self._rejected[name] >= _TRIES and not self._kept[name]]
        if names[0] in lost or lost == names[1:]:
            return f"Stopped, as {listing(lost)} gave no usable run in {_TRIES} blocks.", ""
        result = stopping.comparison_so_far(self._experiment, self._folder.path)
        spans = [
            numbers.change_range(each.low, each.high)
            for each in result.comparisons
            if each.low and each.high and math.isfinite(each.high)
        ]
        so_far = f"; so far {listing(spans)}" if spans else ""
        return stopping.why_stop(self._experiment, result, blocks), so_far

    def estimate(self, workspaces: Sequence[Workspace]) -> None:
        experiment, blocks, trials = self._experiment, len(self._pending), []
        for workspace in workspaces:
            self._progress.say(f"Trying {workspace.variant.title}")
            trials.append(
                preparation.seconds_of_a_run(workspace, self._folder, experiment.seeds[0])
            )
        block = sum(seconds for seconds, _ in trials)
        about = "more than" if any(is_cut for _, is_cut in trials) else "about"
        runs = counted(blocks * len(workspaces), "run") + " to go" * (blocks < experiment.blocks)
        cost = f"{runs}, which take {about} {_duration(block * blocks)}"
        if experiment.until and (n := stopping.first_look(experiment, experiment.blocks)):
            cost = f"at most {cost}. It can stop after {n} blocks, or {_duration(block * n)}"
        self._progress.say(f"The experiment is ready: {cost}.")


def _outcome(run: Run) -> str:
    if rejection := run.outcome.rejection:
        return f"rejected, {rejection.code}: {rejection.clause}"
    known = [run.metrics[name] for name in ("throughput", "time", "p50") if name in run.metrics]
    return numbers.quantity(known[0].value, known[0].unit) if known else "done"


def _warnings(experiment: Experiment, workspace: Workspace, *, by_hand: bool) -> Iterator[str]:
    # A checked-out revision needs no proof, and `versus` has no way to give one.
    unchecked = [without_secrets(v.name) for v in experiment.variants if not (v.check or v.git)]
    if unchecked and by_hand and len(experiment.variants) > 1:
        names = listing(dict.fromkeys(unchecked))
        yield f"Nothing confirms that the variants really differ. Add a `check` to {names}."
    if experiment.cores_wanted and not workspace.cores.measured:
        yield "Nothing is pinned, as that needs Linux and two cores. Expect more noise."


def _duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
