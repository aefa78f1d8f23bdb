"""Documents for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from rbstats.model.findings import Worded
from rbstats.phrases import counted, in_the_shell, listing, option, printable
from rbstats.show.document import Block, Code, Details, Document, Heading, Table

WIDTH = 80
# How narrow folding may make a heading, and a column of words, which must hold any verdict.
_NARROWEST_HEADING, _NARROWEST_WORDS = 10, len("not-comparable")


def to_text(
    document: Document, *, bold: bool = False, width: int = WIDTH, all_notes: bool = False
) -> str:
    """``bold`` uses terminal codes for the headline and headings."""

    def section(title: str, bullet: str, notes: Sequence[Worded]) -> str:
        items = [_wrap(f"{n.message} [{n.code}]", width, f"  {bullet} ", "    ") for n in notes]
        return "\n".join([_block(Heading(title), bold, width), *items]) if items else ""

    doubts, shown, rest = document.sorted_notes()
    notes = section("Notes", "-", shown + rest if all_notes else shown)
    if rest and not all_notes:
        how = option("all_notes", True) if in_the_shell() else "result.notes"
        more = f"{how} has {counted(len(rest), 'more note')}: {listing(n.code for n in rest)}."
        notes += "\n" + _wrap(more, width, "  ", "  ")
    parts = [_block(block, bold, width) for block in (Heading(document.headline), *document.blocks)]
    return "\n\n".join(filter(None, [*parts, section("Doubts", "!", doubts), notes])) + "\n"


def _block(block: Block, bold: bool, width: int) -> str:
    if isinstance(block, str):
        return _wrap(block, width)
    if isinstance(block, Heading):
        return f"\x1b[1m{_wrap(block.text, width)}\x1b[0m" if bold else _wrap(block.text, width)
    if isinstance(block, Details):
        return "\n\n".join(filter(None, (_block(each, bold, width) for each in block.blocks)))
    if isinstance(block, Code):
        return "\n".join(f"  {printable(line)}" for line in block.lines)
    if isinstance(block, Table):
        parts = (_wrap(block.title, width), _table(block, width))
        return "\n".join(filter(None, (*parts, _wrap(block.footer, width, "  ", "  "))))
    return ""


def _wrap(text: str, width: int, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _table(table: Table, width: int) -> str:
    """Names and headings are folded to make room, but numbers never are.

    What is still too wide becomes several tables, each of which repeats the first column.
    """
    most, least = [], []
    for column, texts in enumerate(zip(table.header, *table.rows, strict=False)):
        heading, *cells = (cell_len(printable(text)) for text in texts)
        most.append(max([heading, *cells, 1]))
        cells = [min(each, _NARROWEST_WORDS) for each in cells] if column in table.words else cells
        least.append(max([min(heading, _NARROWEST_HEADING), *cells, 1]))
    first, *others = range(len(least))
    sets = [[first, *others]]
    if sum(least) + len(least) > width:
        sets = [[first, *(c for c in others if c in table.pinned)]]
        for column in (c for c in others if c not in table.pinned):
            if sum(least[c] + 2 for c in (*sets[-1], column)) > width:
                sets.append([first])
            sets[-1].append(column)
    fitted = (_widths(table, {c: most[c] for c in sorted(each)}, least, width) for each in sets)
    return "\n\n".join(_grid(table, widths, gap) for widths, gap in fitted)


def _widths(
    table: Table, widths: dict[int, int], least: Sequence[int], page: int
) -> tuple[dict[int, int], int]:
    """What the page can give these columns of the ``widths`` that they want, and their gap."""
    spare = page - sum(widths.values()) - len(widths)  # With gaps of one.
    if 0 <= spare < len(widths):  # Closer columns read better than folded ones.
        padded = [column for column in widths if column not in table.words][:spare]
        return {column: width + (column in padded) for column, width in widths.items()}, 1
    gap = 2 if sum(least[column] + 2 for column in widths) <= page else 1
    for _ in range(sum(widths.values()) + gap * len(widths) - page):
        widest = max(widths, key=lambda c: widths[c] - least[c])
        folded = widest if widths[widest] > least[widest] else 0
        widths[folded] = max(widths[folded] - 1, 1)
    return widths, gap


def _grid(table: Table, widths: dict[int, int], gap: int) -> str:
    """rich has tables, but importing them would slow every comparison by a twelfth."""

    def padded(text: str, column: int) -> str:
        room = " " * (widths[column] - cell_len(text))
        return " " * gap + (text + room if column in table.words else room + text)

    # A folded heading grows upwards, and a folded cell downwards.
    headings = (_folded(table.header[c], widths[c])[::-1] for c in widths)
    lines = list(zip_longest(*headings, fillvalue=""))[::-1]
    for row in table.rows:
        lines += zip_longest(*(_folded(row[c], widths[c]) for c in widths), fillvalue="")
    return "\n".join("".join(map(padded, line, widths)).rstrip() for line in lines)


def _folded(text: str, width: int) -> list[str]:
    """textwrap counts letters, and some are two columns wide."""
    lines = _wrap(text, width).splitlines()
    return [piece for line in lines for piece in chop_cells(line, width)]
