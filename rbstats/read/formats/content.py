"""A file's content as the readers see it, and checks of its values that name their place."""

from __future__ import annotations

import io
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import iadd
from typing import IO, Annotated, Any, Literal, TypeVar

import msgspec
import numpy as np

from rbstats.errors import InputError, UsageError
from rbstats.model.labels import as_label
from rbstats.model.run import Run
from rbstats.model.units import Floats, Unit
from rbstats.phrases import excerpt
from rbstats.read.storage.files import InputFile, Limit

Rows = Literal["runs", "requests"]

LINE_MIB = Limit("RBSTATS_MAX_LINE_MIB", 16)
_JSON_FACTOR = 16  # A whole document is often one line, so JSON's may be this many times as long.
_HEAD_BYTES = 2**16
_BUFFER = 2**18
_FLOAT_TAG, _TAGGED_FLOAT = 0xCB, np.dtype([("tag", "u1"), ("value", ">f8")])
# Not every line that opens with a bracket is JSON: a tagged Rails log's does too.
_JSON_START = re.compile(
    r"""\s*(\{\s*(["}]|\Z)|\[\s*([\[\]{"]|\Z|(-?[\d.eE+-]+|null|true|false|NaN|-?Infinity)
        \s*(,|\]\s*\Z|\Z)))""",
    re.VERBOSE,
)

# Beyond any real measurement, and safe to square, sum and divide by.
_SMALLEST, LARGEST = 1e-30, 1e30

# For a reader's schema. `Floats` may stand in one too, for a list of measurements.
Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
Figure = Annotated[float, msgspec.Meta(ge=0, le=LARGEST)]
Positive = Annotated[float, msgspec.Meta(ge=_SMALLEST, le=LARGEST)]
_Shape = TypeVar("_Shape")

