"""Any result in each format, and the wording that all of them share."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

from rbstats.analysis.result import Result, as_json
from rbstats.model.batch import Batch, all_runs
from rbstats.model.findings import in_words
from rbstats.phrases import counted, option
from rbstats.show.csv import to_csv
from rbstats.show.document import Block, Document, Table
from rbstats.show.html import to_html
from rbstats.show.markdown import to_markdown
from rbstats.show.text import to_text


def document_of(result: Result) -> Document:
    blocks = [*blocks_of(result), *rejected_table(result.inputs)]
    return Document(result.headline, blocks, in_words(result.findings))


def blocks_of(result: Result) -> list[Block]:
    """The sentences and tables below the headline."""
    return list(import_module(f"rbstats.show.words.{result.words}").blocks(result))


def text_of(result: Result) -> str:
    return to_text(document_of(result))


def markdown_of(result: Result) -> str:
    return to_markdown(document_of(result))


def html_of(result: Result) -> str:
    return to_html(document_of(result))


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


def rejected_table(batches: Sequence[Batch], title: str = "Rejected runs") -> list[Block]:
    rows = [(b.name, run.id, why.code, why.clause) for b in batches for run, why in b.rejections]
    header = ("batch", "run", "reason", "detail")
    return [Table(header, rows, title, words=range(4))] if rows else []


def run_counts(batches: Sequence[Batch], whole: Sequence[Batch] = ()) -> str:
    """``12 runs each, none rejected``, and how bare numbers were read.

    Where the batches are groups, which may overlap, rejections are counted in ``whole``.
    """
    kept = [len(batch.kept) for batch in batches]
    if len(set(kept)) == 1:
        runs = counted(kept[0], "run") + (" each" if len(kept) > 1 else "")
    else:
        runs = f"{min(kept):,} to {max(kept):,} runs each"
        runs = f"{kept[0]:,} and {kept[1]:,} runs" if len(kept) == 2 else runs
    text = f"{runs}, {sum(batch.rejected_count for batch in whole or batches) or 'none'} rejected"
    guesses = {
        f.case for run in all_runs(batches) for f in run.findings if f.code == "rows-assumed"
    }
    if "runs" in guesses:
        text += f"; each number read as a run: see {option('rows')}"
    elif "requests" in guesses:
        text += f"; each file read as one run's requests: see {option('rows')}"
    return text
