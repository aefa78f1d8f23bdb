"""Documents as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence

from rbstats.model.findings import Worded
from rbstats.phrases import counted, printable
from rbstats.show.document import Block, Code, Details, Document, Heading, Image, Table

PAGE_WIDTHS = (20, 24, 30, 38, 46, 52)  # In rem; the last is the widest that a report gets.
_WRAPPED = 16  # Characters: a column of words can be wrapped to this.
_SET_APART = "border-left:4px solid #d4820a;padding-left:.8rem;margin:1rem 0"


def to_html(
    document: Document, *, level: int = 4, figure: Callable[[Image], str] = lambda _: ""
) -> str:
    """A fragment, as Jupyter displays it. The classes keep MathJax off names with dollars."""
    parts = [_block(Heading(document.headline), level)]
    doubts, shown, rest = document.sorted_notes()
    if doubts:
        parts.append(f'<div style="{_SET_APART}"><strong>Doubts</strong>{_notes(doubts)}</div>')
    parts += [figure(x) if isinstance(x, Image) else _block(x, level + 1) for x in document.blocks]
    if shown:
        parts += [_block(Heading("Notes"), level + 1), _notes(shown)]
    if rest:
        parts.append(_folded(counted(len(rest), "more note"), _notes(rest)))
    return "\n".join(['<div class="rbstats tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def escape(text: str) -> str:
    return html.escape(printable(text))


def _notes(notes: Sequence[Worded]) -> str:
    items = (f"<li>{escape(note.message)} <code>{escape(note.code)}</code></li>" for note in notes)
    return "\n".join(["<ul>", *items, "</ul>"])


def _folded(summary: str, inner: str) -> str:
    return f"<details><summary>{escape(summary)}</summary>\n{inner}\n</details>"


def _block(block: Block, level: int) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, Heading):
        return f"<h{level}>{escape(block.text)}</h{level}>"
    if isinstance(block, Code):
        return "<pre>{}</pre>".format("\n".join(map(escape, block.lines)))
    if isinstance(block, Table):
        return _table(block)
    if isinstance(block, Details):
        return _folded(block.summary, "\n".join(_block(each, level) for each in block.blocks))
    return ""


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        inner = (
            f'<{tag} style="{_style(cell, column in table.words)}" '
            f'data-label="{escape(label)}">{escape(cell)}</{tag}>'
            for column, (label, cell) in enumerate(zip(table.header, cells, strict=False))
        )
        return f"<tr>{''.join(inner)}</tr>"

    lines = [
        f"<p>{escape(table.title)}</p>" if table.title else "",
        f'<div style="overflow-x:auto" class="{_room_needed(table)}"><table style="margin-left:0">',
        f"<thead>{row(table.header, 'th')}</thead><tbody>",
        *(row(cells, "td") for cells in table.rows),
        "</tbody></table></div>",
        f"<p><small>{escape(table.footer)}</small></p>" if table.footer else "",
    ]
    return "\n".join(line for line in lines if line)


def _style(cell: str, is_words: bool) -> str:
    """A number or a short name is never broken."""
    unbroken = ";white-space:nowrap" * (not is_words or len(cell) <= _WRAPPED)
    return f"text-align:{'left' if is_words else 'right'}{unbroken}"


def _room_needed(table: Table) -> str:
    """The class that says below what width of page the table's rows become cards."""
    rems = 2.0  # The page's own margins.
    for column, (label, *cells) in enumerate(zip(table.header, *table.rows, strict=False)):
        longest = max(map(len, [label, *cells]))
        rems += 1.0 + 0.54 * (min(longest, _WRAPPED) if column in table.words else longest)
    return next((f"needs-{width}" for width in PAGE_WIDTHS if rems <= width), "needs-more")
