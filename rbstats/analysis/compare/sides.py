"""Which runs are set against which."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rbstats.analysis.inputs import baseline_first
from rbstats.analysis.metrics import rounding_share, step_share
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.findings import Finding
from rbstats.model.labels import ENDPOINT, NO_VALUE, group_runs, natural_key, pieces_by
from rbstats.model.run import Measurement, Run, StoppingRule
from rbstats.model.units import Floats
from rbstats.phrases import listing, option
from rbstats.stats import mirrored, sequential
from rbstats.stats.diagnostics import outliers

PREVIOUS = "previous"
SEED = "seed"


@dataclass(frozen=True, eq=False)
class Sample:
    """One number a run on each side, and whose each is. When paired, they are in step."""

    old: Floats
    new: Floats
    paired: bool
    old_runs: Sequence[Run]
    new_runs: Sequence[Run]
    rounding: float  # The format's step, as a share of the typical value.
    positions: Sequence[int] | None = None  # The baseline's, if there are mirrored sets enough.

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

    @property
    def noise(self) -> float | None:
        """The SD of one run's logarithm, or of one pair's log ratio.

        It leaves out the runs that were plainly disturbed, which would ask for hundreds more.
        """
        if not self.is_positive or min(len(self.old), len(self.new)) < 2:
            return None
        old, new = np.log(self.old), np.log(self.new)
        if self.positions:
            return mirrored.fit(new - old, self.positions).error * math.sqrt(len(old))
        each = [new - old] if self.paired else [old, new]
        return math.sqrt(np.mean([np.delete(x, outliers(x)).var(ddof=1) for x in each]))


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

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        return self.baseline.kept + self.candidate.kept

    @property
    def paired(self) -> bool:
        return self.pairs is not None

    @property
    def usable(self) -> bool:
        return bool(self.baseline.kept and self.candidate.kept)

    @cached_property
    def only_describes(self) -> bool:
        """Whether its runs are stretches of a log, which give no interval and no verdict."""
        return any(run.measured.window for run in self.runs)

    @cached_property
    def budget(self) -> int | None:
        """The most blocks that the recording could have made, if it stopped when decided."""
        if self.pairs is None or stopping_rule(self.runs) is None:
            return None
        return max(run.origin.design.blocks for run in self.runs if run.origin.design)

    @cached_property
    def set_size(self) -> int | None:
        """The blocks in a set, if every pair comes from one block of a mirrored recording."""
        pairs = self.pairs or ()
        sizes = {run.origin.design.set_size if run.origin.design else 0 for run in self.runs}
        are_blocks = all(old.labels.get("block") == new.labels.get("block") for old, new in pairs)
        return min(sizes) or None if pairs and are_blocks and len(sizes) == 1 else None

    def _positions(self, runs: Sequence[Run]) -> list[int] | None:
        if not self.set_size or len(runs) < mirrored.fewest_pairs(self.set_size):
            return None
        positions = [run.origin.design.position for run in runs if run.origin.design]
        return positions if len(set(positions)) == self.set_size else None

    def first_look(self, alpha: float) -> int | None:
        """The fewest pairs that can give a verdict, in a recording that stops when decided."""
        if self.budget and self.set_size:
            return mirrored.fewest_pairs(self.set_size)
        return self.budget and sequential.first_decisive_look(self.budget, alpha)

    def level(self, alpha: float, shared_among: int = 1) -> float:
        """The level to test at. Having looked again and again, a recording must spend less."""
        if self.budget is None or not self.pairs:
            return alpha
        if self.set_size:
            return sequential.steady_level(self.budget, self.set_size, alpha / shared_among)
        return sequential.look_level(
            min(len(self.pairs), self.budget), self.budget, alpha / shared_among
        )

    def sample(self, metric: str | Mapping[Run, Measurement]) -> Sample:
        """Of a metric, or of a value given for each run. Runs that have none are left out."""
        if isinstance(metric, str):
            metric = {run: found for run in self.runs if (found := run.measurement(metric))}
        if self.pairs is None:
            old, new = ([run for run in batch.kept if run in metric] for batch in self.both)
        else:
            whole = [(a, b) for a, b in self.pairs if a in metric and b in metric]
            old, new = [a for a, _ in whole], [b for _, b in whole]
        before, after = (np.array([metric[run].value for run in runs]) for runs in (old, new))
        rounding = step_share([*metric.values()])
        return Sample(before, after, self.paired, old, new, rounding, self._positions(old))

    def values(self, metric: str) -> tuple[Floats, Floats]:
        sample = self.sample(metric)
        return sample.old, sample.new

    def of_endpoint(self, name: str) -> Sides:
        """The runs' requests to one endpoint."""
        own = {"" if name == NO_VALUE else name}
        others = {run: piece for run in self.runs for _, piece in pieces_by(run, ENDPOINT, own)}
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
    """The comparisons between two batches. Runs without a partner are added to ``notes``."""
    groups = [(None, baseline, candidate)] if per is None else _groups(baseline, candidate, per)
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


def _groups(baseline: Batch, candidate: Batch, per: str) -> list[tuple[str | None, Batch, Batch]]:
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
            notes.append(Finding("no-partner", name=batch.name, runs=alone))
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


def sides_by_seed(sides: Sides) -> dict[str, Sides]:
    """The runs under each seed that both sides have."""
    old, new = (group_runs(batch.kept, [SEED]) for batch in sides.both)
    found = {}
    for key in sorted(old.keys() & new.keys() - {("",)}, key=lambda key: natural_key(key[0])):
        pairs = sides.pairs
        if pairs is not None:
            pairs = [p for p in pairs if p[0].labels.get(SEED) == p[1].labels.get(SEED) == key[0]]
        found[key[0]] = Sides(
            sides.baseline.with_runs(old[key]), sides.candidate.with_runs(new[key]), key[0], pairs
        )
    return found


def seed_cells(sides: Sides, metric: str) -> list[list[Floats]]:
    """For each seed with two runs a side: both sides' logarithms, or the pairs' log ratios."""
    cells = []
    for own in sides_by_seed(sides).values():
        old, new = own.values(metric)
        if min(len(old), len(new)) >= 2 and min(old.min(), new.min()) > 0:
            cells.append([np.log(old), np.log(new)] if own.pairs is None else [np.log(new / old)])
    return cells


def dependence_p(sides: Sides, metric: str) -> float | None:
    """Whether the ratio between the sides depends on the seed. None without two such seeds."""
    if len(cells := seed_cells(sides, metric)) < 2:
        return None
    from rbstats.stats.groups import anova

    return anova(cells, least_variance=rounding_share(metric, sides.both) ** 2 / 12)
