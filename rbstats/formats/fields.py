"""Checked access to the values of a decoded document. Errors name the place."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from operator import iadd
from typing import Any, TypeVar

import msgspec
import numpy as np

from rbstats.errors import InputError, excerpt
from rbstats.model.labels import as_label
from rbstats.model.units import Floats

_Shape = TypeVar("_Shape")

LARGEST = 1e30
SMALLEST = 1e-30
"""Beyond any real measurement, and safe to square, sum and divide by."""

AGAIN = "Use the file as the tool wrote it, or record it again."


def shaped(value: Any, shape: type[_Shape], place: str = "") -> _Shape:
    """``value`` as the given type or Struct."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except (msgspec.ValidationError, OverflowError) as error:
        problem, _, path = str(error).partition(" - at `$")
        where = (place + path.rstrip("`")).lstrip(".") or "the top level"
        raise InputError(f"{where}: {problem[:1].lower()}{problem[1:]}. {AGAIN}") from None


def check_range(
    values: Floats, place: Callable[[int], str], *, signed: bool = False, blank: Any = False
) -> Floats:
    """Refuse NaN (except where ``blank``), infinity and, unless ``signed``, negative values."""
    if not len(values) or (values.min() >= SMALLEST and values.max() <= LARGEST):
        return values
    size = np.abs(values)
    sound = (size <= LARGEST) & ((size >= SMALLEST) | (size == 0)) & (signed | (values >= 0))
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

    numbers = np.empty(len(values))
    try:
        struct.pack_into(f"{len(values)}d", numbers.data, 0, *values)  # The quickest way in.
        if len(values) and numbers.min() >= SMALLEST and numbers.max() < 1:
            return numbers
        suspects = np.flatnonzero((numbers == 0) | (numbers == 1)).tolist()  # true and false
    except (struct.error, OverflowError):
        suspects = list(range(len(values)))
    for index in suspects:
        numbers[index] = _float(values[index], item(index))
    return check_range(numbers, item, signed=signed)


def joined_timings(lists: list[Any], place: str) -> Floats:
    """Several such lists, end to end. Checking them as one is much quicker."""
    with suppress(InputError):
        if all(isinstance(each, list) for each in lists):
            return timings(reduce(iadd, lists, []), place)
    return np.concatenate([timings(each, f"{place}[{i}]") for i, each in enumerate(lists)])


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
