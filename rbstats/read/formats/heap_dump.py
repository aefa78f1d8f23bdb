"""The output of Ruby's ``ObjectSpace.dump_all``, from Ruby 2.5 to 4.0, read as a stream.

A dump holds the contents of its process's strings, secrets included. They are never decoded,
and no message may quote a dump.
"""

from __future__ import annotations

import gzip
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product
from string import hexdigits
from typing import IO, Annotated, Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from rbstats.errors import InputError
from rbstats.read.storage.files import Limit

DUMP_MIB = Limit("RBSTATS_MAX_DUMP_MIB", 16384)
TAKE_AGAIN = "Take it again, with File.open(path, 'w') { |f| ObjectSpace.dump_all(output: f) }."

Ints = NDArray[np.signedinteger[Any]]

# The last way holds even where a tool such as jq has sorted the keys, or kept only some.
_ROW = re.compile(
    r'"address":\s*"0x[0-9a-f]+",\s*"type":\s*"[A-Z]+"|"type":\s*"ROOT",\s*"root"'
    r'|"(?:class|references)":[\s\[]*"0x[0-9a-f]+"'
)
_OPENING_BYTES = 2**16
_CHUNK_BYTES = 2**19  # The rows of one chunk fit in the processor's cache.
_LONGEST_ROW = 2**30
_MOST_BAD_ROWS = 20
_MOST_LOST = 100
_NOTABLE = ("ROOT", "CLASS", "MODULE", "DATA")
_NOWHERE = msgspec.Raw(b'"0x"')
_HEX_DIGITS = bytes(int(chr(byte), 16) if chr(byte) in hexdigits else 0 for byte in range(256))


class _Row(msgspec.Struct, gc=False):
    """In the order in which Ruby writes them, which the decoder reads most quickly."""

    address: msgspec.Raw = _NOWHERE
    type: str = ""
    class_address: msgspec.Raw = msgspec.field(default=_NOWHERE, name="class")
    imemo_type: str = ""
    references: msgspec.Raw = msgspec.Raw(b"[]")
    file: str = ""
    line: float = 0  # Ruby writes line -1, of a template's preamble, as 2**64 - 1.
    generation: Annotated[int, msgspec.Meta(ge=-1, lt=2**31)] = -1
    memsize: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0
    root: str = ""
    struct: str = ""
    name: str = ""
    real_class_name: str = ""  # Of a singleton class, from Ruby 3.0.


_DECODER = msgspec.json.Decoder(_Row)


@dataclass(frozen=True, eq=False)
class Dump:
    """One value in each array for each row. Rows refer to each other by position, or by -1."""

    address: Ints
    kind: Ints  # In ``kinds``: a type such as "STRING" or, for an IMEMO, its own such as "env".
    class_row: Ints
    file: Ints  # In ``files``, of which the first is empty: the object was not traced.
    line: Ints
    generation: Ints  # How many collections had run when the object was made; -1 if untraced.
    size: Ints
    reference_counts: Ints
    references: Ints  # Those of every row, in the rows' order.
    kinds: list[str]
    files: list[str]
    roots: dict[int, str]
    names: dict[int, str]  # Of the classes and modules that have one.
    singletons: dict[int, str]  # The name of the ordinary class behind each.
    bad_rows: int

    def is_kind(self, wanted: Callable[[str], bool]) -> NDArray[np.bool_]:
        return np.array([wanted(kind) for kind in self.kinds])[self.kind]


def is_heap_dump(head: str) -> bool:
    """Whether a file's opening holds a row of a dump, even if the file is damaged."""
    return bool(_ROW.search(head))


def holds_heap_dump(path: str) -> bool:
    """The same of a file. If it cannot be read, whoever reads it next will say why."""
    with suppress(OSError, EOFError, zlib.error), _opened(path) as stream:
        return is_heap_dump(stream.read(_OPENING_BYTES).decode("latin-1"))
    return False


