"""One onset for all batches: ``warmup="auto"``, and the ``warmup_cost`` metric."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rbstats.analysis.warmup.timeline import Timelines
from rbstats.errors import UsageError
from rbstats.model.batch import Batch, implied_per
from rbstats.model.findings import Finding, Note
from rbstats.model.run import Reading, Run
from rbstats.phrases import counted, option
from rbstats.read.load import trim_run

COST = "warmup_cost"


@dataclass(frozen=True)
class _Group:
    """The runs that share a cut: all of them, or those of one ``per`` group."""

    name: str
    sides: dict[str, Timelines]

    @property
    def onsets(self) -> dict[str, int | None]:
        return {name: timelines.onset for name, timelines in self.sides.items()}

    def why_no_onset(self, side: str) -> str:
        why = "reaches no steady state" if self.sides[side].fit else "has too few requests"
        return f"{side}{self.name} {why}"


def _groups(batches: Sequence[Batch], per: str | None) -> Iterator[_Group]:
    per = implied_per(batches) if per is None else per
    found: dict[str, dict[str, list[Run]]] = {}
    for batch in batches:
        for run in batch.kept:
            sides = found.setdefault(run.labels.get(per or "", ""), {})
            sides.setdefault(batch.name, []).append(run)
    for value, sides in found.items():
        yield _Group(f" ({value})" if value else "", {k: Timelines(v) for k, v in sides.items()})


def _replaced(batches: Sequence[Batch], runs: dict[Run, Run]) -> list[Batch]:
    return [batch.with_runs([runs.get(run, run) for run in batch.members]) for batch in batches]


def trimmed_to_onset(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Discard, on every side alike, as many requests as the slowest to settle needs."""
    trimmed: dict[Run, Run] = {}
    notes, auto = [], option("warmup", "auto")
    for group in _groups(batches, per):
        count = 0
        for side, onset in group.onsets.items():
            if onset is None:
                finding = f"{auto} found no onset: {group.why_no_onset(side)}."
                notes.append(Note("no-steady-state", finding, "Record longer runs."))
            else:
                count = max(count, group.sides[side].to_discard(onset))
        finding = f"{auto} discarded {counted(count, 'request')} of every run{group.name}."
        notes.append(Note("warmup-auto", finding))
        for timelines in group.sides.values() if count else ():
            trimmed |= {each.run: trim_run(each.run, count) for each in timelines.every}
    return _replaced(batches, trimmed), notes


def with_warmup_cost(
    batches: Sequence[Batch], per: str | None
) -> tuple[list[Batch], list[Finding]]:
    """Give each run the time that it lost before the latest onset of any side."""
    costed: dict[Run, Run] = {}
    notes = []
    for group in _groups(batches, per):
        for side, onset in group.onsets.items():
            if onset is None:
                raise UsageError(
                    f"{COST} needs a steady state, but {group.why_no_onset(side)}. "
                    "Record longer runs."
                )
        count = max(onset or 0 for onset in group.onsets.values())
        finding = (
            f"{COST}{group.name} is the time that a run's first {counted(count, 'request')} took "
            "beyond its own steady pace."
        )
        notes.append(Note("warmup-cost", finding))
        for each in (each for timelines in group.sides.values() for each in timelines.every):
            if (lost := each.time_lost(count)) is not None:
                recorded = {**each.run.measured.recorded, COST: Reading(lost)}
                costed[each.run] = each.run.with_measured(recorded=recorded)
    return _replaced(batches, costed), notes
