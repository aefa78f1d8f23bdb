"""``rbstats.seeds``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Unpack

from rbstats.analysis import quality
from rbstats.analysis.compare.seed_check import SEED, differing_seed_notes
from rbstats.analysis.compare.sides import matchups, sides_of
from rbstats.analysis.inputs import Input, Selection, arrange
from rbstats.analysis.metrics import find_metric, rounding_share
from rbstats.analysis.options import ALPHA, EFFECT, Standard
from rbstats.analysis.seeds import checks
from rbstats.analysis.seeds.result import SeedsResult
from rbstats.errors import UsageError
from rbstats.model.batch import kept_runs
from rbstats.model.labels import find_labels
from rbstats.model.notes import Note, merge_notes
from rbstats.phrases import counted
from rbstats.screening import require_runs


def seeds(
    *inputs: Input,
    metric: str | None = None,
    baseline: str | None = None,
    paired_by: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    effect: float = EFFECT,
    **selection: Unpack[Selection],
) -> SeedsResult:
    """Test whether the ``seed`` label moves one batch, or the ratio between several.

    Args:
        inputs: Batches, or anything that :func:`rbstats.load` takes. The first is the baseline.
        metric: The metric to test.
        baseline: Another batch's name.
        paired_by: The label or labels that match runs made together, such as ``"block"``.
        alpha: The chance of a false alarm.
        effect: ``consistent`` needs a spread of twice this share to have been detectable.
        selection: ``by``, ``where``, ``rename``, ``warmup`` and the options of ``load``.
    """
    standard = Standard(alpha=alpha, effect=effect)
    arranged = arrange(inputs, selection, metric=metric)
    batches, notes = arranged.batches, list(arranged.notes)
    require_runs(batches)
    runs = kept_runs(batches)
    tested = find_metric(metric, runs)
    for batch in batches:
        if (batch.values(tested.name) <= 0).any():
            raise UsageError(
                f"{batch.origin}: a run's {tested.name} is zero or less, so it has no "
                "ratio to compare between seeds. Choose another --metric."
            )
    effects = [checks.seed_effect(batch, tested) for batch in batches]
    rounding, ratios = rounding_share(tested.name, batches), []
    if len(batches) == 1:
        conclusion = checks.conclude_alone(effects[0], standard, rounding)
    else:
        pairing = find_labels(runs, paired_by)
        for old, new in matchups(batches, baseline):
            for sides in sides_of(old, new, None, pairing, notes):
                ratios.append(checks.seed_ratios(sides, tested, alpha))
                notes += differing_seed_notes(sides)
        conclusion = checks.conclude_ratios(ratios, tested, standard, rounding)
    for each in effects:
        notes += _batch_notes(each)
    notes += quality.loading_notes(batches)
    return SeedsResult(batches, merge_notes(notes), tested, standard, conclusion, effects, ratios)


def _batch_notes(effect: checks.SeedEffect) -> Iterator[Note]:
    batch = effect.batch
    yield from quality.mixed_notes(batch)
    if effect.p is None:
        has = counted(len(effect.values), "seed") if effect.values else f"no {SEED} label"
        repeated = ", but not two with two runs each" if len(effect.values) > 1 else ""
        remedy = "Record at least two runs under each of two or more seeds."
        yield Note("too-few-seeds", f"{batch.name} has {has}{repeated}.", remedy)
    elif len(batch.kept) > 5 and (times := quality.run_times([batch])) is not None:
        order = [batch.kept[index].labels.get(SEED) for index in times[0].argsort()]
        if sum(a != b for a, b in pairwise(order)) < len(set(order)):
            yield Note(
                "not-interleaved",
                f"{batch.name} ran one seed after another, so a change in the machine would look "
                "like an effect of the seed.",
                "Let the seeds take turns, as `rbstats record` does.",
            )
