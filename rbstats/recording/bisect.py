"""``bisect``: measure two ends, search between them, and confirm the commit."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, Unpack

from rbstats.analysis.bisect import BisectResult, Followed, Range, Step, what_moved
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.inputs import check_keywords
from rbstats.analysis.result import Entries
from rbstats.errors import UsageError
from rbstats.phrases import counted
from rbstats.recording import plan, tracing
from rbstats.recording.opening import opened, output_folder
from rbstats.recording.pairs import Line, Pair, Pairs
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import Recorder
from rbstats.recording.settings import App, written
from rbstats.recording.versus import two_sides
from rbstats.show.words.bisect import subject_of
from rbstats.stats import bisection
from rbstats.stats.bisection import Block, Posterior, Span

_SEARCH_BUDGET = 3  # The search may take this many times the blocks of one comparison.
_WITH_A_COUNT = 16  # Once a count has moved, the blocks for which the ends wait for a timing.
# The least share of the change for which a commit is blamed. It is more for one that a count led
# to, which may well be another change.
_LEAST, _LEAST_BY_A_COUNT = 0.1, 1 / 3


def bisect(
    good: str,
    bad: str,
    *,
    command: str | None = None,
    rate: float | None = None,
    blocks: int | None = None,
    metric: str | None = None,
    alpha: float | str | None = None,
    margin: float | str | None = None,
    allow: str | Sequence[str] | None = None,
    explain: bool | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
    **app: Unpack[App],
) -> BisectResult:
    """Find the commit that made a server or a command slower, or quicker, and say why.

    Each commit runs in a temporary worktree. What is left out here is taken from ``rbstats.toml``.

    Args:
        good: The older revision.
        bad: The newer one. ``"."`` is the working tree.
        command: The command to time, if there is no ``server``.
        blocks: The most for the two ends, and for a confirmation (40). The search may take three
            times as many.
        metric: The metric to follow; by default, whatever moved most clearly.
        rate, alpha, margin, allow, output, progress: As for :func:`rbstats.versus`.
        explain: Whether to trace Ruby for the ``causes`` (yes).
        app: ``server``, ``path``, ``login``, ``build`` and the other settings of ``versus``.

    Returns:
        The ``verdict``, the ``culprit`` or the ``candidates``, and the ``comparison`` that
        confirms the change.

    Example:
        >>> result = rbstats.bisect("v1.4", "main", command="ruby bench.rb")  # doctest: +SKIP
        >>> result.verdict, result.subject  # doctest: +SKIP
        ('found', 'Sort the rows in Ruby')
    """
    check_keywords(app, App.__annotations__)
    shown = Progress(shown=progress)
    rule = {"blocks": blocks, "metric": metric, "alpha": alpha, "margin": margin, "allow": allow}
    document = two_sides(
        (good, bad), {**app, "command": command, "rate": rate}, rule, shown, git=True
    )
    document.pop("fail_if_worse", None)  # That of rbstats.toml is for pull requests.
    experiment, source = written(document)
    if too_few := plan.too_few_blocks(experiment):
        raise UsageError(too_few)
    with (
        output_folder(output, "bisect", shown) as runs,
        opened(experiment, Path.cwd(), runs.path, shown) as recording,
    ):
        line = Line.between(*recording.revisions.values())
        with recording.recorder(source) as recorder, ExitStack() as stack:
            result = _Search(recorder, line, Pairs(recorder, line, stack), shown).run(explain)
        recording.finish()
        runs.is_wanted |= bool(result.skipped) or any(each.rejected for each in result.batches)
    return result


class _Search:
    """It is the ``Bench`` of the statistics, whose blocks are those of what it now follows."""

    def __init__(self, ends: Recorder, line: Line, pairs: Pairs, progress: Progress) -> None:
        self._line, self._pairs, self._progress = line, pairs, progress
        self._experiment = ends.experiment
        self._ends = Pair(Span(0, len(line.hashes) - 1), ends)
        self._made: dict[Pair, Literal["ends", "search", "confirm"]] = {self._ends: "ends"}
        self._followed: Followed
        self.broken: dict[int, str] = {}

    def run(self, explain: bool | None) -> BisectResult:
        self._progress.say(
            f"Comparing the two ends, {counted(self._ends.span.new, 'commit')} apart."
        )
        self._ends.add_until(self._ends_are_known)
        if (ends := self._ends.result) is None:
            raise UsageError(
                f"{self._ends.lost} cannot be run: {self._ends.failure}. Name two revisions "
                "that both work."
            )
        if not (clues := self._clues(ends)):
            return self._result("no-change" if _is_unchanged(ends) else "inconclusive", ends)
        main = clues[-1]
        for self._followed in clues:
            self._progress.say(f"Following {subject_of(self._followed)}.")
            for span in bisection.suspects(self):
                least = _LEAST if self._followed is main else _LEAST_BY_A_COUNT
                if pair := self._confirmed(span, main, least):
                    self._followed = main
                    return self._blaming(pair, explain)
                if self._followed is not main:
                    break
        posterior = Posterior(self.blocks, self.broken)
        return self._result("inconclusive", ends, **self._among(posterior.likely()))

    def _clues(self, ends: CompareResult) -> list[Followed]:
        return what_moved(ends, only_the_first=bool(self._experiment.named_metrics))

    def _ends_are_known(self, ends: Pair) -> bool:
        assert ends.result is not None
        self._progress.step(
            0, f"[the ends, block {ends.blocks}] {plan.so_far(ends.result)}".strip()
        )
        clues = self._clues(ends.result)
        if clues and ends.blocks >= (_WITH_A_COUNT if clues[-1].is_count else plan.FOR_A_CHANGE):
            return True
        return bool(plan.why_stop(self._experiment, ends.result, ends.blocks))

    @property
    def blocks(self) -> list[Block]:
        made = (pair for pair in self._made if pair.result)
        return [x for p in made if p.result for x in self._followed.blocks_in(p.result, p.span)]

    def measure(self, span: Span) -> bool:
        spent = sum(max(x.blocks, 1) for x, stage in self._made.items() if stage == "search")
        if spent >= _SEARCH_BUDGET * self._experiment.blocks:
            return False
        untried = set(span).difference(*(block.span for block in self.blocks))
        self._made[pair := self._pairs.new(span)] = "search"
        pair.add_until(lambda _: True)
        if pair.result and not self._followed.blocks_in(pair.result, span):
            causes = [cause for each in pair.result.comparisons for cause in each.unlike]
            pair.failure = causes[0].clause if causes else f"it gave no {self._followed.metric}"
        self.broken |= dict.fromkeys(untried if pair.failure else (), pair.failure)
        if pair.failure:
            news = f"passed over, as {pair.failure}"
        else:
            news = f"{self._share(pair, self._followed):.0%} of the change"
        likely = Posterior(self.blocks, self.broken).likely()
        left, whole = likely.new - likely.old, self._ends.span.new + 1
        self._progress.step(
            0.2 + 0.6 * (1 - math.log(left) / math.log(whole)),
            f"[{counted(left, 'commit')} left] {self._title(span)}: {news}",
        )
        return True

    def _title(self, span: Span) -> str:
        return f"{self._pairs.name(span.new)} against {self._pairs.name(span.old)}"

    def _share(self, pair: Pair, followed: Followed) -> float:
        assert pair.result is not None and self._ends.result is not None
        return followed.size_in(pair.result) / followed.size_in(self._ends.result) + 0.0

    def _confirmed(self, span: Span, main: Followed, least: float) -> Pair | None:
        """By fresh runs, since those that led here were chosen for looking bad."""
        if span == self._ends.span:  # There was nothing to choose from.
            return self._ends

        def is_known(pair: Pair) -> bool:
            assert pair.result is not None and self._ends.result is not None
            share = f"{self._share(pair, main):.0%} of the change"
            self._progress.step(0.9, f"[confirming, block {pair.blocks}] so far {share}")
            if main.is_count or pair.blocks < min(plan.FOR_A_CHANGE, self._experiment.blocks):
                return main.is_count and pair.blocks >= plan.first_look(self._experiment)
            return main.shows_in(pair.result) or main.is_below(
                max(least, 0.25) * main.size_in(self._ends.result), pair.result
            )

        self._progress.say(f"Confirming {self._title(span)} with fresh runs.")
        self._made[pair := self._pairs.new(span)] = "confirm"
        pair.add_until(is_known)
        if pair.result and main.shows_in(pair.result) and self._share(pair, main) >= least:
            return pair
        self._progress.say("They do not confirm it.")
        return None

    def _blaming(self, pair: Pair, explain: bool | None) -> BisectResult:
        hashes, span, main = self._line.hashes, pair.span, self._followed
        rest = bisection.remainder(self, span)
        if explain is not False and pair.result and (comparison := main.comparison_in(pair.result)):
            sign = 1 if main.verdict == "worse" else -1
            tracing.explain(pair.recorder, comparison, sign, asked=bool(explain))
        is_one = span.new - span.old == 1 and hashes[span.new] != self._line.fork
        parents = self._line.parents.get(hashes[span.new], [])
        return self._result(
            "found" if is_one else "inconclusive",
            pair.compare(),
            explained=self._share(pair, main),
            remaining=Entries(Range(hashes[x.old], hashes[x.new], x.new - x.old) for x in rest),
            merged=parents if is_one and len(parents) > 1 else (),
            **self._among(span),
        )

    def _among(self, span: Span) -> dict[str, Any]:
        return {
            "followed": self._followed,
            "candidates": self._line.hashes[span.old + 1 : span.new + 1],
            "probability": Posterior(self.blocks, self.broken).chance(span),
        }

    def _result(
        self,
        verdict: Literal["found", "no-change", "inconclusive"],
        shown: CompareResult,
        **found: Any,
    ) -> BisectResult:
        hashes, followed, ends = self._line.hashes, found.get("followed"), self._ends.result
        assert ends is not None
        own, whole = (
            (followed and followed.comparison_in(x)) or min(x.comparisons, key=lambda c: c.rank())
            for x in (shown, ends)
        )
        steps = []
        for pair, stage in self._made.items():
            (old, new), blocks = pair.span, pair.blocks
            share = self._share(pair, followed) if followed and not pair.failure else None
            steps.append(Step(hashes[old], hashes[new], new - old, stage, blocks, share))
        skipped = {hashes[commit]: why for commit, why in sorted(self.broken.items())}
        return BisectResult(
            shown.inputs, shown.findings, verdict, own, whole, Entries(steps),
            self._line.subjects(), skipped=skipped, fork=self._line.fork, **found,
        )  # fmt: skip


def _is_unchanged(ends: CompareResult) -> bool:
    """Whether the runs rule out any change that would be worth a search."""
    limit = max(ends.margin, ends.effect)
    bounds = [each.primary and not each.unlike and each.primary.bounds for each in ends.comparisons]
    return all(each and max(map(abs, each)) <= limit for each in bounds)
