"""``record``: blocks of runs, until there are enough or the answer is known."""

from __future__ import annotations

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from msgspec import structs

from rbstats.analysis.compare.api import compare
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.run import Run, StoppingRule
from rbstats.model.secrets import without_secrets
from rbstats.phrases import counted, listing
from rbstats.read.load import load
from rbstats.read.screening import screen
from rbstats.recording import preparation
from rbstats.recording.experiment import Experiment, read_experiment
from rbstats.recording.folder import Folder, claimed
from rbstats.recording.printed import why_it_failed
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import PlannedRun, Recorder, plan
from rbstats.recording.revisions import revisions_in_words
from rbstats.recording.workspace import Workspace
from rbstats.stats.sequential import first_decisive_look

if TYPE_CHECKING:
    from rbstats.analysis.compare.result import CompareResult

_Path = str | os.PathLike[str]
_DECIDED = ("better", "worse", "equivalent")
_TRIES = 2  # Blocks without one usable run, after which a variant is not worth waiting for.
_FEWEST_PAIRS, _FEWEST_RUNS = 6, 4  # With fewer, a rank test cannot reach 5%.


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
            folder.keep("experiment.toml", source.encode(errors="replace"))
        recording = _Recording(experiment, folder, progress)
        if not check and not recording.has_more_to_do():
            return
        with preparation.workspaces_of(experiment, base, revisions, folder) as workspaces:
            for warning in _warnings(experiment, workspaces[0], by_hand=not source):
                progress.say(warning)
            preparation.prepare(workspaces, folder, experiment.seeds[0], progress.say)
            (recording.estimate if check else recording.go_on)(workspaces)
        if not check and not source:
            saved = counted(recording.runs_saved(), "run")
            progress.say(f"Saved {saved}; logs are in {folder.own('logs')}.")


def comparison_so_far(experiment: Experiment, output: Path) -> CompareResult:
    """Under the stopping rule, which the runs store."""
    baseline = experiment.variants[0].shown_labels()["variant"]
    return compare(output, baseline=baseline, allow=experiment.allow)


