"""Names that tell batches apart."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from rbstats.loading.paths import name_of
from rbstats.model.batch import Batch


def with_distinct_names(batches: Sequence[Batch]) -> list[Batch]:
    """Where names collide, use as much of each path as it takes, or else a number."""
    names = [batch.name for batch in batches]
    for name in [name for name, count in Counter(names).items() if count > 1]:
        clashing = [index for index, batch in enumerate(batches) if batch.name == name]
        for depth in range(3):
            tried = [_with_folders(batches[index].path, depth) for index in clashing]
            if all(tried) and len(set(tried)) == len(tried) and not set(tried) & set(names):
                break
        else:
            tried = [f"{name} ({number})" for number in range(1, len(clashing) + 1)]
        for index, better in zip(clashing, tried, strict=True):
            names[index] = better
    return [batch.named(name) for batch, name in zip(batches, names, strict=True)]


def _with_folders(path: str, depth: int) -> str:
    folders = PurePath(path).parts[-1 - depth : -1]
    return "/".join([*folders, name_of(path)]) if path else ""
