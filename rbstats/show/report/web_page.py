"""``report.html``: one page that needs no other file, on a phone or a desk, light or dark."""

from __future__ import annotations

import base64
import posixpath
import re
from functools import partial

from rbstats.show.document import Document, Image
from rbstats.show.figures.style import THEMES, Theme, dark_counterparts, theme_named
from rbstats.show.html import PAGE_WIDTHS, escape, to_html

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
svg { display: block; width: 100%; height: auto; }
.narrow { display: none; max-width: 26rem; margin: 0 auto; }
figcaption, nav { font-size: .85rem; color: var(--muted); text-align: right; }
button { font: inherit; color: var(--ink); background: none; padding: .3rem .7rem; cursor: pointer;
  border: 1px solid var(--muted); border-radius: 6px; }
summary { cursor: pointer; }
table { border-collapse: collapse; margin-bottom: 1rem; font-size: .9rem;
  font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); }
pre { white-space: pre-wrap; padding: .75rem; border: 1px solid var(--rule); border-radius: 6px;
  max-height: 24rem; overflow-y: auto; -webkit-user-select: all; user-select: all; }
code, small { color: var(--muted); }
ul { padding-left: 1.2rem; }
@media (max-width: 38rem) {
  body { margin-top: 1rem; }
  h1 { font-size: 1.2rem; }
  figure > div { margin: 0 -1rem; }
  .wide { display: none; }
  .narrow { display: block; }
}
"""

# Where the clipboard is refused, as on a page served without TLS, the text is selected instead.
_SCRIPT = """\
const button = document.querySelector("button"), text = document.querySelector("#markdown");
button.hidden = false;
button.onclick = async () => {
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    text.parentNode.open = true;
    text.scrollIntoView();
    getSelection().selectAllChildren(text);
  }
};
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
{style}</style>
</head>
<body>
<nav><button hidden aria-live="polite">Copy as Markdown</button></nav>
{body}
<p>Beside this page, rbstats wrote report.md, the figures as PNG and SVG in figures/, and the
numbers as CSV in tables/, with times in seconds.</p>
<details><summary>This report as Markdown</summary><pre id="markdown">{markdown}</pre></details>
<script>
{script}</script>
</body>
</html>
"""

_COLOR = re.compile(r"(?<=fill: )#[0-9a-f]{6}|(?<=stroke: )#[0-9a-f]{6}")
_UNSEEN = re.compile(r"<(title|metadata)>.*?</\1>|<!--.*?-->", re.DOTALL)


def web_page(document: Document, markdown: str, theme: str) -> str:
    """``markdown`` is the same document. A light page turns dark for a reader who prefers that."""
    used: dict[str, str] = {}  # Each colour of the figures, and what it becomes in the dark.
    body = to_html(document, level=1, figure=partial(_figure, used=used))
    style = [f":root {{ {_colors(theme, theme_named(theme))} }}\n", _STYLE]
    if theme == "light":
        figures = " ".join(f"--c{light[1:]}: {dark};" for light, dark in used.items())
        dark = f":root {{ {_colors('dark', THEMES['dark'])} {figures} }}"
        style.append(f"@media screen and (prefers-color-scheme: dark) {{ {dark} }}\n")
    for width in PAGE_WIDTHS:
        cards = _CARDS.replace("TABLE", f".needs-{width}")
        style.append(f"@media (max-width: {width}rem) {{\n{cards}}}\n")
    return _PAGE.format(
        title=escape(document.headline),
        style="".join([*style, _CARDS.replace("TABLE", ".needs-more")]),
        body=body,
        markdown="\n".join(map(escape, markdown.split("\n"))),
        script=_SCRIPT,
    )


def _colors(scheme: str, theme: Theme) -> str:
    return (
        f"color-scheme: {scheme}; --paper: {theme.paper}; --ink: {theme.ink}; "
        f"--muted: {theme.muted}; --rule: {theme.grid};"
    )


def _figure(image: Image, used: dict[str, str]) -> str:
    """The page shows one of its two drawings, and holds the PNG that the Markdown names."""
    drawings = _inline(image.svg, "wide", used) + _inline(image.narrow_svg, "narrow", used)
    png, name = base64.b64encode(image.png).decode("ascii"), posixpath.basename(image.file)
    return (
        f'<figure><div role="img" aria-label="{escape(image.alt)}">{drawings}</div>\n'
        f'<figcaption><a download="{escape(name)}" href="data:image/png;base64,{png}">'
        f"Save {escape(name)}</a></figcaption></figure>"
    )


def _inline(svg: bytes, kind: str, used: dict[str, str]) -> str:
    """An SVG file as a part of the page, whose style can then change its colours."""

    def variable(found: re.Match[str]) -> str:
        light = found[0]
        used[light] = dark_counterparts().get(light, light)
        return f"var(--c{light[1:]}, {light})"

    text = _UNSEEN.sub("", svg.decode().partition("<svg ")[2])
    return f'<svg class="{kind}" {" ".join(_COLOR.sub(variable, text).split())}'
