"""The order of the runs, how many blocks a verdict needs, and when a recording may stop."""

from __future__ import annotations

import math
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.inputs import ALPHA
from rbstats.errors import UsageError
from rbstats.model import numbers
from rbstats.phrases import counted, listing
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Experiment, Variant
from rbstats.stats import mirrored, power

# Where boots fall into a quick and a slow kind, six blocks would spend most of alpha by themselves.
FOR_A_CHANGE = 8
_SETTLED = {"better", "worse", "equivalent", "not-comparable"}
_LASTING_CLAIMS = ("distinct", "same-work")  # More blocks cannot lift a doubt about these.


@dataclass(frozen=True)
class PlannedRun:
    """``number`` is the variant's, ``position`` the run's in its block, and ``order`` the run's in
    the whole experiment. All count from 1.
    """

    variant: Variant
    number: int
    block: int
    seed: int
    position: int
    order: int

    @property
    def name(self) -> str:
        """Of its file and its log. They sort in the experiment's order, the baseline first."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", self.variant.title).strip("-")[:60]
        return f"{self.number:02d}-{slug}-block{self.block:03d}"


def plan(experiment: Experiment) -> list[list[PlannedRun]]:
    """The blocks, in sets in which each variant has each position once."""
    blocks: list[list[PlannedRun]] = []
    size = len(experiment.variants)
    while len(blocks) < experiment.blocks:
        # Only random() is promised to give the same numbers in every version of Python.
        dice = random.Random(f"{experiment.shuffle_seed} {len(blocks)}")
        numbered = sorted(enumerate(experiment.variants, 1), key=lambda _: dice.random())
        for shift in range(min(size, experiment.blocks - len(blocks))):
            done, runs = len(blocks), enumerate(numbered[shift:] + numbered[:shift], 1)
            seed = seed_of(experiment, done)
            blocks.append(
                [PlannedRun(v, n, done + 1, seed, at, done * size + at) for at, (n, v) in runs]
            )
    return blocks


def seed_of(experiment: Experiment, blocks_before: int) -> int:
    if experiment.seeds == "fresh":
        return (experiment.shuffle_seed or 0) + blocks_before
    return experiment.seeds[blocks_before % len(experiment.seeds)]


def varied(variants: Sequence[Variant], *, rubies: bool) -> tuple[str, ...]:
    """What the experiment itself sets apart, so that a difference in it is no surprise."""

    def differ(settings: Iterable[object]) -> bool:
        return len(set(map(repr, settings))) > 1

    commands = differ(fill(v.measured, v.fixed_values()) for v in variants)
    meant = {
        "ruby": rubies or commands or differ((v.env, v.labels, v.matrix) for v in variants),
        "commit": differ((v.git, v.cwd) for v in variants),
        "command": commands,
    }
    return tuple(name for name, is_meant in meant.items() if is_meant)


def comparison_so_far(experiment: Experiment, output: Path) -> CompareResult:
    """Under the stopping rule, which the runs store."""
    baseline = experiment.variants[0].shown_labels()["variant"]
    return compare(output, baseline=baseline, allow=experiment.allow)


def so_far(result: CompareResult | None) -> str:
    """The estimates, for a line of progress."""
    estimates, every = [], result.comparisons if result else ()
    for each in sorted(every, key=lambda each: each.rank()):
        if each.ratio:
            name = each.group or (each.candidate if len(every) > 1 else each.metric.name)
            span = f" ({numbers.change_range(each.low, each.high)})" if each.low else ""
            estimates.append(f"{name} {numbers.change(each.ratio)}{span}")
    return f"so far {listing(estimates, 3)}" if estimates else ""


def first_look(experiment: Experiment) -> int:
    """The fewest blocks after which a large change would be sure."""
    if experiment.until:
        return mirrored.fewest_pairs(len(experiment.variants))
    return power.fewest_runs(ALPHA, paired=bool(experiment.turn))


def too_few_blocks(experiment: Experiment) -> str:
    """A warning, if no verdict is possible. A gate that could not fail is refused."""
    if len(experiment.variants) < 2 or (needed := first_look(experiment)) <= experiment.blocks:
        return ""
    blocks = counted(experiment.blocks, "block")
    if experiment.is_gated:
        raise UsageError(
            f"in {blocks}, no change could fail this gate, however large. Allow at least {needed}."
        )
    return f"{blocks} cannot give a verdict, however large the change. That takes {needed} or more."


def blocks_likely(experiment: Experiment, result: CompareResult, blocks: int) -> int | None:
    """After how many it would be decided, if the estimates and the noise stayed as they are."""
    size, first = len(experiment.variants), result.comparisons[0]
    if blocks < first_look(experiment):
        return None
    level, margin = first.sides.level(result.alpha), result.margin
    # Each is an interval's reach, and how far its estimate lies from what it must exclude.
    if result.gate:
        checks = [(x.most - (x.worse_by or 0), x.excess, x.required) for x in result.gate.checks]
        any_of = [(reach, excess) for reach, excess, _ in checks if 0 < excess < math.inf]
        all_of = [(reach, -excess) for reach, excess, is_required in checks if is_required]
    else:
        changes = [each.primary for each in result.comparisons if each.primary]
        spans = [((x.bounds[1] - x.bounds[0]) / 2, abs(x.share)) for x in changes if x.bounds]
        any_of, all_of = [], [(reach, max(gap, margin - gap)) for reach, gap in spans]

    def reach_at(n: int) -> float:
        return mirrored.critical_t(n - size, level) / math.sqrt(n)

    for n in range(blocks + size, min(experiment.blocks, 1000) + 1, size):
        left = reach_at(n) / reach_at(blocks)
        if any(r * left < room for r, room in any_of) or all(r * left < room for r, room in all_of):
            return n
    return experiment.blocks


def why_stop(experiment: Experiment, result: CompareResult, blocks: int) -> str:
    """What to say if the recording ends after these blocks; empty if it should go on."""
    spent = f"after {blocks} of at most {counted(experiment.blocks, 'block')}"
    verdicts = {c.verdict for c in result.comparisons if result.batches[c.candidate].kept}
    if result.gate and result.gate.status == "failed":
        return f"Decided {spent}."
    if verdicts == {"not-comparable"}:
        return f"Stopped {spent}, as the sides cannot be compared."
    if result.gate is None:
        is_hasty = verdicts != {"equivalent"} and blocks < min(FOR_A_CHANGE, experiment.blocks)
        return f"Decided {spent}." if verdicts and verdicts <= _SETTLED and not is_hasty else ""
    # Until the gate could have failed, neither a pass nor a doubt is the last word.
    if blocks < first_look(experiment):
        return ""
    if lasting := [each.code for each in result.standing if each.kind.claim in _LASTING_CLAIMS]:
        return f"Stopped {spent}, as more could not pass the gate ({lasting[0]})."
    return f"Decided {spent}." if result.gate.status == "passed" else ""
