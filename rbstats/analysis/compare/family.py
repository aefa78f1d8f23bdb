"""Verdicts for several changes at once, so that luck in one of many is not taken for a finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from rbstats.analysis.compare.change import DECIDED, Change, Verdict
from rbstats.analysis.compare.sides import Sample
from rbstats.analysis.options import Criteria
from rbstats.model.run import Run
from rbstats.stats import max_t
from rbstats.stats.significance import holm, significant

# With more, rank tests reach any p that Holm's adjustment asks for, and relabelling is slow.
_MANY_RUNS = 500


@dataclass(frozen=True)
class Judgement:
    """A change, judged within its family."""

    change: Change
    p_adjusted: float
    verdict: Verdict | None

    def moved(self, criteria: Criteria) -> bool:
        """Whether it surely changed, and by enough to mention: half the margin."""
        return self.verdict in DECIDED and abs(self.change.share) >= criteria.margin / 2


def judge(changes: Sequence[Change], criteria: Criteria) -> list[Judgement]:
    """Verdicts within one family. A member with too few runs to be found costs the rest nothing."""
    able = [change for change in changes if change.can_decide]
    found = adjusted([each.sample.on_log_scale() for each in able], [each.test.p for each in able])
    within_family = dict(zip(able, found, strict=True))
    judgements = []
    for change in changes:
        p = within_family.get(change, change.test.p)
        verdict = change.verdict(p, criteria.margin)
        # A recording that looked after every block is tested below alpha; its p allows for that.
        judgements.append(Judgement(change, min(1.0, p * (criteria.alpha / change.level)), verdict))
    return judgements


def adjusted(
    samples: Sequence[Sample], own: Sequence[float], *, one_sided: bool = False
) -> list[float]:
    """Step-down max-T p-values, which are never below the members' ``own`` rank-test ones."""
    if len(samples) < 2:
        return list(own)
    if all(len(each.old) + len(each.new) > _MANY_RUNS for each in samples):
        return holm(own)
    numbering = _Numbering()
    members = [max_t.Member(s.old, s.new, s.paired, numbering.units(s)) for s in samples]
    found, least = max_t.step_down(members, one_sided=one_sided)
    # Sampling cannot show a p below one in its thousands; there Holm's bound is the sharper.
    found = [
        min(p, bound) if significant(p, least) else p
        for p, bound in zip(found, holm(own), strict=True)
    ]
    return [max(p, rank_p) for p, rank_p in zip(found, own, strict=True)]


class _Numbering:
    """Gives a run, and every part of it, one number throughout a family.

    Runs of different members may share a number too. That is as valid, and lets a whole suite be
    relabelled by enumeration rather than by sampling.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], int] = {}
        self._done: dict[tuple[object, ...], list[int]] = {}

    def units(self, sample: Sample) -> tuple[int, ...]:
        old = self._numbers("baseline", sample.old_runs)
        if sample.paired:
            return tuple(old)
        new = self._numbers("candidate", sample.new_runs)
        return (*(2 * number for number in old), *(2 * number + 1 for number in new))

    def _numbers(self, side: str, runs: Sequence[Run]) -> list[int]:
        if (side, *runs) not in self._done:  # The metrics of one comparison share all their runs.
            self._done[side, *runs] = self._number(side, runs)
        return self._done[side, *runs]

    def _number(self, side: str, runs: Sequence[Run]) -> list[int]:
        seen: Counter[tuple[str, str]] = Counter()
        keys = []
        for run in runs:
            seen[name := (run.origin.source, run.id)] += 1
            keys.append((side, *name, seen[name]))
        holders = {self._known[key]: key for key in keys if key in self._known}
        free = (number for number in count() if number not in holders)
        numbers = {key: number for number, key in holders.items()}
        numbers |= {key: next(free) for key in keys if key not in numbers}
        for key, number in numbers.items():
            self._known.setdefault(key, number)
        return [numbers[key] for key in keys]
