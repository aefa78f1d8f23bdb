"""What every result shares: it lists what it has to say, and so gets every output format."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rbstats.model.batch import Batch, all_runs
from rbstats.model.notes import Note
from rbstats.phrases import counted
from rbstats.render.csv import to_csv
from rbstats.render.document import Block, Document, Table
from rbstats.render.html import to_html
from rbstats.render.markdown import to_markdown
from rbstats.render.text import to_text

if TYPE_CHECKING:
    import pandas as pd

_SCHEMA = 1
Record = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """The answer of an analysis. It prints as text, and displays as tables in Jupyter.

    Public members: ``headline``, ``to_dict``, ``to_frame`` and ``to_markdown``.
    """

    batches: Sequence[Batch]
    notes: Sequence[Note]

    @property
    @abstractmethod
    def headline(self) -> str:
        """The answer in one line."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """The sentences and tables below the headline."""

    @abstractmethod
    def fields(self) -> Record:
        """The JSON object, less what all results share."""

    @abstractmethod
    def records(self) -> list[Record]:
        """The main table, one flat record a row."""

    def to_dict(self) -> Record:
        """Everything, as strict JSON: None for what is undefined, labels as strings."""
        notes = [{"code": note.code, "message": note.message} for note in self.notes]
        whole: Record = _strict({"schema": _SCHEMA, **self.fields(), "notes": notes})
        return whole

    def to_frame(self) -> pd.DataFrame:
        """The main table. Times are seconds."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def to_markdown(self) -> str:
        """The whole answer, ready to paste."""
        return to_markdown(self.document())

    def document(self) -> Document:
        return Document(self.headline, [*self.blocks(), *rejected_table(self.batches)], self.notes)

    def as_csv(self) -> str:
        """The main table. Its first row also carries the rejected runs and the notes."""
        rejected = "; ".join(
            f"{batch.name} run {run.id}: {why.reason}: {why.detail}"
            for batch in self.batches
            for run, why in batch.rejections
        )
        notes = " ".join(f"{note.message} [{note.code}]" for note in self.notes)
        first, *rest = _strict(self.records()) or [{}]
        columns = {key: first.get(key) for record in (first, *rest) for key in record}
        return to_csv([{**columns, "rejected_runs": rejected, "notes": notes}, *rest])

    def __dir__(self) -> list[str]:
        """Completion offers only the public members."""
        return ["headline", "to_dict", "to_frame", "to_markdown"]

    def __repr__(self) -> str:
        return to_text(self.document()).rstrip("\n")

    def _repr_html_(self) -> str:
        return to_html(self.document())


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def batch_fields(batch: Batch) -> Record:
    rejected = [
        {"id": run.id, "reason": why.reason, "detail": why.detail} for run, why in batch.rejections
    ]
    return {
        "name": batch.name,
        "kept": len(batch.kept),
        "rejected": len(rejected),
        "rejected_runs": rejected,
    }


def rejected_table(batches: Sequence[Batch], title: str = "Rejected runs") -> list[Block]:
    rows = [(b.name, run.id, why.reason, why.detail) for b in batches for run, why in b.rejections]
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
    guesses = {run.rows_guessed for run in all_runs(batches)}
    if "runs" in guesses:
        text += "; each number read as a run: see --rows"
    elif "requests" in guesses:
        text += "; each file read as one run's requests: see --rows"
    return text
