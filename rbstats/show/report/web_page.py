"""``report.html``: one page that loads nothing else, and reads well on a phone."""

from __future__ import annotations

from collections.abc import Collection

from rbstats.show.document import Document
from rbstats.show.figures.style import theme_named
from rbstats.show.html import PAGE_WIDTHS, escape, link, to_copy, to_html

# A table too wide for the page: each row becomes a card, in which every value has its heading.
_CARDS = """\
TABLE thead { display: none; }
TABLE table, TABLE tbody { display: block; }
TABLE tr { display: flex; flex-wrap: wrap; align-items: end; gap: .15rem .9rem; padding: .5rem 0;
  border-bottom: 1px solid var(--rule); }
TABLE td { padding: 0; border: 0; text-align: left !important; white-space: normal !important; }
TABLE td:empty { display: none; }
TABLE td:first-child { flex-basis: 100%; font-weight: 600; }
TABLE td:first-child::before { content: attr(data-label) " "; }
TABLE td + td::before { content: attr(data-label); display: block; font-size: .75rem;
  color: var(--muted); }
"""

_STYLE = """\
body { background: var(--paper); color: var(--ink); font: 16px/1.5 system-ui, sans-serif;
  max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.45rem; line-height: 1.25; }
h2 { font-size: 1.15rem; margin-top: 2.2rem; border-bottom: 1px solid var(--rule); }
figure { max-width: 44rem; margin: 1.5rem 0; }
img { display: block; width: 100%; }
figcaption, nav { font-size: .85rem; color: var(--muted); }
figcaption a { float: left; margin-right: 1rem; }
summary { cursor: pointer; }
table { border-collapse: collapse; margin-bottom: 1rem; font-size: .9rem;
  font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); }
pre { white-space: pre-wrap; padding: .75rem; border: 1px solid var(--rule); border-radius: 6px;
  max-height: 24rem; overflow-y: auto; -webkit-user-select: all; user-select: all; }
code, small { color: var(--muted); }
ul { padding-left: 1.2rem; }
@media (max-width: 30rem) {
  body { margin-top: 1rem; }
  h1 { font-size: 1.2rem; }
  img { width: calc(100% + 2rem); margin-left: -1rem; }
}
"""

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="rbstats">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
:root {{ color-scheme: {theme}; --paper: {colors.paper}; --ink: {colors.ink};
  --muted: {colors.muted}; --rule: {colors.grid}; }}
{style}</style>
</head>
<body>
<nav>{markdown} &middot; <a href="#files">figures and tables</a></nav>
{body}
<h2 id="files">Files</h2>
{files}
</body>
</html>
"""


def web_page(document: Document, markdown: str, files: Collection[str], theme: str) -> str:
    """``markdown`` is the same document, and ``files`` are the paths of those beside the page."""
    colors = theme_named(theme)
    narrow = (
        f"@media (max-width: {width}rem) {{\n{_CARDS.replace('TABLE', f'.needs-{width}')}}}\n"
        for width in PAGE_WIDTHS
    )
    return _PAGE.format(
        title=escape(document.headline),
        theme=theme,
        colors=colors,
        style="".join([_STYLE, *narrow, _CARDS.replace("TABLE", ".needs-more")]),
        markdown=link("report.md", "report.md"),
        body=to_html(document, level=1),
        files=_files(markdown, files),
    )


def _files(markdown: str, files: Collection[str]) -> str:
    items = [f"{link('report.md', 'report.md')} is this report, ready to paste into a post."]
    for folder, what in (
        ("figures/", "the figures"),
        ("tables/", "the numbers, with times in seconds"),
    ):
        if links := [link(f, f.removeprefix(folder)) for f in files if f.startswith(folder)]:
            items.append(f"{folder} has {what}: {', '.join(links)}.")
    listed = "".join(f"<li>{item}</li>" for item in items)
    return f"<ul>{listed}</ul>\n{to_copy('The whole report, as Markdown to copy', markdown)}"
