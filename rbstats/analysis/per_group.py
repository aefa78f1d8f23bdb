"""Batches split by ``per``, for the analyses that look at each batch on its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rbstats.model.batch import Batch


class Part(NamedTuple):
    """The runs of the batch named ``variant`` in one ``group``, which is None without a split."""

    batch: Batch
    variant: str
    group: str | None


def parts_of(batches: Sequence[Batch], per: str | None) -> list[Part]:
    if per is None:
        return [Part(batch, batch.name, None) for batch in batches]
    return [
        Part(runs.named(f"{batch.name}: {runs.name}"), batch.name, runs.name)
        for batch in batches
        for runs in batch.split(per)
    ]
