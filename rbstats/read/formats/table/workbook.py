"""The tables in an Excel workbook.

Only the cells are read. Libraries also check its fonts and views, which axlsx and others write in
ways that Excel accepts and they do not; and they fill in every cell before a far one.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial, reduce
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

from rbstats.errors import InputError, RbstatsError
from rbstats.model.run import Run
from rbstats.read.formats.content import Content, Format
from rbstats.read.formats.table.cells import check_extent
from rbstats.read.formats.table.delimited import best_header
from rbstats.read.formats.table.sources import TABLE, header_score, sheets_runs
from rbstats.read.formats.table.tidy import NumberedRow, gather
from rbstats.read.storage.files import check_size

_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError, ArithmeticError,
           EOFError, RuntimeError, OSError)  # fmt: skip
# The formats of dates and durations that a workbook need not spell out.
_DATES = {"46": "[h]"} | dict.fromkeys(map(str, [*range(14, 23), 45, 47]), "d")


class _Book:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        check_size(sum(member.file_size for member in archive.infolist()))
        self._archive = archive
        links = {each.get("Id"): each for each in self._part("_rels/workbook.xml.rels")}
        book, styles = self._part("workbook.xml"), self._part("styles.xml")
        self.pages = {
            page.attrib["name"]: posixpath.join("/xl", links[link].attrib["Target"])[1:]
            for page in book.iterfind("{*}sheets/{*}sheet")
            for key, link in page.items()
            if key.endswith("}id")
        }
        is_1904 = any(each.get("date1904") in ("1", "true") for each in book)
        self._epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
        self._strings = list(map(_text, self._part("sharedStrings.xml")))
        own = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _DATES | {each.attrib["numFmtId"]: each.attrib["formatCode"] for each in own}
        self._formats = {
            str(at): codes.get(style.get("numFmtId", ""), "")
            for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }

    def _part(self, name: str) -> Element:
        is_there = f"xl/{name}" in self._archive.namelist()
        return fromstring(self._archive.read(f"xl/{name}")) if is_there else Element("")

    def rows(self, path: str) -> Iterator[NumberedRow]:
        """Those that hold anything."""
        number = gaps = 0
        for _, row in iterparse(self._archive.open(path)):
            if row.tag.rpartition("}")[2] != "row":
                continue
            number, place, cells = int(row.get("r", number + 1)), 0, {}
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")[:9].encode()
                place = reduce(lambda n, letter: n * 26 + letter - 64, letters, 0) or place + 1
                if text := self._cell(cell).strip():
                    cells[place] = text
            row.clear()
            gaps += (width := max(cells, default=0)) - len(cells)
            check_extent(width, gaps)
            if cells:
                yield number, [cells.get(at + 1, "") for at in range(width)]

    def _cell(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("{*}v") or ""
        if kind == "inlineStr" or not value:
            return _text(cell)
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "true" if value in ("1", "true") else "false"
        shown = self._formats.get(cell.get("s", "0"), "").lower() if kind == "n" else ""
        if not re.search("[dhmsy]", re.sub(r'".*?"|[\\_*].|\[(?![hms]+\]).*?\]', "", shown)):
            return value
        span = timedelta(milliseconds=round(float(value) * 86_400_000))
        if re.search(r"\[[hms]+\]", shown):
            return f"{span.total_seconds()} s"
        return str(self._epoch + span if span.days else (self._epoch + span).time())


def _text(element: Element) -> str:
    """Plain or in styled pieces, without any guide to its pronunciation."""
    pieces = (element.iterfind(path) for path in ("{*}t", "{*}is/{*}t", ".//{*}r/{*}t"))
    return "".join(piece.text or "" for each in pieces for piece in each)


def _recognise(content: Content) -> bool:
    return content.opening.startswith(b"PK\x03\x04") and b"xl/" in content.data


def _read(content: Content) -> list[Run]:
    try:
        book = _Book(zipfile.ZipFile(io.BytesIO(content.data)))
        pages = {title: list(book.rows(path)) for title, path in book.pages.items()}
    except RbstatsError:
        raise
    except _DAMAGE as error:
        raise InputError(f"the workbook is damaged ({error}). Save it again, or as CSV.") from None
    sheets = {}
    for title, rows in pages.items():
        points, position = best_header(rows, partial(header_score, hints=content.hints))
        if points:
            sheets[title] = gather(rows, position, noun="row")
    return sheets_runs(sheets, content.hints, "sheet")


FORMAT = Format(TABLE, "a table", _recognise, _read)
