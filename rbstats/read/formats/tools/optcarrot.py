"""OptCarrot, the NES emulator: each process prints its frames a second, and a checksum."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rbstats.model.run import Measured, Measurement, Origin, Run
from rbstats.read.formats.content import number
from rbstats.read.formats.tools.printed import Printout, printed_format, printed_runs, starts_of


def _appears(text: str) -> bool:
    return "fps: " in text and bool(re.search(r"(?m)^[^\S\n]*+fps: \d+\.\d+ *$", text))


def _read(text: str) -> list[Run]:
    return printed_runs(text, starts_of(text, r"^[^\S\n]*+fps: \S+ *$"), _run)


def _run(out: Printout) -> Iterator[Run]:
    rate = Measurement(number(out.need("fps", r"(\S+)")[1], f"line {out.line}"), "fps")
    origin = Origin(read_as="each fps line is one run; frames a second")
    run = Run(measured=Measured(recorded={"throughput": rate}), origin=origin)
    if checksum := out.find(r"checksum: (\d+)"):
        run = run.with_outcome(succeeded=True, checksum=checksum[1], workload="optcarrot")
    yield run


FORMAT = printed_format("optcarrot", "OptCarrot", _appears, _read)
