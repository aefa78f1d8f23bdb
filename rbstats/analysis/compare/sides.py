"""Which runs are set against which."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rbstats.analysis.inputs import baseline_first
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.labels import NO_VALUE, group_runs, natural_key
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.model.units import Floats
from rbstats.phrases import counted, listing

PREVIOUS = "previous"


@dataclass(frozen=True)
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

    def values(self, metric: str) -> tuple[Floats, Floats]:
        """Each side's values of a metric; when paired, in step."""
        if self.pairs is None:
            return self.baseline.values(metric), self.candidate.values(metric)
        readings = ((old.reading(metric), new.reading(metric)) for old, new in self.pairs)
        both = np.array([(old.value, new.value) for old, new in readings if old and new])
        return both.reshape(-1, 2)[:, 0], both.reshape(-1, 2)[:, 1]


def matchups(batches: Sequence[Batch], baseline: str | None) -> list[tuple[Batch, Batch]]:
    """Each (baseline, candidate)."""
    if len(batches) < 2:
        raise UsageError(
            f"{batches[0].origin} is one batch, and a comparison needs two. "
            "Name another input, or split this one with --by LABEL."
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
    baseline: Batch, candidate: Batch, per: str | None, paired_by: Sequence[str], notes: list[Note]
) -> Iterator[Sides]:
    """The comparisons between two batches. What cannot be matched is added to ``notes``."""
    groups = (
        [(None, baseline, candidate)] if per is None else _groups(baseline, candidate, per, notes)
    )
    for group, old, new in groups:
        pairs = _pairs(old, new, paired_by, notes) if paired_by and old.kept and new.kept else None
        yield Sides(old, new, group, pairs)


def _groups(
    baseline: Batch, candidate: Batch, per: str, notes: list[Note]
) -> list[tuple[str | None, Batch, Batch]]:
    old, new = (
        {key[0] or NO_VALUE: runs for key, runs in group_runs(batch.members, [per]).items()}
        for batch in (baseline, candidate)
    )
    shared = sorted(old.keys() & new.keys(), key=natural_key)
    if not shared:
        raise UsageError(
            f"--per {per}: {baseline.name} has {listing(old)} and {candidate.name} has "
            f"{listing(new)}, so no group is on both sides. Choose a label that they share."
        )
    for batch, own, other in ((baseline, old, new), (candidate, new, old)):
        if alone := sorted(own.keys() - other.keys(), key=natural_key):
            finding = f"Unmatched, as only {batch.name} has them: {per} {listing(alone, 50)}."
            notes.append(Note("unmatched-groups", finding, "They are in no comparison or mean."))
    return [(key, baseline.with_runs(old[key]), candidate.with_runs(new[key])) for key in shared]


def _pairs(
    baseline: Batch, candidate: Batch, labels: Sequence[str], notes: list[Note]
) -> list[tuple[Run, Run]]:
    old, new = _keyed(baseline, labels), _keyed(candidate, labels)
    pairs = [(run, new[key]) for key, run in old.items() if key in new]
    if not pairs:
        raise UsageError(
            f"--paired-by {','.join(labels)}: no run of {candidate.name} shares its value with a "
            f"run of {baseline.name}. Choose a label that marks runs made together, such as block."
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
                f"--paired-by {','.join(labels)}: runs {keyed[key].id} and {run.id} of "
                f"{batch.name} both have {','.join(key)}. Pair by labels that pick out one run "
                "a side, as in --paired-by block,seed."
            )
    return keyed
