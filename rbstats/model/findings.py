"""Notes: what a reader should know before trusting a result."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

_MOST_PER_CODE = 3


@dataclass(frozen=True)
class Note:
    """A stable code, a sentence and, where there is one, the remedy."""

    code: str
    finding: str
    remedy: str = ""

    @property
    def message(self) -> str:
        return f"{self.finding} {self.remedy}".strip()


def merge_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """Drop repeats, and join notes that share a code and a remedy, keeping their order."""
    findings: dict[tuple[str, str], dict[str, None]] = {}
    for note in notes:
        findings.setdefault((note.code, note.remedy), {})[note.finding] = None
    merged = []
    for (code, remedy), distinct in findings.items():
        sentences = list(distinct)
        if len(sentences) > _MOST_PER_CODE + 1:
            more = len(sentences) - _MOST_PER_CODE
            sentences = [*sentences[:_MOST_PER_CODE], f"({more:,} more like this.)"]
        merged.append(Note(code, " ".join(sentences), remedy))
    return tuple(merged)
