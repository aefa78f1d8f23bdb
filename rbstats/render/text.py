"""Documents for a terminal, 80 columns wide."""

from __future__ import annotations

import io
import textwrap

from rbstats.render.document import Block, Code, Document, Heading, Table, printable

WIDTH = 80
_GAP = 2
_NARROWEST = 10  # A column of words is folded down to this before the table is cut in two.


def to_text(document: Document, *, bold: bool = False) -> str:
    """``bold`` uses terminal codes for the headline and headings."""
    blocks = [Heading(document.headline), *document.blocks]
    parts = [_block(block, bold) for block in blocks]
    if document.notes:
        items = (_wrap(f"{note.message} [{note.code}]", "  - ", "    ") for note in document.notes)
        parts.append("\n".join([_block(Heading("Notes"), bold), *items]))
    return "\n\n".join(part for part in parts if part) + "\n"


def _block(block: Block, bold: bool) -> str:
    if isinstance(block, str):
        return _wrap(block)
    if isinstance(block, Heading):
        return f"\x1b[1m{_wrap(block.text)}\x1b[0m" if bold else _wrap(block.text)
    if isinstance(block, Code):
        return "\n".join(f"  {printable(line)}" for line in block.lines)
    if isinstance(block, Table):
        grids = "\n\n".join(_grid(block, columns) for columns in _column_sets(block))
        parts = (_wrap(block.title), grids, _wrap(block.footer, "  ", "  "))
        return "\n".join(part for part in parts if part)
    return ""


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _least_width(table: Table, column: int) -> int:
    """Numbers are never folded; names and headers may be."""
    from rich.cells import cell_len

    widest = max((cell_len(printable(row[column])) for row in table.rows), default=0)
    if column in table.words:
        widest = min(widest, _NARROWEST + 2)
    return max(widest, min(cell_len(printable(table.header[column])), _NARROWEST))


def _column_sets(table: Table) -> list[list[int]]:
    """Cut a table that is too wide into several, each repeating the first column."""
    sets = [[0]]
    for column in range(1, len(table.header)):
        if sum(_least_width(table, c) + _GAP for c in [*sets[-1], column]) > WIDTH:
            sets.append([0])
        sets[-1].append(column)
    return sets


def _layout(table: Table, columns: list[int]) -> tuple[list[int], int]:
    """The columns' widths and the gap between them, which narrows before any word is folded."""
    from rich.cells import cell_len

    rows = [table.header, *table.rows]
    widths = [max(cell_len(printable(row[c])) for row in rows) for c in columns]
    if 0 < (excess := sum(widths) + _GAP * len(widths) - WIDTH) <= len(widths):
        numeric = [i for i, column in enumerate(columns) if column not in table.words]
        for index in numeric[: len(widths) - excess]:
            widths[index] += 1
        return widths, _GAP - 1
    least = [_least_width(table, c) for c in columns]
    for _ in range(excess):
        widths[max(range(len(widths)), key=lambda i: widths[i] - least[i])] -= 1
    return widths, _GAP


def _grid(table: Table, columns: list[int]) -> str:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    widths, gap = _layout(table, columns)
    grid = Grid(box=None, padding=(0, 0, 0, gap), show_header=any(table.header), header_style="")
    for column, width in zip(columns, widths, strict=True):
        grid.add_column(
            Text(printable(table.header[column])),
            justify="left" if column in table.words else "right",
            overflow="fold",
            width=max(width, 1),
        )
    for row in table.rows:
        grid.add_row(*(Text(printable(row[column])) for column in columns))
    buffer = io.StringIO()
    Console(file=buffer, width=2 * WIDTH, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())
