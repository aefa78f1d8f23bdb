"""Any two commits of a range, measured in mirrored pairs of blocks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.order import short
from rbstats.errors import UsageError
from rbstats.model.secrets import without_secrets
from rbstats.read.git import Repository
from rbstats.read.load import load
from rbstats.recording import plan
from rbstats.recording.folder import claimed
from rbstats.recording.own_code import Worktree
from rbstats.recording.process import RunFailedError
from rbstats.recording.recorder import Recorder
from rbstats.recording.revisions import Revision, checked_out
from rbstats.recording.workspace import run_context, workspaces_in
from rbstats.stats.bisection import Span


@dataclass(frozen=True)
class Line:
    """The good end, and then the first parents that lead to the bad one.

    If the good end is not among them, the ``fork``, where its own branch began, comes second.
    """

    folder: Path
    hashes: list[str]
    parents: dict[str, list[str]]
    fork: str | None

    @classmethod
    def between(cls, good: Revision, bad: Revision) -> Line:
        rows = Repository(bad.folder).first_parents(good.hash, bad.hash)
        if not rows:
            raise UsageError(
                f"{good.in_words} already has all of {bad.in_words}. Name the older revision first."
            )
        if len(rows[0]) < 2:
            raise UsageError(
                f"no history leads from {good.in_words} to {bad.in_words}. If this clone is "
                "shallow, run `git fetch --unshallow`."
            )
        start = rows[0][1]
        hashes = [*dict.fromkeys([good.hash, start]), *(row[0] for row in rows)]
        parents = {row[0]: row[1:] for row in rows}
        return cls(bad.folder, hashes, parents, None if start == good.hash else start)

    def subjects(self) -> dict[str, str]:
        log = ("log", "--no-show-signature", "--no-walk", "--format=%H %s", "--stdin")
        listed = Repository(self.folder).git(*log, lines=self.hashes)
        readable = listed.encode(errors="surrogateescape").decode(errors="replace")
        return dict(without_secrets(row).partition(" ")[::2] for row in readable.split("\n"))


class Pair:
    """Two commits and their runs. ``result`` is None if one of them cannot be run."""

    def __init__(self, span: Span, recorder: Recorder) -> None:
        self.span, self.recorder, self.blocks = span, recorder, 0
        self.result: CompareResult | None = None
        self.failure = self.lost = ""  # Why a side cannot be run, and its name.

    def add_blocks(self) -> None:
        """Two more. Those that were saved before an interruption are not made again."""
        experiment, folder = self.recorder.experiment, self.recorder.folder
        wanted = plan.plan(experiment)[self.blocks : self.blocks + 2]
        for block in wanted:
            list(self.recorder.record_unless_saved(block))
            self.blocks += 1
            runs = load(folder.path).split("variant")
            if lost := next((side for side in runs if not side.kept), None):
                self.failure, self.lost = lost.rejections[0][1].clause, lost.name
                return
        self.blocks = max(block for _, block in folder.runs())
        self.compare()

    def compare(self) -> CompareResult:
        self.result = plan.comparison_so_far(self.recorder.experiment, self.recorder.folder.path)
        return self.result

    def add_until(self, is_done: Callable[[Pair], bool]) -> None:
        while not self.failure and self.blocks < self.recorder.experiment.blocks:
            self.add_blocks()
            if not self.failure and is_done(self):
                return


class Pairs:
    """Each commit is checked out and built once. Its worktree lasts as long as ``stack``."""

    def __init__(self, ends: Recorder, line: Line, stack: ExitStack) -> None:
        self._ends, self._line, self._stack = ends, line, stack
        self._trees = {x.variant.name: x.tree for x in ends.workspaces if x.tree}
        self._made = 0

    def name(self, commit: int) -> str:
        good, bad = self._ends.experiment.variants
        ends = {0: good.name, len(self._line.hashes) - 1: bad.name}
        return ends.get(commit, short(self._line.hashes[commit]))

    def new(self, span: Span) -> Pair:
        """With a folder of its own, whose name a search that resumes will come to again."""
        ends, log, self._made = self._ends, self._ends.folder.log("git"), self._made + 1
        hashes, first = [self._line.hashes[x] for x in span], ends.experiment.variants[0]
        variants = [
            structs.replace(first, name=self.name(commit), git=exact)
            for commit, exact in zip(span, hashes, strict=True)
        ]
        unbuilt = [variant for variant in variants if variant.name not in self._trees]
        for variant in unbuilt:
            revision = Revision(self._line.folder, variant.git, variant.git, "")
            tree = self._stack.enter_context(checked_out(revision, variant.copy, log))
            self._trees[variant.name] = Worktree(revision, tree)
        seed = (ends.experiment.shuffle_seed or 0) + 1000 * self._made
        experiment = structs.replace(ends.experiment, variants=variants, shuffle_seed=seed)
        name = "-".join([f"{self._made:03d}", *map(short, hashes)])
        path = ends.folder.own("steps") / ends.folder.recording / name
        folder = self._stack.enter_context(claimed(path))
        if not folder.runs():
            folder.begin(experiment)
        workspaces = workspaces_in(self._trees, experiment, Path.cwd())
        pair = Pair(span, Recorder(experiment, workspaces, folder, ends.say))
        for workspace in (each for each in workspaces if each.variant in unbuilt):
            try:
                with run_context(workspace, folder.log("build"), block=0, seed=seed) as context:
                    context.run_untimed("build")
            except RunFailedError as error:
                pair.failure = str(error)
                ends.say(f"{workspace.variant.name}: {error}. Its log is {folder.log('build')}.")
        return pair
