"""What a result has to say, before it is given a format, and its main table as CSV.

All strings are plain text. The blocks that several kinds of result share are made here too.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module

from rbstats.analysis.metrics import Profile
from rbstats.analysis.result import Result, as_json
from rbstats.model import numbers
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import Worded, in_words
from rbstats.model.metrics import percentile_name
from rbstats.model.units import SECONDS
from rbstats.phrases import counted, option, printable

_NOTES_SHOWN = 3


@dataclass(frozen=True)
class Table:
    """Rows of text. Columns listed in ``words`` align left; the rest hold numbers.

    Where the table is too wide, the ``pinned`` columns stay beside the first.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    footer: str = ""
    words: Sequence[int] = (0,)
    pinned: Sequence[int] = ()


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    """Lines to be copied exactly, such as a command."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Image:
    """A figure: Markdown links to ``file``, and a report's page holds the drawings themselves."""

    file: str
    alt: str
    png: bytes
    svg: bytes
    narrow_svg: bytes  # For a phone.


@dataclass(frozen=True)
class Details:
    """What a reader may skip. A pull request's comment folds it away under its summary."""

    summary: str
    blocks: Sequence[Block]


Block = Table | Heading | Code | Image | Details | str


@dataclass(frozen=True)
class Document:
    headline: str
    blocks: Sequence[Block]
    notes: Sequence[Worded]  # The most important first.

    def sorted_notes(self) -> tuple[list[Worded], list[Worded], list[Worded]]:
        """The doubts, which block a gate; the few others that are always shown; and the rest."""
        doubts = [note for note in self.notes if note.effect != "informs"]
        others = [note for note in self.notes if note.effect == "informs"]
        return doubts, others[:_NOTES_SHOWN], others[_NOTES_SHOWN:]


def document_of(result: Result) -> Document:
    blocks = [*blocks_of(result), *rejected_table(result.inputs)]
    return Document(result.headline, blocks, in_words(result.findings))


def blocks_of(result: Result) -> list[Block]:
    """The sentences and tables below the headline."""
    return list(import_module(f"rbstats.show.words.{result.words}").blocks(result))


def rejected_table(batches: Sequence[Batch], title: str = "Rejected runs") -> list[Block]:
    rows = [(b.name, run.id, why.code, why.clause) for b in batches for run, why in b.rejections]
    header = ("batch", "run", "reason", "detail")
    return [Table(header, rows, title, words=range(4))] if rows else []


def run_counts(batches: Sequence[Batch], whole: Sequence[Batch] = (), *, named: bool = True) -> str:
    """``12 runs each, none rejected``, and how bare numbers were read.

    Where the batches are groups, which may overlap, rejections are counted in ``whole``. Two
    unequal counts are ``named``, unless the names have just been given in the same order.
    """
    kept = [len(batch.kept) for batch in batches]
    if len(set(kept)) == 1:
        runs = counted(kept[0], "run") + (" each" if len(kept) > 1 else "")
    elif len(kept) > 2:
        runs = f"{min(kept):,} to {max(kept):,} runs each"
    elif named:
        runs = (
            f"{counted(kept[0], 'run')} of {batches[0].name} and {kept[1]:,} of {batches[1].name}"
        )
    else:
        runs = f"{kept[0]:,} and {kept[1]:,} runs"
    text = f"{runs}, {sum(batch.rejected_count for batch in whole or batches) or 'none'} rejected"
    guesses = {
        f.case for run in all_runs(batches) for f in run.findings if f.code == "rows-assumed"
    }
    if "runs" in guesses:
        text += f"; each number read as a run: see {option('rows')}"
    elif "requests" in guesses:
        text += f"; each file read as one run's requests: see {option('rows')}"
    return text


def request_title(batches: Sequence[Batch], profiles: Sequence[Profile]) -> str:
    if any(p.size is None and any(v is not None for v in p.values) for p in profiles):
        return "Percentiles (of a summary: the median of those printed for its runs)"
    if all(batch.single_timings for batch in batches):
        return "Percentiles of the runs' times"
    return "Percentiles of all requests, pooled"


def profile_table(
    title: str, profiles: Sequence[Profile], *, against: Sequence[tuple[int, int]] = ()
) -> list[Block]:
    """One row a batch, and one of changes for each (baseline, candidate) in ``against``."""
    shown = [
        i for i in range(len(profiles[0].levels)) if any(p.values[i] is not None for p in profiles)
    ]
    if not shown:
        return []
    levels = profiles[0].levels
    baselines = {candidate: profiles[baseline] for baseline, candidate in against}
    rows = []
    for index, profile in enumerate(profiles):
        if any(value is not None for value in profile.values):
            cells = (
                numbers.quantity(profile.values[i], SECONDS, like=profiles[0].values[i])
                + ("*" if profile.is_thin_at(levels[i]) else "")
                for i in shown
            )
            rows.append([profile.name, *cells])
            if base := baselines.get(index):
                rows.append(
                    ["change", *(_change(base.values[i], profile.values[i]) for i in shown)]
                )
    thin = any(profile.is_thin_at(levels[i]) for profile in profiles for i in shown)
    footer = "* Too few timings to support this percentile." if thin else ""
    return [Table(["", *(percentile_name(levels[i]) for i in shown)], rows, title, footer)]


def _change(old: float | None, new: float | None) -> str:
    return numbers.change(new / old if old and new is not None else None)


def csv_of(result: Result) -> str:
    """The main table. Its first row also carries the rejected runs and the notes."""
    rejected = "; ".join(
        f"{batch.name} run {run.id}: {why.code}: {why.clause}"
        for batch in result.inputs
        for run, why in batch.rejections
    )
    notes = " ".join(f"{note.message} [{note.code}]" for note in result.notes)
    first, *rest = as_json(result.records()) or [{}]
    columns = {name: first.get(name) for record in (first, *rest) for name in record}
    return to_csv([{**columns, "rejected_runs": rejected, "notes": notes}, *rest])


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    """In full precision, and inert in a spreadsheet."""
    columns = list(dict.fromkeys(key for record in records for key in record))
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(record.get(key)) for key in columns] for record in records)
    return buffer.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run such text as a formula; the apostrophe marks it as text.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
