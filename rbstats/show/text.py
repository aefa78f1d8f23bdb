"""Documents for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from rbstats.phrases import printable
from rbstats.show.document import Block, Code, Details, Document, Heading, Table

WIDTH = 80
_GAP = 2
_NARROWEST = 10  # A column of words is folded down to this before the table is cut in two.


def to_text(document: Document, *, bold: bool = False, width: int = WIDTH) -> str:
    """``bold`` uses terminal codes for the headline and headings."""
    blocks = [Heading(document.headline), *document.blocks]
    parts = [_block(block, bold, width) for block in blocks]
    if document.notes:
        items = (_wrap(f"{n.message} [{n.code}]", width, "  - ", "    ") for n in document.notes)
        parts.append("\n".join([_block(Heading("Notes"), bold, width), *items]))
    return "\n\n".join(part for part in parts if part) + "\n"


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
        grids = "\n\n".join(_grid(block, columns, width) for columns in _column_sets(block, width))
        parts = (_wrap(block.title, width), grids, _wrap(block.footer, width, "  ", "  "))
        return "\n".join(part for part in parts if part)
    return ""


def _wrap(text: str, width: int, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _least_width(table: Table, column: int) -> int:
    """Numbers are never folded; names and headers may be."""
    widest = max((cell_len(printable(row[column])) for row in table.rows), default=0)
    if column in table.words:
        widest = min(widest, _NARROWEST + 2)
    return max(widest, min(cell_len(printable(table.header[column])), _NARROWEST))


def _column_sets(table: Table, width: int) -> list[list[int]]:
    """Cut a table that is too wide into several, each repeating the first column."""
    columns = range(1, len(table.header))

    def needed(chosen: Sequence[int], gap: int) -> int:
        return sum(_least_width(table, column) + gap for column in chosen)

    if needed([0, *columns], _GAP - 1) <= width:
        return [[0, *columns]]
    sets = [[0, *(column for column in columns if column in table.pinned)]]
    for column in (column for column in columns if column not in table.pinned):
        if needed([*sets[-1], column], _GAP) > width:
            sets.append([0])
        sets[-1].append(column)
    return [sorted(each) for each in sets]


def _layout(table: Table, columns: list[int], width: int) -> tuple[list[int], int]:
    """The columns' widths and the gap between them, which narrows before any word is folded."""
    rows = [table.header, *table.rows]
    widths = [max(cell_len(printable(row[c])) for row in rows) for c in columns]
    if 0 < (excess := sum(widths) + _GAP * len(widths) - width) <= len(widths):
        numeric = [i for i, column in enumerate(columns) if column not in table.words]
        for index in numeric[: len(widths) - excess]:
            widths[index] += 1
        return widths, _GAP - 1
    least = [_least_width(table, c) for c in columns]
    gap = _GAP if sum(least) + _GAP * len(least) <= width else _GAP - 1
    for _ in range(sum(widths) + gap * len(widths) - width):
        widest = max(range(len(widths)), key=lambda i: widths[i] - least[i])
        widths[widest if widths[widest] > least[widest] else 0] -= 1
    return [max(each, 1) for each in widths], gap


def _grid(table: Table, columns: list[int], page: int) -> str:
    """rich measures and folds the cells. Its own tables would add a tenth to a command's time."""
    widths, gap = _layout(table, columns, page)

    def lines(row: Sequence[str], *, at_bottom: bool = False) -> Iterator[str]:
        cells = [_folded(printable(row[c]), w) for c, w in zip(columns, widths, strict=True)]
        height = max(map(len, cells))
        for cell in cells:
            at = 0 if at_bottom else len(cell)
            cell[at:at] = [""] * (height - len(cell))
        for parts in zip(*cells, strict=True):
            line = ""
            for column, width, text in zip(columns, widths, parts, strict=True):
                room = " " * (max(width, 1) - cell_len(text))
                line += " " * gap + (text + room if column in table.words else room + text)
            yield line.rstrip()

    header = lines(table.header, at_bottom=True) if any(table.header) else ()
    return "\n".join([*header, *(line for row in table.rows for line in lines(row))])


def _folded(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    from rich.console import Console
    from rich.text import Text

    console = Console(force_jupyter=False)
    return [each.plain.rstrip() for each in Text(text).wrap(console, width, overflow="fold")]
