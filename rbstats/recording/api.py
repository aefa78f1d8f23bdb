"""``record``: blocks of runs, until there are enough or the answer is known."""

from __future__ import annotations

import html
import math
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, overload

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.model.batch import Batch
from rbstats.model.secrets import without_secrets
from rbstats.phrases import counted, listing, printable
from rbstats.read.load import load
from rbstats.read.storage.outputs import Outputs
from rbstats.recording import plan
from rbstats.recording.experiment import Experiment, read_experiment
from rbstats.recording.folder import Folder, claimed
from rbstats.recording.plan import PlannedRun
from rbstats.recording.recorder import Recorder
from rbstats.recording.revisions import resolve, revisions_in_words
from rbstats.recording.workspace import (
    working_folder,
    workspaces_of,
)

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
    path, shown = Path(experiment), Progress(shown=progress)
    record_experiment(read_experiment(path), path.parent, Path(output), shown, check=check)
    return None if check else load(output)


class Progress:
    """A notebook shows only the latest step, under a bar, so that 40 blocks do not fill a page."""

    def __init__(self, *, shown: bool) -> None:
        self._shown = shown
        self._lines: list[str] = []
        self._step = ""
        self._panel: Any = None

    def say(self, message: str) -> None:
        message = printable(without_secrets(message))
        self._lines.append(message)
        self._show(message)

    def step(self, share_done: float, message: str) -> None:
        message = printable(without_secrets(message))
        self._step = f'<progress value="{share_done:.3f}"></progress> {html.escape(message)}'
        self._show(message)

    def _show(self, message: str) -> None:
        if not self._shown:
            return
        ipython = sys.modules.get("IPython")
        if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
            print(message, file=sys.stderr, flush=True)
            return
        rows = [self._step, *map(html.escape, self._lines)]
        content = {"text/html": "<br>".join(filter(None, rows)), "text/plain": message}
        if self._panel is None:
            self._panel = ipython.display.display(content, raw=True, display_id=True)
        else:
            self._panel.update(content, raw=True)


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
    too_few = plan.too_few_blocks(experiment)
    in_git = {variant.name: variant for variant in experiment.variants if variant.git}
    revisions = {
        name: resolve(variant.git, working_folder(variant, base), leaving_out=output)
        for name, variant in in_git.items()
    }
    for line in filter(None, (*revisions_in_words(revisions), too_few)):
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
        blocks = _blocks_to_make(experiment, folder, progress)
        if not blocks and not check:
            progress.say(
                f"Nothing was run, as the recording in {output} is complete. To start afresh, "
                "choose a new folder or delete that one."
            )
            return
        with workspaces_of(experiment, base, revisions, folder.log("git")) as workspaces:
            recorder = Recorder(experiment, workspaces, folder, progress.say)
            recorder.prepare(wants_checks=not source)
            if check:
                recorder.estimate(len(blocks))
            else:
                _record_blocks(blocks, recorder, progress)
        if not check and not source:
            saved = counted(len(folder.runs()), "run")
            progress.say(f"Saved {saved}; logs are in {folder.own('logs')}.")


def _blocks_to_make(
    experiment: Experiment, folder: Folder, progress: Progress
) -> list[list[PlannedRun]]:
    """A block's runs are compared because they were made together, so half of one is no use."""
    saved, blocks = folder.runs(), []
    for number, runs in groupby(plan.plan(experiment), lambda run: run.block):
        block = list(runs)
        made = [saved[run.number, number] for run in block if (run.number, number) in saved]
        if len(made) < len(block):
            blocks.append(block)
            if made:
                progress.say(f"Block {number} was interrupted, and will be made again whole.")
                folder.set_aside(made)
    done = experiment.blocks - len(blocks)
    if experiment.until and blocks and done >= _TRIES:
        result = plan.comparison_so_far(experiment, folder.path)
        return [] if plan.why_stop(experiment, result, done) else blocks
    return blocks


def _record_blocks(
    blocks: Sequence[Sequence[PlannedRun]], recorder: Recorder, progress: Progress
) -> None:
    """Make these blocks, or as many of them as the answer needs."""
    experiment = recorder.experiment
    total, saved, made = experiment.blocks * len(blocks[0]), len(recorder.folder.runs()), 0
    if saved:
        progress.say(f"Resuming: {saved} of {total} runs are already saved.")
    began, bound = time.monotonic(), "at most " if experiment.until else ""

    def tell(block: int, news: str) -> None:
        done = saved + made
        left = timedelta(seconds=round((time.monotonic() - began) / made * (total - done)))
        progress.step(done / total, f"[{done}/{total}, {bound}{left} left] block {block}, {news}")

    try:
        for block in blocks:
            number, outcomes = block[0].block, {}
            for planned, outcome in recorder.record(block):
                made += 1
                if experiment.until or experiment.turn:  # The block then takes one line.
                    outcomes[planned.number] = outcome
                else:
                    tell(number, outcome)
            reason, so_far = _look(experiment, recorder.folder, number)
            if outcomes:
                tell(number, "; ".join(outcomes[n] for n in sorted(outcomes)) + so_far)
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


def _look(experiment: Experiment, folder: Folder, blocks: int) -> tuple[str, str]:
    """The reason to stop after these blocks, if there is one, and the interval so far."""
    if not experiment.until or blocks < _TRIES:
        return "", ""
    names = [variant.shown_labels()["variant"] for variant in experiment.variants]
    usable = {run.labels["variant"] for run in load(folder.path).kept}
    if names[0] not in usable or len(usable) < 2:
        lost = listing(name for name in names if name not in usable)
        return f"Stopped, as {lost} gave no usable run in {blocks} blocks.", ""
    result = plan.comparison_so_far(experiment, folder.path)
    spans = [
        numbers.change_range(each.low, each.high)
        for each in result.comparisons
        if each.low and each.high and math.isfinite(each.high)
    ]
    return plan.why_stop(experiment, result, blocks), f"; so far {listing(spans)}" if spans else ""
