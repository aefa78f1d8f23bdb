"""Any inputs to one batch file."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rbstats.model.batch import Batch, joined
from rbstats.model.run import Run
from rbstats.read.formats import batch_json
from rbstats.read.paths import name_of, stem_of, with_distinct_ids, with_distinct_names
from rbstats.read.screening import without_copies
from rbstats.read.storage.outputs import Outputs

_STDOUT = "-"


def as_one_batch(batches: Sequence[Batch], output: str, *, named: bool) -> Batch:
    """Several inputs stay apart as variants, except that a folder's one-run files are one."""
    if not named and len(batches) > 1 and all(len(batch.members) == 1 for batch in batches):
        batches = _by_folder(batches)
    if len(batches) == 1:
        return batches[0]
    name = "runs" if output == _STDOUT else stem_of(output)
    return joined(name, [_as_variant(batch) for batch in with_distinct_names(batches)])


def _as_variant(batch: Batch) -> Batch:
    """The input's name is its runs' variant, in front of their own where those differ."""
    differ = len({run.labels.get("variant") for run in batch.members}) > 1

    def name(run: Run) -> str:
        own = run.labels.get("variant")
        return f"{batch.name}: {own}" if own and differ else batch.name

    return batch.with_variant(name)


def _by_folder(batches: Sequence[Batch]) -> list[Batch]:
    folders: dict[str, list[Batch]] = {}
    for batch in batches:
        folders.setdefault(os.path.dirname(batch.path) or ".", []).append(batch)
    found = []
    for folder, group in folders.items():
        runs, notes = without_copies([batch.members[0] for batch in group])
        found.append(Batch(name_of(folder), tuple(with_distinct_ids(runs)), tuple(notes), folder))
    return found


def write_batch(batch: Batch, output: str, inputs: Sequence[str], *, force: bool) -> None:
    data = batch_json.encode(batch.name, batch.members)
    if output == _STDOUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        content = gzip.compress(data, mtime=0) if output.endswith(".gz") else data
        Outputs(force=force, inputs=inputs).write({Path(output): content})
