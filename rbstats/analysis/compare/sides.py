"""Which runs are set against which."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rbstats.analysis.inputs import baseline_first
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import NO_VALUE, group_runs, natural_key
from rbstats.model.run import Run, StoppingRule
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing, option
from rbstats.stats import mann_whitney, sequential, signed_rank

PREVIOUS = "previous"


@dataclass(frozen=True, eq=False)
class Sample:
    """One number a run on each side, and whose each is. When paired, they are in step."""

    old: Floats
    new: Floats
    paired: bool
    old_runs: Sequence[Run]
    new_runs: Sequence[Run]

    @property
    def is_positive(self) -> bool:
        return bool(min(self.old.min(), self.new.min()) > 0)

    @property
    def mean_gap(self) -> float:
        return float(self.new.mean() - self.old.mean())

    def on_log_scale(self) -> Sample:
        """Logarithms, where every value has one."""
        return (
            replace(self, old=np.log(self.old), new=np.log(self.new)) if self.is_positive else self
        )

    def one_sided_p(self) -> float:
        """Of the rank test, for a ``new`` that is larger."""
        if self.paired:
            test = signed_rank.rank_test(self.new - self.old)
        else:
            test = mann_whitney.rank_test(self.old, self.new)
        return test.p / 2 if test.sign > 0 else 1.0


@dataclass(frozen=True, eq=False)
class Sides:
    """Two batches, or their runs in one ``--per`` group. ``pairs`` is None unless paired."""

    baseline: Batch
    candidate: Batch
    group: str | None = None
    pairs: Sequence[tuple[Run, Run]] | None = None

    @property
    def title(self) -> str:
        title = f"{self.candidate.name} against {self.baseline.name}"
        return title if self.group is None else f"{title} ({self.group})"

    @property
    def both(self) -> tuple[Batch, Batch]:
        return self.baseline, self.candidate

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.baseline.kept + self.candidate.kept

    @property
    def paired(self) -> bool:
        return self.pairs is not None

    @property
    def usable(self) -> bool:
        return bool(self.baseline.kept and self.candidate.kept)

    @cached_property
    def budget(self) -> int | None:
        """The most blocks that the recording could have made, if it stopped when decided."""
        if self.pairs is None or stopping_rule(self.runs) is None:
            return None
        return max(run.origin.design.blocks for run in self.runs if run.origin.design)

    def level(self, alpha: float, shared_among: int = 1) -> float:
        """The level to test at. Having looked after every block, a recording must spend less."""
        if self.budget is None or not self.pairs:
            return alpha
        return sequential.look_level(
            min(len(self.pairs), self.budget), self.budget, alpha / shared_among
        )

    def sample(self, metric: str) -> Sample:
        if self.pairs is None:
            old, new = (
                batch.kept
                if len(batch.readings(metric)) == len(batch.kept)
                else [run for run in batch.kept if run.reading(metric)]
                for batch in self.both
            )
            return Sample(
                self.baseline.values(metric), self.candidate.values(metric), False, old, new
            )
        readings = {pair: [run.reading(metric) for run in pair] for pair in self.pairs}
        whole = {pair: (a.value, b.value) for pair, (a, b) in readings.items() if a and b}
        before, after = np.array(list(whole.values())).reshape(-1, 2).T
        return Sample(before, after, True, [run for run, _ in whole], [run for _, run in whole])

    def values(self, metric: str) -> tuple[Floats, Floats]:
        sample = self.sample(metric)
        return sample.old, sample.new

    def standing_in(self, others: Mapping[Run, Run]) -> Sides:
        """With each run replaced by another, such as a part of it, or else left out."""
        old, new = (
            b.with_runs([others[run] for run in b.kept if run in others]) for b in self.both
        )
        pairs = self.pairs and [
            (others[a], others[b]) for a, b in self.pairs if a in others and b in others
        ]
        return Sides(old, new, self.group, pairs)


def stopping_rule(runs: Sequence[Run]) -> StoppingRule | None:
    """The rule under which all these runs were recorded, if they were until decided."""
    rules = {run.origin.design.until if run.origin.design else None for run in runs}
    return rules.pop() if len(rules) == 1 else None


def matchups(batches: Sequence[Batch], baseline: str | None) -> list[tuple[Batch, Batch]]:
    """Each (baseline, candidate)."""
    if len(batches) < 2:
        raise UsageError(
            f"{batches[0].origin} is one batch, and a comparison needs two. "
            f"Name another input, or split this one with {option('by', 'LABEL')}."
        )
    if baseline == PREVIOUS and all(batch.name != PREVIOUS for batch in batches):
        return list(pairwise(batches))
    first, *rest = baseline_first(batches, baseline)
    return [(first, candidate) for candidate in rest]


def baseline_title(baselines: Iterable[str]) -> str:
    """What candidates are set against: its name, unless each has a baseline of its own."""
    first, *others = set(baselines)
    return "the one before" if others else first


def sides_of(
    baseline: Batch,
    candidate: Batch,
    per: str | None,
    paired_by: Sequence[str],
    notes: list[Finding],
) -> Iterator[Sides]:
    """The comparisons between two batches. What cannot be matched is added to ``notes``."""
    groups = (
        [(None, baseline, candidate)] if per is None else _groups(baseline, candidate, per, notes)
    )
    for group, old, new in groups:
        labels = (paired_by or _labels_of_a_block(old, new)) if old.kept and new.kept else ()
        yield Sides(old, new, group, _pairs(old, new, labels, notes) if labels else None)


def _labels_of_a_block(baseline: Batch, candidate: Batch) -> list[str]:
    """What pairs the runs unasked, if one recording made them in turns or until decided."""
    designs = [run.origin.design for run in (*baseline.kept, *candidate.kept)]
    if not all(each and (each.turn or each.until) for each in designs):
        return []
    if len({each.recording for each in designs if each}) > 1:
        return []
    labels = ["block"]  # And whatever else varies within a block, such as a seed or a matrix.
    for runs in group_runs(baseline.kept, ["block"]).values():
        varying = (name for name in runs[0].labels if len({r.labels.get(name) for r in runs}) > 1)
        labels += [name for name in varying if name not in (*labels, "order")]
    old, new = (group_runs(batch.kept, labels) for batch in (baseline, candidate))
    one_each = len(old) == len(baseline.kept) and len(new) == len(candidate.kept)
    return labels if one_each and any(map(all, old.keys() & new.keys())) else []


def _groups(
    baseline: Batch, candidate: Batch, per: str, notes: list[Finding]
) -> list[tuple[str | None, Batch, Batch]]:
    old, new = (
        {key[0] or NO_VALUE: runs for key, runs in group_runs(batch.members, [per]).items()}
        for batch in (baseline, candidate)
    )
    shared = sorted(old.keys() & new.keys(), key=natural_key)
    if not shared:
        raise UsageError(
            f"{option('per', per)}: {baseline.name} has {listing(old)} and {candidate.name} has "
            f"{listing(new)}, so no group is on both sides. Choose a label that they share."
        )
    for batch, own, other in ((baseline, old, new), (candidate, new, old)):
        if alone := sorted(own.keys() - other.keys(), key=natural_key):
            finding = f"Unmatched, as only {batch.name} has them: {per} {listing(alone, 50)}."
            notes.append(Note("unmatched-groups", finding, "They are in no comparison or mean."))
    return [(key, baseline.with_runs(old[key]), candidate.with_runs(new[key])) for key in shared]


def _pairs(
    baseline: Batch, candidate: Batch, labels: Sequence[str], notes: list[Finding]
) -> list[tuple[Run, Run]]:
    old, new = _keyed(baseline, labels), _keyed(candidate, labels)
    pairs = [(run, new[key]) for key, run in old.items() if key in new]
    if not pairs:
        raise UsageError(
            f"{option('paired_by', ','.join(labels))}: no run of {candidate.name} shares its "
            "value with a "
            f"run of {baseline.name}. Choose a label that marks runs made together, such as "
            f"block. If each row of a table is a run, pass {option('rows', 'runs')}."
        )
    for batch, side in ((baseline, 0), (candidate, 1)):
        paired = {pair[side] for pair in pairs}
        if alone := [run.id for run in batch.kept if run not in paired]:
            finding = (
                f"{batch.name}: {counted(len(alone), 'run')} had no partner ({listing(alone)})."
            )
            notes.append(Note("unpaired-runs", finding, "They are left out of the tests."))
    return pairs


def _keyed(batch: Batch, labels: Sequence[str]) -> dict[tuple[str, ...], Run]:
    keyed: dict[tuple[str, ...], Run] = {}
    for run in batch.kept:
        key = tuple(run.labels.get(label, "") for label in labels)
        if all(key) and keyed.setdefault(key, run) is not run:
            raise UsageError(
                f"{option('paired_by', ','.join(labels))}: runs {keyed[key].id} and {run.id} of "
                f"{batch.name} both have {','.join(key)}. Pair by labels that pick out one run "
                f"a side, as in {option('paired_by', 'block,seed')}."
            )
    return keyed
