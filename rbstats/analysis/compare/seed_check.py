"""Whether the ratio between two sides depends on the random seed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.metrics import rounding_share
from rbstats.model.findings import Finding, Note
from rbstats.model.labels import group_runs, natural_key
from rbstats.model.units import Floats
from rbstats.phrases import listing, option
from rbstats.stats.groups import anova

SEED = "seed"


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
    """None with fewer than two such seeds."""
    if len(cells := seed_cells(sides, metric)) < 2:
        return None
    return anova(cells, least_variance=rounding_share(metric, sides.both) ** 2 / 12)


def differing_seed_notes(sides: Sides) -> Iterator[Finding]:
    old, new = ({run.labels.get(SEED, "") for run in b.members} - {""} for b in sides.both)
    fresh_each_run = len(old) + len(new) == sum(len(batch.members) for batch in sides.both) > 6
    if old and new and old != new and not fresh_each_run:
        has = [
            f"{batch.name} has {listing(sorted(seeds, key=natural_key))}"
            for batch, seeds in zip(sides.both, (old, new), strict=True)
        ]
        yield Note(
            "seeds-differ",
            f"The sides' seeds differ, so their requests do too: {'; '.join(has)}.",
            "Use the same seeds on both, or keep the shared ones with "
            f"{option('where', {SEED: 'VALUE'})}.",
        )
