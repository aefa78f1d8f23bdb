"""The end of a report: its method, and how to make it again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from rbstats import __version__
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.result import Result
from rbstats.phrases import counted
from rbstats.render.document import Block, Code, Table
from rbstats.render.numbers import percent


def method(result: Result) -> str:
    text = (
        "A run is one lifetime of a fresh process. Its requests are not independent, so each "
        "run counts as one number, and pooled percentiles only describe. Runs with failed "
        "requests are rejected; slow runs never are."
    )
    if not isinstance(result, CompareResult):
        return text
    standard = result.standard
    paired = result.comparisons[0].sides.paired
    test = "Wilcoxon signed-rank test of paired" if paired else "Mann-Whitney test of the"
    return (
        f"{text} The verdict comes from a two-sided {test} runs at a level of "
        f"{standard.alpha:g}, with Holm's adjustment when there are several. The change is the "
        f"Hodges-Lehmann ratio. Equivalent means that its interval lies within "
        f"{percent(standard.margin)}; inconclusive, that the runs cannot tell."
    )


def reproduction(result: Result, command: str | None) -> Iterator[Block]:
    if command:
        yield from (f"With rbstats {__version__}:", Code([command]))
    else:
        yield f"Made in Python by rbstats.report, version {__version__}."
    rows = []
    for batch in result._batches:
        sums = batch.file_sums
        listed = "".join(f"{each}\n" for each in sums).encode()
        digest = sums[0] if len(sums) == 1 else hashlib.sha256(listed).hexdigest()
        rows.append([batch.name, counted(len(sums), "file"), digest[:16]])
    footer = "The first 16 digits. Of several files: the SHA-256 of their sorted sums, one a line."
    yield Table(["input", "", "SHA-256"], rows, footer=footer, words=(0, 1, 2))
