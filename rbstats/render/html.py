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


_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
body {{ background: {paper}; color: {ink}; font: 16px/1.5 system-ui, sans-serif;
  max-width: 46rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }}
h1 {{ font-size: 1.45rem; line-height: 1.25; }}
h2 {{ font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid {rule}; }}
img {{ display: block; width: 100%; margin: 1.5rem 0; }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .3rem .6rem; border-bottom: 1px solid {rule}; }}
pre {{ white-space: pre-wrap; padding: .75rem; border: 1px solid {rule}; border-radius: 6px; }}
code, small {{ opacity: .75; }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


def to_page(document: Document, paper: str, ink: str, rule: str) -> str:
    """A whole page in these colours, which loads nothing else."""
    body = to_html(document, level=1)
    return _PAGE.format(title=escape(document.headline), body=body, paper=paper, ink=ink, rule=rule)
