"""OptCarrot, the NES emulator: each process prints its frames a second, and a checksum."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.model.run import Measured, Origin, Outcome, Reading, Run
from rbstats.read.formats.content import number
from rbstats.read.formats.tools.printed import Printout, printed_format, printed_runs, starts_of

_OPENING = r"^[^\S\n]*+fps: \S+ *$"


def _appears(text: str) -> bool:
    return "fps: " in text and bool(re.search(r"(?m)^[^\S\n]*+fps: \d+\.\d+ *$", text))


def _read(text: str) -> list[Run]:
    return printed_runs(text, starts_of(_OPENING, text), _run)


def _run(out: Printout) -> Iterator[Run]:
    rate = Reading(number(out.need("fps", r"fps: (\S+)")[1], f"line {out.line}"), "fps")
    outcome = Outcome()
    if checksum := out.find(r"checksum: (\d+)"):
        outcome = Outcome(succeeded=True, checksum=checksum[1], workload="optcarrot")
    origin = Origin(read_as="each fps line is one run; frames a second")
    yield Run(measured=Measured(recorded={"throughput": rate}), outcome=outcome, origin=origin)


FORMAT = printed_format(
    "optcarrot",
    "OptCarrot",
    _appears,
    _read,
    "OptCarrot prints one rate a run; for each iteration use `rbstats record`.",
)
