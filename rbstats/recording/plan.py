"""The order of the runs, how many blocks a verdict needs, and when a recording may stop."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rbstats.analysis.compare.api import compare
from rbstats.analysis.compare.breakdown import MOST_ENDPOINTS
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.gate import ANY, limits_in
from rbstats.errors import UsageError
from rbstats.phrases import counted
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Experiment, Variant
from rbstats.stats.sequential import first_decisive_look

_FEWEST_PAIRS, _FEWEST_RUNS = 6, 4  # With fewer, a rank test cannot reach 5%.
_OF_THE_WHOLE, _OF_AN_ENDPOINT = 5, 4  # The timings that `any` tests.
_SETTLED = {"better", "worse", "equivalent", "not-comparable"}
_LASTING_CLAIMS = ("distinct", "same-work")  # More blocks cannot lift a doubt about these.


@dataclass(frozen=True)
class PlannedRun:
    """``number`` is the variant's, and ``order`` the run's in the whole experiment; from 1."""

    variant: Variant
    number: int
    block: int
    seed: int
    order: int

    @property
    def name(self) -> str:
        """Of its file and its log. They sort in the experiment's order, the baseline first."""
        slug = re.sub(r"[^A-Za-z0-9]+", "-", self.variant.title).strip("-")[:60]
        return f"{self.number:02d}-{slug}-block{self.block:03d}"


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


def varied(variants: Sequence[Variant]) -> tuple[str, ...]:
    """What the experiment itself sets apart, so that a difference in it is no surprise."""

    def differ(settings: Iterable[object]) -> bool:
        return len(set(map(repr, settings))) > 1

    commands = differ(fill(v.measured, v.fixed_values()) for v in variants)
    meant = {
        "ruby": commands or differ((v.env, v.labels, v.matrix) for v in variants),
        "commit": differ((v.git, v.cwd) for v in variants),
        "command": commands,
    }
    return tuple(name for name, is_meant in meant.items() if is_meant)


def comparison_so_far(experiment: Experiment, output: Path) -> CompareResult:
    """Under the stopping rule, which the runs store."""
    baseline = experiment.variants[0].shown_labels()["variant"]
    return compare(output, baseline=baseline, allow=experiment.allow)


def first_look(experiment: Experiment, budget: int) -> int | None:
    """The fewest blocks after which a large change would be sure; None if ``budget`` is too few."""
    if (rule := experiment.until) is None:
        fewest = _FEWEST_PAIRS if experiment.turn else _FEWEST_RUNS
        return fewest if budget >= fewest else None
    baseline = experiment.variants[0]
    endpoints = min(len({step.endpoint for step in baseline.mix}), MOST_ENDPOINTS)
    every = _OF_THE_WHOLE + _OF_AN_ENDPOINT * endpoints * (endpoints > 1) if baseline.server else 1
    per_limit = {ANY: every, "rss": 2, "pss": 2}
    tests = sum(per_limit.get(each.metric or "", 1) for each in limits_in(rule.fail_if_worse)) or 1
    return first_decisive_look(budget, rule.alpha / tests / (len(experiment.variants) - 1))


def too_few_blocks(experiment: Experiment) -> str:
    """A warning, if no verdict is possible. A gate that could not fail is refused."""
    if len(experiment.variants) < 2 or first_look(experiment, experiment.blocks):
        return ""
    blocks = counted(experiment.blocks, "block")
    needed = next(budget for budget in count(experiment.blocks) if first_look(experiment, budget))
    if experiment.is_gated:
        raise UsageError(
            f"in {blocks}, no change could fail this gate, however large. Allow at least {needed}."
        )
    return f"{blocks} cannot give a verdict, however large the change. That takes {needed} or more."


def why_stop(experiment: Experiment, result: CompareResult, blocks: int) -> str:
    """What to say if the recording ends after these blocks; empty if it should go on."""
    spent = f"after {blocks} of at most {counted(experiment.blocks, 'block')}"
    verdicts = {c.verdict for c in result.comparisons if result.batches[c.candidate].kept}
    if result.gate and result.gate.status == "failed":
        return f"Decided {spent}."
    if verdicts == {"not-comparable"}:
        return f"Stopped {spent}, as the sides did different work."
    if result.gate is None:
        return f"Decided {spent}." if verdicts and verdicts <= _SETTLED else ""
    # Until the gate could have failed, neither a pass nor a doubt is the last word.
    if blocks < (first_look(experiment, experiment.blocks) or experiment.blocks):
        return ""
    if lasting := [each.code for each in result.standing if each.kind.claim in _LASTING_CLAIMS]:
        return f"Stopped {spent}, as more could not pass the gate ({lasting[0]})."
    return f"Decided {spent}." if result.gate.status == "passed" else ""