AGAIN = "Use the file as the tool wrote it, or record it again."
TOO_DEEP = (
    "the JSON is nested too deeply: hundreds of levels, where a result has a few. Flatten it."
)
TOO_LARGE = (OverflowError, SystemError)
"""What older versions of msgspec raise for a whole number that no float can hold."""


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not describe themselves."""

    unit: Unit | None = None
    rows: Rows | None = None
    decimal: Literal[".", ","] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # The column that has each role.
    targets: bool = False  # Whether a log is to tag its GET requests with their whole paths.


@dataclass(frozen=True)
class Content:
    """A file's unpacked bytes, read and decoded only as far as a reader asks.

    ``data``, ``text``, ``json`` and ``json_items`` hold the whole file. Recognise a format by the
    rest, and read one that can be large through :meth:`open` or :meth:`lines`.
    """

    source: InputFile | bytes
    stem: str  # The file's name, less its folder and suffixes.
    hints: Hints

    def open(self) -> IO[bytes]:
        """A new stream of the bytes, from their start. It need not be closed, and may not seek."""
        return io.BufferedReader(_LimitedLines(self._stream(), self.is_json), _BUFFER)

    def lines(self) -> IO[str]:
        """A new stream of the text, whose lines all end in LF."""
        # A bad byte becomes U+FFFD, and so costs a log nothing. Loading reports one in a name.
        return io.TextIOWrapper(self.open(), self.encoding, errors="replace")

    @cached_property
    def data(self) -> bytes:
        if len(start := self._stream().read(2**20)) < 2**20:  # No line can be too long.
            return start
        whole = io.BytesIO()
        shutil.copyfileobj(self.open(), whole, _BUFFER)
        return whole.getvalue()

    @cached_property
    def text(self) -> str:
        return self.lines().read()

    @cached_property
    def opening(self) -> bytes:
        """Enough of the bytes to recognise a format by."""
        return self._stream().read(_HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """:attr:`opening` as text. Its last line may be cut short."""
        text = self.opening.decode(self.encoding, errors="replace")
        return re.sub("\r\n?", "\n", text) if "\r" in text else text

    @cached_property
    def encoding(self) -> str:
        """UTF-8, or what a byte-order mark says, as in a file that PowerShell redirected."""
        return json.detect_encoding(self.opening)

    @cached_property
    def first_line(self) -> str:
        return self.head.lstrip().partition("\n")[0].strip()

    @cached_property
    def is_json(self) -> bool:
        """Whether the text starts as JSON does."""
        return bool(_JSON_START.match(self.head))

    @property
    def is_json_lines(self) -> bool:
        """Whether the first line is a whole JSON object, and more follows."""
        return self._first_of_lines is not None

    @cached_property
    def json(self) -> Any:
        """The JSON value (a list, for JSON Lines); None if the text does not start as JSON."""
        if not self.is_json:
            return None
        return decode_json(self.data if self.encoding == "utf-8" else self.text.encode())

    @property
    def json_items(self) -> list[Any]:
        """The items of a JSON list, or the one value: JSON Lines of one line decode as that."""
        return self.json if isinstance(self.json, list) else [self.json]

    @cached_property
    def first_object(self) -> dict[str, Any]:
        """The first of :attr:`json_items`; empty unless that is an object."""
        try:
            first = self._first_of_lines or next(iter(self.json_items), None)
        except InputError:  # A log may start with a damaged line. Any other reader will say so.
            return {}
        return first if isinstance(first, dict) else {}

    def has(self, *paths: str) -> bool:
        """Whether :attr:`first_object` has all of these keys, such as ``results.command``."""
        return all(_leads_somewhere(self.first_object, path.split(".")) for path in paths)

    @cached_property
    def _first_of_lines(self) -> dict[str, Any] | None:
        if not self.first_line.endswith("}") or self.first_line == self.head.strip():
            return None
        try:
            return msgspec.json.decode(self.first_line, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            return None

    def _stream(self) -> IO[bytes]:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open()


def _leads_somewhere(value: Any, keys: list[str]) -> bool:
    """A list on the way stands for its first item."""
    for key in keys:
        holder = value[0] if isinstance(value, list) and value else value
        if not isinstance(holder, dict) or key not in holder:
            return False
        value = holder[key]
    return True


class _LimitedLines(io.RawIOBase):
    """A stream that is refused as soon as a line is too long, before any reader holds that line."""

    def __init__(self, stream: IO[bytes], is_json: bool) -> None:
        self._stream, self._line_bytes = stream, 0
        self._most_mib = LINE_MIB.value * (_JSON_FACTOR if is_json else 1)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(min(len(buffer), _BUFFER))
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        self._line_bytes = len(chunk) + (self._line_bytes if end < 0 else -end - 1)
        if self._line_bytes > self._most_mib * 2**20:
            raise LINE_MIB.exceeded(f"one of its lines is longer than {self._most_mib:,} MiB")
        buffer[: len(chunk)] = chunk
        return len(chunk)


@dataclass(frozen=True)
class Format:
    """``name`` is stored with each run; ``title`` is for people."""

    name: str
    title: str
    recognise: Callable[[Content], bool]
    read: Callable[[Content], Iterable[Run]]
    # How to make this tool record each request, for analyses that a summary cannot feed.
    for_requests: str = ""


def with_keys(*paths: str) -> Callable[[Content], bool]:
    """Recognises a format of JSON by its keys."""
    return lambda content: content.has(*paths)


def data_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is neither blank nor a comment, stripped, with its number."""
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            yield number, line


def decode_json(data: bytes) -> Any:
    """Decode UTF-8. Several documents, one a line, give a list of them."""
    try:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError as error:
            if "trailing characters" not in str(error):
                raise
            return msgspec.json.Decoder().decode_lines(data)
    except RecursionError:
        raise UsageError(TOO_DEEP) from None
    except UnicodeDecodeError:
        raise InputError("the JSON is not UTF-8 text. Save it as UTF-8.") from None
    except msgspec.DecodeError as error:
        raise _explained(data, str(error)) from None


def _explained(data: bytes, message: str) -> InputError:
    found = re.search(r"\(byte (\d+)\)", message)
    if found is None:
        problem = "the JSON stops short" if "truncated" in message else f"bad JSON ({message})"
        lines = data.rstrip().count(b"\n") + 1
        return InputError(f"line {lines}: {problem}. Copy or record the file again.")
    offset = int(found[1])
    line = data.count(b"\n", 0, offset) + 1
    column = offset - data.rfind(b"\n", 0, offset)
    near = data[offset : offset + 20].decode(errors="replace")
    place = f"line {line}, column {column}"
    if word := re.match("NaN|Infinity", near):
        return InputError(f"{place}: {word[0]} is not a timing. Remove it, or measure again.")
    return InputError(f"{place}: bad JSON at {excerpt(near)}. Correct it, or copy the file again.")


