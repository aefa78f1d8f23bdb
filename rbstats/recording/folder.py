"""The output folder. Runs lie in it, and hold no secrets.

All else is in `.rbstats`, which loading passes over and only its owner can read.
"""

from __future__ import annotations

import json
import os
import platform
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import psutil

from rbstats import __version__
from rbstats.errors import UsageError
from rbstats.model.secrets import command_without_secrets
from rbstats.phrases import counted
from rbstats.read.storage.files import write_file
from rbstats.recording.experiment import Experiment, migrated

_OWN, _PLAN = ".rbstats", "experiment.json"
_RUN_FILE = re.compile(r"(\d+)-.*-block(\d+)\.json")


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def recording(self) -> str:
        """What tells its runs from those of any other folder."""
        return self.own("recording").read_text()

    def own(self, name: str) -> Path:
        return self.path / _OWN / name

    def keep(self, name: str, content: bytes) -> None:
        write_file(self.own(name), content, private=True)

    def log(self, name: str) -> Path:
        return self.own("logs") / f"{name}.log"

    def runs(self) -> dict[tuple[int, int], Path]:
        """The saved runs, by their variant's number and their block."""
        named = ((_RUN_FILE.fullmatch(path.name), path) for path in self.path.iterdir())
        return {(int(found[1]), int(found[2])): path for found, path in named if found}

    def set_aside(self, runs: list[Path]) -> None:
        """Keep the runs of an unfinished block where loading does not see them."""
        self.own("interrupted").mkdir(exist_ok=True)
        for run in runs:
            run.replace(self.own("interrupted") / run.name)

    def experiment(self) -> Experiment | None:
        """The one whose runs it holds."""
        with suppress(OSError, msgspec.DecodeError):
            return migrated(msgspec.json.decode(self.own(_PLAN).read_bytes(), type=Experiment))
        return None


@contextmanager
def claimed(path: Path, experiment: Experiment) -> Iterator[Folder]:
    """The folder, locked, if it is new or holds an earlier part of this very experiment."""
    if sys.platform == "win32":
        raise UsageError("recording needs Linux or macOS. On Windows, use WSL.")
    import fcntl

    folder = Folder(path)
    try:
        is_new = not path.exists() or all(each.name[0] == "." for each in path.iterdir())
        if not is_new and not folder.own(_PLAN).exists():
            raise UsageError(f"{path}: the folder holds other files. Choose a new or empty one.")
        folder.own("logs").mkdir(parents=True, exist_ok=True)
        (path / _OWN).chmod(0o700)
        lock = open(folder.own("lock"), "wb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Choose another folder.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"{path}: a recording is running there. Wait for it to end.") from None
        if is_new:
            folder.keep(_PLAN, msgspec.json.encode(experiment, order="deterministic"))
            folder.keep("machine.json", json.dumps(_machine(), indent=2).encode() + b"\n")
        elif changed := _changed(folder.experiment(), experiment):
            raise UsageError(
                f"{path}: its runs are of a different experiment, with another {changed}. Undo the "
                "change to resume them, or choose a new folder."
            )
        if is_new or not folder.own("recording").exists():
            folder.keep("recording", secrets.token_hex(6).encode())
        for draft in path.glob(".*.json.*.part"):  # Left by a kill in mid-write.
            draft.unlink()
        yield folder


def _changed(stored: Experiment | None, wanted: Experiment) -> str:
    """The first setting in which two experiments differ. Their size may."""
    if stored is None or len(stored.variants) != len(wanted.variants):
        return "number of variants"
    for old, new in [(stored, wanted), *zip(stored.variants, wanted.variants, strict=True)]:
        for key in old.__struct_fields__:
            before, after = getattr(old, key), getattr(new, key)
            if key == "name":  # `versus` of 0.1.0 named a side by its whole command.
                before, after = command_without_secrets(before), command_without_secrets(after)
            if before != after and key not in ("blocks", "allow", "variants"):
                return f"`{key}`"
    return ""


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


def machine_in_words() -> str:
    facts = _machine()
    cores, memory = counted(os.cpu_count() or 1, "core"), f"{facts['memory_gib']} GiB"
    return ", ".join(str(x) for x in (facts["processor"], cores, memory, facts["system"]) if x)
