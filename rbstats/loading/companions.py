"""Files that describe one run between them, as ab's text, ``-g`` and ``-e`` files do."""

from __future__ import annotations

import os
from collections.abc import Sequence

from rbstats.formats.tools import ab
from rbstats.loading.paths import stem_of
from rbstats.model.notes import Note
from rbstats.model.run import Run
from rbstats.phrases import counted


def with_companions_joined(runs: Sequence[Run]) -> tuple[list[Run], list[Note]]:
    """Companions share a folder and a name. Apart, they would count one run three times."""
    if len({run.origin.format for run in runs}) < 2:
        return list(runs), []
    groups: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        groups.setdefault(
            (os.path.dirname(run.origin.source), stem_of(run.origin.source)), []
        ).append(run)
    joined = {key: whole for key, group in groups.items() if (whole := ab.as_one_run(group))}
    if not joined:
        return list(runs), []
    finding = f"Joined the ab files that share a name, making {counted(len(joined), 'run')}."
    every = [
        run for key, group in groups.items() for run in ([joined[key]] if key in joined else group)
    ]
    return every, [Note("files-joined", finding)]
