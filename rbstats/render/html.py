"""Documents as HTML."""

from __future__ import annotations

import base64
import html
from collections.abc import Sequence

from rbstats.render.document import Block, Code, Document, Heading, Table, printable


def to_html(document: Document, *, level: int = 4) -> str:
    """A fragment, as Jupyter displays it. The classes keep MathJax off names with dollars."""
    parts = [_block(Heading(document.headline), level)]
    parts += [_block(block, level + 1) for block in document.blocks]
    if document.notes:
        items = (
            f"<li>{escape(note.message)} <code>{escape(note.code)}</code></li>"
            for note in document.notes
        )
        parts += [_block(Heading("Notes"), level + 1), "<ul>", *items, "</ul>"]
    return "\n".join(['<div class="rbstats tex2jax_ignore mathjax_ignore">', *parts, "</div>"])


def escape(text: str) -> str:
    return html.escape(printable(text))


def _block(block: Block, level: int) -> str:
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    if isinstance(block, Heading):
        return f"<h{level}>{escape(block.text)}</h{level}>"
    if isinstance(block, Code):
        return "<pre>{}</pre>".format("\n".join(map(escape, block.lines)))
    if isinstance(block, Table):
        return _table(block)
    data = base64.b64encode(block.svg).decode("ascii")
    return f'<img alt="{escape(block.alt)}" src="data:image/svg+xml;base64,{data}">'


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        styles = (
            "text-align:left" if column in table.words else "text-align:right;white-space:nowrap"
            for column in range(len(cells))
        )
        pairs = zip(styles, cells, strict=True)
        inner = "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for style, cell in pairs)
        return f"<tr>{inner}</tr>"

    lines = [
        f"<p>{escape(table.title)}</p>" if table.title else "",
        '<div style="overflow-x:auto"><table style="margin-left:0">',
        f"<thead>{row(table.header, 'th')}</thead><tbody>",
        *(row(cells, "td") for cells in table.rows),
        "</tbody></table></div>",
        f"<p><small>{escape(table.footer)}</small></p>" if table.footer else "",
    ]
    return "\n".join(line for line in lines if line)