class _Recording:
    def __init__(self, experiment: Experiment, folder: Folder, progress: Progress) -> None:
        self._experiment, self._folder, self._progress = experiment, folder, progress
        self._say: Callable[[str], None] = progress.say
        self._blocks = [list(runs) for _, runs in groupby(plan(experiment), lambda run: run.block)]
        self._total = sum(map(len, self._blocks))
        self._kept: Counter[str] = Counter()  # Runs made just now, by their variant's title.
        self._rejected: Counter[str] = Counter()

    def _pending(self) -> list[list[PlannedRun]]:
        saved = self._folder.runs()
        return [b for b in self._blocks if any((run.number, run.block) not in saved for run in b)]

    def runs_saved(self) -> int:
        return self._total - sum(map(len, self._pending()))

    def has_more_to_do(self) -> bool:
        # A block's runs are compared because they were made together, so half of one is no use.
        unfinished = {block[0].block for block in self._pending()}
        halves = {
            path: block for (_, block), path in self._folder.runs().items() if block in unfinished
        }
        for path in halves:
            self._folder.set_aside(path)
        for number in sorted(set(halves.values())):
            self._say(f"Block {number} was interrupted, and will be made again whole.")
        if self._pending() and not (self.runs_saved() and self._look()[0]):
            return True
        self._say(
            f"Nothing was run, as this recording is complete. Saved "
            f"{counted(self.runs_saved(), 'run')} earlier, in {self._folder.path}. To start "
            "afresh, choose a new folder or delete that one."
        )
        return False

    def go_on(self, workspaces: Sequence[Workspace]) -> None:
        if saved := self.runs_saved():
            self._say(f"Resuming: {saved} of {self._total} runs are already saved.")
        try:
            self._record(Recorder(self._experiment, workspaces, self._folder), workspaces)
        except KeyboardInterrupt:
            saved = self.runs_saved()
            self._say(
                f"Stopped, with {saved} of {self._total} runs saved. Running it again resumes."
            )
            raise

    def _record(self, recorder: Recorder, workspaces: Sequence[Workspace]) -> None:
        began, pending, until = time.monotonic(), self._pending(), self._experiment.until
        done, to_do = 0, sum(map(len, pending))
        for block in pending:
            outcomes = {}
            for planned, made in recorder.record(block):
                (run,) = screen([made])
                (self._kept if run.kept else self._rejected)[planned.variant.title] += 1
                done += 1
                outcomes[planned.number] = f"{planned.variant.title}: {_outcome(run)}"
                if not run.kept and self._rejected[planned.variant.title] == 1:
                    why = why_it_failed(workspaces[planned.number - 1], recorder.log(planned))
                    self._say(f"{outcomes[planned.number]}. {why}")
                if not (until or self._experiment.turn):  # Otherwise a block takes one line.
                    self._step(planned, outcomes.pop(planned.number), began, done, to_do)
            is_decided, so_far = self._look()
            if outcomes:
                message = "; ".join(text for _, text in sorted(outcomes.items()))
                self._step(block[-1], message + so_far, began, done, to_do)
            if until and self._should_stop(block[0].block, is_decided=is_decided):
                return

    def _hopeless(self) -> list[str]:
        """The variants with no usable run, if that leaves nothing to compare."""
        names = [variant.title for variant in self._experiment.variants]
        lost = [name for name in names if self._rejected[name] >= _TRIES and not self._kept[name]]
        return lost if names[0] in lost or lost == names[1:] else []

    def _should_stop(self, blocks: int, *, is_decided: bool) -> bool:
        if lost := self._hopeless():
            self._say(f"Stopped, as {listing(lost)} gave no usable run in {_TRIES} blocks.")
        elif is_decided:
            self._say(f"Decided after {blocks} of at most {counted(len(self._blocks), 'block')}.")
        elif blocks == len(self._blocks):
            self._say(f"Still undecided after all {counted(blocks, 'block')}.")
        return bool(lost) or is_decided

    def _step(self, planned: PlannedRun, message: str, began: float, done: int, to_do: int) -> None:
        left = timedelta(seconds=round((time.monotonic() - began) / done * (to_do - done)))
        bound = "at most " if self._experiment.until else ""
        place = f"[{planned.order}/{self._total}, {bound}{left} left] block {planned.block}"
        self._progress.step(planned.order / self._total, f"{place}, {message}")

    def _look(self) -> tuple[bool, str]:
        """Whether the stopping rule is met, and the interval so far."""
        # One failed boot is no reason to fail a gate.
        is_early = self.runs_saved() < _TRIES * len(self._experiment.variants)
        if not self._experiment.until or is_early or self._hopeless():
            return False, ""
        result = comparison_so_far(self._experiment, self._folder.path)
        spans = [
            numbers.change_range(each.low, each.high)
            for each in result.comparisons
            if each.low and each.high and math.isfinite(each.high)
        ]
        so_far = f"; so far {listing(spans)}" if spans else ""
        if result.gate:
            return result.gate.status != "undecided", so_far
        able = [each for each in result.comparisons if result.batches[each.candidate].kept]
        return bool(able) and all(each.verdict in _DECIDED for each in able), so_far

    def estimate(self, workspaces: Sequence[Workspace]) -> None:
        trials = []
        for workspace in workspaces:
            self._say(f"Trying {workspace.variant.title}")
            trials.append(
                preparation.seconds_of_a_run(workspace, self._folder, self._experiment.seeds[0])
            )
        block, blocks = sum(seconds for seconds, _ in trials), len(self._pending())
        about = "more than" if any(is_cut for _, is_cut in trials) else "about"
        runs = counted(blocks * len(workspaces), "run") + " to go" * (blocks < len(self._blocks))
        cost = f"{runs}, which take {about} {_duration(block * blocks)}"
        if (rule := self._experiment.until) and (first := _first_look(self._experiment, rule)):
            cost = (
                f"at most {cost}. It can stop after {first} blocks, or {_duration(block * first)}"
            )
        self._say(f"The experiment is ready: {cost}.")


def _outcome(run: Run) -> str:
    if rejection := run.outcome.rejection:
        return f"rejected, {rejection.code}: {rejection.clause}"
    known = [run.metrics[name] for name in ("throughput", "time", "p50") if name in run.metrics]
    return numbers.quantity(known[0].value, known[0].unit) if known else "done"


def _first_look(experiment: Experiment, rule: StoppingRule) -> int | None:
    tests = (len(experiment.variants) - 1) * max(len(rule.fail_if_worse), 1)
    return first_decisive_look(experiment.blocks, rule.alpha / tests)


def _warnings(experiment: Experiment, workspace: Workspace, *, by_hand: bool) -> list[str]:
    warnings = []
    # A checked-out revision needs no proof, and `versus` has no way to give one.
    unchecked = dict.fromkeys(
        without_secrets(v.name) for v in experiment.variants if not (v.check or v.git)
    )
    if unchecked and by_hand and len(experiment.variants) > 1:
        names = listing(unchecked)
        warnings.append(
            f"Nothing confirms that the variants really differ. Add a `check` to {names}."
        )
    if experiment.cores_wanted and not workspace.cores.measured:
        warnings.append("Nothing is pinned, as that needs Linux and two cores. Expect more noise.")
    fewest = _FEWEST_PAIRS if experiment.turn else _FEWEST_RUNS
    if rule := experiment.until:
        budgets = (structs.replace(experiment, blocks=n) for n in range(experiment.blocks, 10**4))
        fewest = next((each.blocks for each in budgets if _first_look(each, rule)), 0)
    if len(experiment.variants) > 1 and experiment.blocks < fewest:
        warnings.append(
            f"{counted(experiment.blocks, 'block')} cannot give a verdict, however large the "
            f"change. That takes at least {fewest}."
        )
    return warnings


def _duration(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
