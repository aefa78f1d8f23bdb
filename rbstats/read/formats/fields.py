"""Checked access to the values of a decoded document. Errors name the place."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from functools import reduce
from operator import iadd
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from rbstats.errors import InputError
from rbstats.model.labels import as_label
from rbstats.model.units import Floats
from rbstats.phrases import excerpt

_Shape = TypeVar("_Shape")

# Beyond any real measurement, and safe to square, sum and divide by.
_SMALLEST, LARGEST = 1e-30, 1e30

AGAIN = "Use the file as the tool wrote it, or record it again."

TOO_LARGE = (OverflowError, SystemError)
"""What older versions of msgspec raise for a whole number that no float can hold."""

Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]


def shaped(value: Any, shape: type[_Shape], place: str = "") -> _Shape:
    """``value`` as the given type or Struct."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except TOO_LARGE:
        raise InputError(f"{place or 'the top level'}: a number is too large. {AGAIN}") from None
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        where = (place + path.rstrip("`")).lstrip(".") or "the top level"
        raise InputError(f"{where}: {problem[:1].lower()}{problem[1:]}. {AGAIN}") from None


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
    """None unless all are numbers. NumPy would take text and null too, and thrice the time."""
    try:
        numbers = np.frombuffer(bytearray(struct.Struct(f"{len(values)}d").pack(*values)))
    except (struct.error, OverflowError):
        return None
    may_hold_booleans = ((numbers == 0) | (numbers == 1)).any()
    return None if may_hold_booleans and bool in set(map(type, values)) else numbers


def _all_in_range(values: Floats) -> bool:
    return not len(values) or bool(values.min() >= _SMALLEST and values.max() <= LARGEST)


def number(value: Any, place: str) -> float:
    """One measurement, which may be quoted."""
    return float(check_range(np.array([_float(value, place)]), lambda _: place)[0])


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
