"""The output folder. Runs lie in it; all else is in `.rbstats`, which loading passes over."""

from __future__ import annotations

import fcntl
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil

from rbstats import __version__
from rbstats.errors import UsageError
from rbstats.recording.experiment import Experiment
from rbstats.storage.files import write_file

_OWN = ".rbstats"


@dataclass(frozen=True)
class Folder:
    path: Path

    def run(self, file_name: str) -> Path:
        return self.path / file_name

    def log(self, name: str) -> Path:
        return self.path / _OWN / "logs" / f"{name}.log"


@contextmanager
def claimed(path: Path, experiment: Experiment) -> Iterator[Folder]:
    """The folder, locked, if it is new or holds an earlier part of this very experiment."""
    own = path / _OWN
    try:
        others = [each for each in path.iterdir() if each.name[0] != "."] if path.exists() else []
        if others and not (own / "experiment.json").exists():
            raise UsageError(f"{path}: the folder holds other files. Choose a new or empty one.")
        own.mkdir(parents=True, exist_ok=True)
        lock = open(own / "lock", "wb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Choose another folder.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{path}: a recording is running there. Wait for it to end.") from None
        stored = msgspec.json.encode(experiment, order="deterministic")
        if not others:
            write_file(own / "experiment.json", stored)
            write_file(own / "machine.json", json.dumps(_machine(), indent=2).encode() + b"\n")
        elif (own / "experiment.json").read_bytes() != stored:
            raise UsageError(
                f"{path}: its runs are of a different experiment. Restore the experiment file to "
                "resume them, or choose a new folder."
            )
        for draft in path.glob(".*.json.*.part"):  # Left by a kill in mid-write.
            draft.unlink()
        yield Folder(path)


def _machine() -> dict[str, object]:
    """What a reader needs to know of the machine, without its name."""
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(":")[2].strip()
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor,
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        "rbstats": __version__,
    }