def read_dump(path: str) -> Dump:
    """Only one chunk's rows are objects at a time; the rest are numbers in arrays."""
    chunks: defaultdict[str, list[Ints]] = defaultdict(list)
    kinds, files = numbering(), numbering()
    # By position, for the few rows that have each of these fields.
    named: dict[str, dict[int, str]] = {"root": {}, "name": {}, "real_class_name": {}, "struct": {}}
    total = bad_rows = 0
    for chunk in _whole_lines(path):
        rows, bad_rows = _decoded(chunk, total, bad_rows)
        for name, values in _columns(rows, kinds, files).items():
            if name != "references" and len(values) != len(rows):
                line = total + len(rows) + 1
                raise InputError(f"before line {line}: an address is damaged. {TAKE_AGAIN}")
            chunks[name].append(values)
        is_notable = np.array([kind in _NOTABLE for kind in kinds])[chunks["kind"][-1]]
        for at, (name, found) in product(np.flatnonzero(is_notable).tolist(), named.items()):
            if word := getattr(rows[at], name):
                found[total + at] = word
        total += len(rows)
    if not total:
        raise InputError(f"the dump is cut short: it holds no objects. {TAKE_AGAIN}")
    whole = {name: np.concatenate(chunks.pop(name)) for name in list(chunks)}
    rows_of = _row_finder(whole["address"])
    whole |= {name: rows_of(whole[name]) for name in ("class_row", "references")}
    # The tracer's table of lines grows, but is no part of the app.
    whole["size"][[at for at, name in named["struct"].items() if "ObjectTracing" in name]] = 0
    singletons = named["real_class_name"]
    dump = Dump(
        **whole,
        kinds=list(kinds),
        files=list(files),
        roots=named["root"],
        names={at: name for at, name in named["name"].items() if at not in singletons},
        singletons=singletons,
        bad_rows=bad_rows,
    )
    return _checked(dump)


def _opened(path: str) -> IO[bytes]:
    with open(path, "rb") as stream:
        is_gzipped = stream.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if is_gzipped else open(path, "rb")


def _whole_lines(path: str) -> Iterator[bytes]:
    size, limit = 0, DUMP_MIB.value
    try:
        with _opened(path) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                if len(rest := stream.readline(_LONGEST_ROW)) == _LONGEST_ROW:
                    raise InputError(f"one of its rows is longer than 1 GiB. {TAKE_AGAIN}")
                if (size := size + len(chunk) + len(rest)) > limit * 2**20:
                    raise DUMP_MIB.exceeded(f"it holds more than {limit:,} MiB once unpacked")
                yield chunk + rest
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("the gzip data is cut short or damaged. Copy the file again.") from None
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path and its permissions.") from None


def numbering() -> defaultdict[str, int]:
    """Gives each new word the next number. The empty word is 0."""
    numbers: defaultdict[str, int] = defaultdict(count(1).__next__)
    numbers[""] = 0
    return numbers


def _columns(rows: list[_Row], kinds: dict[str, int], files: dict[str, int]) -> dict[str, Ints]:
    """The arrays of a :class:`Dump`, but with addresses where that has positions."""
    lists = [row.references for row in rows]
    references, ends = _addresses(lists)
    so_far = ends.searchsorted(_packed([*map(len, lists)]).cumsum())
    line = _packed([row.line for row in rows], "d")
    return {
        "address": _addresses([row.address for row in rows])[0],
        "kind": _packed([kinds[row.imemo_type or row.type] for row in rows]),
        "class_row": _addresses([row.class_address for row in rows])[0],
        "file": _packed([files[row.file] for row in rows]),
        "line": np.where((line > 0) & (line < 2**31), line, 0).astype(np.int32),
        "generation": _packed([row.generation for row in rows]),
        "size": _packed([row.memsize for row in rows], "q"),
        "reference_counts": np.diff(so_far, prepend=0),
        "references": references,
    }


