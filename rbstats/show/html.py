"""Documents as HTML."""

from __future__ import annotations

import base64
import html
import posixpath
from collections.abc import Sequence

from rbstats.model.findings import Worded
from rbstats.phrases import counted, printable
from rbstats.show import markdown
from rbstats.show.document import Block, Code, Details, Document, Heading, Image, Table

PAGE_WIDTHS = (20, 24, 30, 38, 46, 52)  # In rem; the last is the widest that a report gets.
_WRAPPED = 16  # Characters: a column of words can be wrapped to this.
_SET_APART = "border-left:4px solid #d4820a;padding-left:.8rem;margin:1rem 0"


def to_html(document: Document, *, level: int = 4) -> str:
    """A fragment, as Jupyter displays it. The classes keep MathJax off names with dollars."""
    parts = [_block(Heading(document.headline), level)]
    doubts, shown, rest = document.sorted_notes()
    if doubts:
        parts.append(f'<div style="{_SET_APART}"><strong>Doubts</strong>{_notes(doubts)}</div>')
    parts += [_block(block, level + 1) for block in document.blocks]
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
    return _figure(block)


def _figure(image: Image) -> str:
    """The page holds the figure itself; the links are to its files beside the page."""
    data = base64.b64encode(image.svg).decode("ascii")
    svg = posixpath.splitext(image.file)[0] + ".svg"
    line = f"![{markdown.escape(image.alt)}]({image.file})"
    return (
        f'<figure><img alt="{escape(image.alt)}" src="data:image/svg+xml;base64,{data}">\n'
        f"<figcaption>{link(image.file, 'PNG')} {link(svg, 'SVG')}\n"
        f"{to_copy('Markdown to copy', line)}</figcaption></figure>"
    )


def link(path: str, text: str) -> str:
    return f'<a href="{escape(path)}">{escape(text)}</a>'


def to_copy(title: str, text: str) -> str:
    return _folded(title, _block(Code(text.splitlines()), 0))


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