def shaped(value: Any, shape: type[_Shape], place: str = "") -> _Shape:
    """``value`` as the given type or Struct."""
    try:
        return msgspec.convert(value, shape, strict=False, dec_hook=_as_timings)
    except TOO_LARGE:
        raise InputError(f"{place or 'the top level'}: a number is too large. {AGAIN}") from None
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        where = (place + path.rstrip("`")).lstrip(".") or "the top level"
        if isinstance(error.__cause__, InputError):  # It names the item, and the remedy.
            raise InputError(f"{where}, {problem}") from None
        raise InputError(f"{where}: {problem[:1].lower()}{problem[1:]}. {AGAIN}") from None


def _as_timings(_: type, value: Any) -> Floats:
    if not isinstance(value, list):
        raise TypeError(f"Expected a list of numbers, not {excerpt(value)}")
    return timings(value, "")


def check_version(found: object, *known: object) -> None:
    """Another version may well hold other units under the same keys."""
    if found not in known:
        raise InputError(
            f"version: rbstats reads {' or '.join(str(each).lower() for each in known)} of this "
            f"format, not {excerpt(found)}. Upgrade rbstats, or the tool that wrote the file."
        )


def check_range(
    values: Floats, place: Callable[[int], str], *, signed: bool = False, blank: Any = False
) -> Floats:
    """Refuse NaN (except where ``blank``), infinity and, unless ``signed``, negative values."""
    if _all_in_range(values):
        return values
    size = np.abs(values)
    sound = (size <= LARGEST) & ((size >= _SMALLEST) | (size == 0)) & (signed | (values >= 0))
    if len(bad := np.flatnonzero(~(sound | blank))):
        raise not_a_measurement(place(int(bad[0])), f"{values[bad[0]]:g}")
    return values


def not_a_measurement(place: str, value: object) -> InputError:
    shown = "null" if value is None else excerpt(value)
    return InputError(
        f"{place}: {shown} is not a measurement. Correct or remove it: "
        "a timing is a finite number, 0 or more."
    )


def timings(values: Any, place: str, *, signed: bool = False) -> Floats:
    """A JSON list of measurements, which may be quoted."""
    if not isinstance(values, list):
        raise InputError(f"{place}: expected a list of numbers, not {excerpt(values)}. {AGAIN}")

    def item(index: int) -> str:
        return f"{place}, item {index + 1}".lstrip(", ")

    if (numbers := _as_array(values)) is None:
        numbers = np.array([_float(value, item(index)) for index, value in enumerate(values)])
    return check_range(numbers, item, signed=signed)


def joined_timings(lists: list[Any], place: str) -> Floats:
    """Several such lists, end to end. Checking them as one is much quicker."""
    numbers = _as_array(reduce(iadd, lists, [])) if set(map(type, lists)) <= {list} else None
    if numbers is not None and _all_in_range(numbers):
        return numbers
    return np.concatenate([timings(each, f"{place}[{i}]") for i, each in enumerate(lists)])


def _as_array(values: list[Any]) -> Floats | None:
    """None unless all are numbers. NumPy alone would take text, null and true as well.

    MessagePack writes a list's length, then a tag and eight bytes for each float. That checks and
    converts floats in a third of NumPy's time, which shows in a study of many files.
    """
    header = 1 if len(values) < 2**4 else 3 if len(values) < 2**16 else 5
    with suppress(OverflowError, TypeError, ValueError):
        packed = np.frombuffer(msgspec.msgpack.encode(values), _TAGGED_FLOAT, offset=header)
        if (packed["tag"] == _FLOAT_TAG).all():
            return packed["value"].astype(np.float64)
    with suppress(OverflowError):
        if set(map(type, values)) <= {int, float}:
            return np.array(values, np.float64)
    return None


def _all_in_range(values: Floats) -> bool:
    return not len(values) or bool(values.min() >= _SMALLEST and values.max() <= LARGEST)


def number(value: Any, place: str) -> float:
    """One measurement, which may be quoted."""
    if (figure := _float(value, place)) and not _SMALLEST <= figure <= LARGEST:
        raise not_a_measurement(place, f"{figure:g}")
    return figure


def _float(value: Any, place: str) -> float:
    try:
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise not_a_measurement(place, value)


def labels_of(*sections: Mapping[str, Any]) -> dict[str, str]:
    """Each entry as a label. Lists and objects become their JSON text."""
    return {
        name: msgspec.json.encode(value).decode()
        if isinstance(value, list | dict)
        else as_label(value)
        for section in sections
        for name, value in section.items()
    }