def _decoded(chunk: bytes, rows_before: int, bad_rows: int) -> tuple[list[_Row], int]:
    """With the new count of bad rows. Ruby leaves some names unescaped, so a few are allowed."""
    if (rows := _rows_of(chunk)) is not None:
        return rows, bad_rows
    rows = []
    for line in chunk.splitlines(keepends=True):
        rows += (found := _rows_of(line)) or []
        bad_rows += found is None
        place = f"line {rows_before + len(rows) + bad_rows}"
        if found is None and not line.endswith(b"\n"):
            raise InputError(f"{place}: the dump is cut short. {TAKE_AGAIN}")
        if bad_rows > _MOST_BAD_ROWS:
            raise InputError(
                f"{place}: this and {_MOST_BAD_ROWS} earlier lines are not rows of a heap dump. "
                + TAKE_AGAIN
            )
    return rows, bad_rows


def _rows_of(lines: bytes) -> list[_Row] | None:
    """None for bad JSON. The decoder's error is dropped, as it can carry the text."""
    try:
        return _DECODER.decode_lines(lines)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def _packed(numbers: Sequence[float], code: str = "i") -> NDArray[Any]:
    """Several times as quick as ``np.array``."""
    return np.frombuffer(struct.pack(f"{len(numbers)}{code}", *numbers), code)


def _addresses(pieces: list[msgspec.Raw]) -> tuple[Ints, Ints]:
    """Each ``"0x7f3a"`` in pieces of JSON as a number, and where in their text it ends."""
    text = b"".join(pieces)
    quotes = np.flatnonzero(np.frombuffer(text, np.uint8) == ord('"'))
    ends = quotes[1::2]
    digits = np.frombuffer(bytes(16) + text.translate(_HEX_DIGITS), np.uint8)
    # The 16 digits before each closing quote, less those that belong to what precedes it.
    last = np.ndarray(len(text) + 1, "V16", digits, strides=(1,))[ends].view(np.uint8)
    numbers = (last[::2] << 4 | last[1::2]).view(">i8")
    widths = (ends - quotes[: 2 * len(ends) : 2] - len('"0x')).clip(0, 15)
    return numbers & ((1 << 4 * widths) - 1), ends


def _row_finder(addresses: Ints) -> Callable[[Ints], Ints]:
    rows = np.argsort(addresses, kind="stable").astype(np.int32)
    ascending = addresses[rows]
    if np.mean((np.diff(ascending, prepend=0) == 0) & (ascending > 0)) > 0.01:
        raise InputError("it holds several dumps. Write each to a file of its own.")

    # Objects lie at least 40 bytes apart, so this table finds most of them without a search.
    mask = 2 ** (len(rows).bit_length() + 2) - 1
    table = np.zeros(mask + 1, np.int32)
    table[ascending >> 5 & mask] = rows

    def rows_of(wanted: Ints) -> Ints:
        found = table[wanted >> 5 & mask]
        found[wanted == 0] = -1
        missed = np.flatnonzero((addresses[found] != wanted) & (wanted != 0))
        at = ascending.searchsorted(wanted[missed]).clip(max=len(rows) - 1)
        found[missed] = np.where(ascending[at] == wanted[missed], rows[at], -1)
        return np.asarray(found)

    return rows_of


def _checked(dump: Dump) -> Dump:
    if not dump.roots:
        raise InputError(
            "the dump has no roots: it has lost its first lines, or was taken with `since:`. "
            + TAKE_AGAIN
        )
    # A dump cut at the end of a line is sound JSON, but refers to the objects that were lost.
    # Up to Ruby 2.7 a whole one lacks a dozen too: those made while it was being written.
    lost = int((dump.references < 0).sum())
    if lost > min(_MOST_LOST, len(dump.references) / 20) + dump.bad_rows * _MOST_LOST:
        raise InputError(
            f"line {len(dump.kind)}: the dump is cut short, as {lost:,} of its references lead "
            f"to objects that are not in it. {TAKE_AGAIN}"
        )
    return dump
