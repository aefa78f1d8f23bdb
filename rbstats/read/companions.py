"""Files that describe one run between them, as ab's text, ``-g`` and ``-e`` files do."""

from __future__ import annotations

import os
from collections.abc import Sequence

from rbstats.model.findings import Finding, Note
from rbstats.model.run import Run
from rbstats.phrases import counted, listing
from rbstats.read.formats.tools import ab, benchmark_ips, k6
from rbstats.read.paths import stem_of


def with_companions_joined(runs: Sequence[Run]) -> tuple[list[Run], list[Finding]]:
    """Apart, companions would count one run two or three times."""
    if len({run.origin.format for run in runs}) < 2:
        return list(runs), []
    fullest, skipped = _without_repeats(runs)
    whole, joined = _with_abs_files_joined(fullest)
    return whole, skipped + joined


def _without_repeats(runs: Sequence[Run]) -> tuple[list[Run], list[Finding]]:
    """k6 and benchmark-ips can write one run in several ways, of which the fullest is kept."""
    if not (again := {*k6.written_again(runs), *benchmark_ips.printed_again(runs)}):
        return list(runs), []
    files = listing(sorted({os.path.basename(run.origin.source) for run in again}))
    finding = f"Counted {counted(len(again), 'run')} once that other files hold too (in {files})."
    return [run for run in runs if run not in again], [Note("files-joined", finding)]


def _with_abs_files_joined(runs: Sequence[Run]) -> tuple[list[Run], list[Finding]]:
    """They share a folder and a name."""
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
