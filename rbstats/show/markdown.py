"""Documents as GitHub-flavoured Markdown."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable

from rbstats.model.findings import Worded
from rbstats.phrases import counted, printable
from rbstats.show.document import Block, Code, Details, Document, Heading, Table

# An underscore inside a word is inert, and left alone so that the source stays readable.
_ACTIVE = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])|(?<!\w)[@#](?=\w)|#$")
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)]\s)|(?=[#+=-]))")


def to_markdown(document: Document, *, level: int = 3) -> str:
    """``level`` is that of the headline; 3 suits a paste into a post."""
    parts = [f"{'#' * level} {escape(document.headline)}"]
    doubts, shown, rest = document.sorted_notes()
    if doubts:
        parts.append(f"> **Doubts**\n>\n{_notes(doubts, '> -')}")
    parts += [_block(block, level + 1) for block in document.blocks]
    if shown:
        parts += [_block(Heading("Notes"), level + 1), _notes(shown)]
    if rest:
        parts.append(_folded(counted(len(rest), "more note"), [_notes(rest)]))
    return "\n\n".join(parts) + "\n"


def _notes(notes: Iterable[Worded], bullet: str = "-") -> str:
    return "\n".join(f"{bullet} {_line(note.message)} (`{note.code}`)" for note in notes)


def _folded(summary: str, parts: Iterable[str]) -> str:
    opening = f"<details><summary>{html.escape(printable(summary))}</summary>"
    return "\n\n".join([opening, *parts, "</details>"])


def escape(text: str) -> str:
    """Make users' text show literally."""
    return _ACTIVE.sub(lambda found: "\\" + found[0], printable(text))


def _line(text: str) -> str:
    return _OPENS_A_BLOCK.sub(lambda found: found[0] + "\\", escape(text.strip()), count=1)


def _block(block: Block, level: int) -> str:
    if isinstance(block, str):
        return _line(block)
    if isinstance(block, Heading):
        return f"{'#' * level} {escape(block.text)}"
    if isinstance(block, Details):
        return _folded(block.summary, (_block(each, level) for each in block.blocks))
    if isinstance(block, Code):
        body = "\n".join(map(printable, block.lines))
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
        return f"{fence}\n{body}\n{fence}"
    if isinstance(block, Table):
        rule = (":--" if c in block.words else "--:" for c in range(len(block.header)))
        lines = [_row(map(escape, block.header)), _row(rule)]
        lines += [_row(map(escape, row)) for row in block.rows]
        parts = (_line(block.title), "\n".join(lines), _line(block.footer))
        return "\n\n".join(part for part in parts if part)
    return f"![{escape(block.alt)}]({block.file})"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
