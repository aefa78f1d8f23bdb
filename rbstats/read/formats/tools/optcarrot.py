"""OptCarrot, the NES emulator: each process prints its frames a second, and a checksum."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.read.formats.fields import number
from rbstats.read.formats.tools.printed import printed_format, printouts, starts_of

_OPENING = r"^[^\S\n]*+fps: \S+ *$"


def _appears(text: str) -> bool:
    return "fps: " in text and bool(re.search(r"(?m)^[^\S\n]*+fps: \d+\.\d+ *$", text))


def _read(text: str) -> Iterator[Run]:
    for out in printouts(text, starts_of(_OPENING, text)):
        rate = Reading(number(out.need("fps", r"fps: (\S+)")[1], f"line {out.line}"), "fps")
        checksum = out.find(r"checksum: (\d+)")
        yield out.own(
            Run(
                measured=Measured(recorded={"throughput": rate}),
                outcome=Outcome(succeeded=True, checksum=checksum[1], workload="optcarrot")
                if checksum
                else Outcome(),
                origin=Origin(read_as="each fps line is one run; frames a second"),
            )
        )


FORMAT = printed_format(
    "optcarrot",
    "OptCarrot",
    _appears,
    _read,
    "OptCarrot prints one rate a run; for each iteration use `rbstats record`.",
)
