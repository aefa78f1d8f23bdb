"""hyperfine's ``--export-json``: each command is a variant, and each of its times a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

from rbstats.errors import InputError
from rbstats.formats.content import Content, Format
from rbstats.formats.fields import AGAIN, labels_of, shaped, timings
from rbstats.model.run import Measured, Outcome, Reading, Run
from rbstats.model.units import BYTES


class _Command(msgspec.Struct):
    command: str
    times: Any
    exit_codes: list[int | None] | None = None
    memory_usage_byte: Any = None
    parameters: dict[str, Any] = {}


def _recognise(content: Content) -> bool:
    return content.json_lists("results", "command")


def _read(content: Content) -> Iterator[Run]:
    seen: Counter[str] = Counter()
    order = count(1)  # hyperfine finishes one command before it begins the next.
    for index, entry in enumerate(shaped(content.json["results"], list[_Command], "results")):
        place = f"results[{index}]"
        seen[entry.command] += 1
        name = entry.command + (f" ({seen[entry.command]})" if seen[entry.command] > 1 else "")
        times, codes = timings(entry.times, f"{place}.times").tolist(), entry.exit_codes
        sizes = timings(entry.memory_usage_byte or [], f"{place}.memory_usage_byte").tolist()
        if not times or (codes is not None and len(codes) != len(times)):
            raise InputError(f"{place}: its times are missing, or unlike its exit_codes. {AGAIN}")
        for number, time in enumerate(times):
            recorded = {"time": Reading(time)}
            if len(sizes) == len(times) and all(sizes):
                recorded["peak_rss"] = Reading(sizes[number], BYTES)
            code = codes[number] if codes else 0
            ended = "it was killed by a signal" if code is None else f"exit status {code}"
            yield Run(
                labels={**labels_of(entry.parameters), "variant": name, "order": str(next(order))},
                measured=Measured(recorded=recorded),
                outcome=Outcome(
                    succeeded=code == 0 if codes else None, failure="" if code == 0 else ended
                ),
            )


FORMAT = Format(
    "hyperfine",
    "hyperfine JSON",
    _recognise,
    _read,
    "hyperfine times whole processes; for each iteration use `rbstats record`.",
)
