"""Any inputs to one batch file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rbstats.formats import batch_json
from rbstats.loading.identity import with_distinct_ids, without_copies
from rbstats.loading.naming import with_distinct_names
from rbstats.loading.paths import name_of, stem_of
from rbstats.model.batch import Batch
from rbstats.storage.files import pack, refuse_to_overwrite, write_file


def as_one_batch(batches: Sequence[Batch], output: str, *, named: bool) -> Batch:
    """Several inputs stay apart as variants, except that a folder's one-run files are one."""
    if not named and len(batches) > 1 and all(len(batch.members) == 1 for batch in batches):
        batches = _by_folder(batches)
    if len(batches) == 1:
        return batches[0]
    runs = []
    for batch in with_distinct_names(batches):
        variants = {run.labels.get("variant") for run in batch.members}
        for run in batch.members:
            own = run.labels.get("variant")
            name = f"{batch.name}: {own}" if own and len(variants) > 1 else batch.name
            runs.append(replace(run, labels={**run.labels, "variant": name}))
    return Batch(stem_of(output), tuple(runs), tuple(n for batch in batches for n in batch.notes))


def _by_folder(batches: Sequence[Batch]) -> list[Batch]:
    folders: dict[str, list[Batch]] = {}
    for batch in batches:
        folders.setdefault(os.path.dirname(batch.path) or ".", []).append(batch)
    joined = []
    for folder, group in folders.items():
        runs, notes = without_copies([batch.members[0] for batch in group])
        joined.append(Batch(name_of(folder), tuple(with_distinct_ids(runs)), tuple(notes), folder))
    return joined


def write_batch(batch: Batch, path: Path, inputs: Sequence[str]) -> None:
    refuse_to_overwrite(path, inputs)
    data = batch_json.encode(batch.name, batch.members)
    write_file(path, pack(data) if path.suffix == ".gz" else data)
