"""``record``: blocks of runs, until there are enough or the answer is known."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, overload

from rbstats.analysis.compare.result import CompareResult
from rbstats.model.batch import Batch
from rbstats.phrases import counted, listing
from rbstats.read.load import load
from rbstats.recording import plan
from rbstats.recording.experiment import Experiment, read_experiment
from rbstats.recording.folder import Folder
from rbstats.recording.opening import opened
from rbstats.recording.plan import PlannedRun
from rbstats.recording.progress import Progress, duration
from rbstats.recording.recorder import Recorder
from rbstats.show.words.compare import counts_in_words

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
    """Run an experiment in mirrored blocks, and save each run. Calling it again resumes.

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
    path, shown = Path(experiment), Progress(shown=progress)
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
    then: Callable[[Recorder], None] = lambda _: None,
) -> None:
    """``base`` is what each ``cwd`` starts from, and ``source`` the file that ``versus`` wrote.

    ``then`` is called after the last block, while the sides can still be run.
    """
    too_few = plan.too_few_blocks(experiment)
    # What gives an answer must have measured the code as it is now, whatever its folder holds.
    answers = bool(source or experiment.is_gated) and not check
    with opened(experiment, base, output, progress, answers=answers) as recording:
        folder = recording.folder
        if too_few:
            progress.say(too_few)
        if folder.runs() and not check and not _blocks_to_make(recording.experiment, folder):
            if not answers:
                progress.say(
                    f"Nothing was run, as the recording in {output} is complete. To start afresh, "
                    "choose a new folder or delete that one."
                )
                return
            recording.start_afresh("are of a finished recording")
        with recording.recorder(source) as recorder:
            blocks = _blocks_to_make(recorder.experiment, folder)
            if check:
                recorder.estimate(len(blocks))
            else:
                _record_blocks(blocks, recorder, progress)
                then(recorder)
        if not check and not source:
            saved = counted(len(folder.runs()), "run")
            progress.say(f"Saved {saved}; logs are in {folder.own('logs')}.")


def _blocks_to_make(experiment: Experiment, folder: Folder) -> list[list[PlannedRun]]:
    """A block's runs are compared because they were made together, so half of one is no use."""
    saved = folder.runs()
    blocks = [
        block
        for block in plan.plan(experiment)
        if any((run.number, run.block) not in saved for run in block)
    ]
    done = experiment.blocks - len(blocks)
    is_whole = len(saved) == done * len(experiment.variants)
    return [] if blocks and is_whole and _look(experiment, folder, done)[0] else blocks


def _record_blocks(
    blocks: Sequence[Sequence[PlannedRun]], recorder: Recorder, progress: Progress
) -> None:
    """Make these blocks, or as many of them as the answer needs."""
    experiment, folder, size = recorder.experiment, recorder.folder, len(blocks[0])
    for number in folder.set_aside({block[0].block for block in blocks}):
        progress.say(f"Block {number} was interrupted, and will be made again whole.")
    total, saved, made = experiment.blocks * size, len(folder.runs()), 0
    if saved:
        progress.say(f"Resuming: {saved} of {total} runs are already saved.")
    began, likely, counts = time.monotonic(), plan.first_look(experiment), ""

    def tell(block: int, news: str, *, is_last: bool = False) -> None:
        done, pace = saved + made, (time.monotonic() - began) / made
        goal = min(likely * size, total) if experiment.until else total
        bound = "at least" if experiment.until and block < plan.first_look(experiment) else "about"
        left = f", {bound} {duration(pace * (goal - done))} to go" * (goal > done and not is_last)
        progress.step(1 if is_last else done / max(goal, done), f"[block {block}{left}] {news}")

    try:
        for block in blocks:
            number, outcomes = block[0].block, {}
            for planned, outcome in recorder.record(block):
                made += 1
                if experiment.until or experiment.turn:  # The block then takes one line.
                    outcomes[planned.number] = outcome
                else:
                    tell(number, outcome)
            reason, result = _look(experiment, folder, number)
            news = [outcomes[n] for n in sorted(outcomes)]
            likely = (result and plan.blocks_likely(experiment, result, number)) or likely
            if news:
                tell(
                    number,
                    "; ".join(filter(None, [*news, plan.so_far(result)])),
                    is_last=bool(reason),
                )
            moved = [each for one in result.comparisons for each in one.counts] if result else []
            if moved and not counts:
                progress.say(counts := f"Whatever the timing says, {counts_in_words(moved)}.")
            if reason:
                progress.say(reason)
                return
    except KeyboardInterrupt:
        progress.say(
            f"Stopped, with {saved + made} of {total} runs saved. Running it again resumes."
        )
        raise
    if experiment.until:
        progress.say(f"Still undecided after all {counted(experiment.blocks, 'block')}.")


def _look(experiment: Experiment, folder: Folder, blocks: int) -> tuple[str, CompareResult | None]:
    """The reason to stop, if there is one, and the comparison. It looks only after a whole set."""
    is_within_a_set = blocks % len(experiment.variants) and blocks < experiment.blocks
    if not experiment.until or blocks < _TRIES or is_within_a_set:
        return "", None
    names = [variant.shown_labels()["variant"] for variant in experiment.variants]
    usable = {run.labels["variant"] for run in load(folder.path).kept}
    if names[0] not in usable or len(usable) < 2:
        lost = listing(name for name in names if name not in usable)
        return f"Stopped, as {lost} gave no usable run in {blocks} blocks.", None
    result = plan.comparison_so_far(experiment, folder.path)
    return plan.why_stop(experiment, result, blocks), result
