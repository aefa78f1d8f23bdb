"""The output folder. Runs lie in it; all else is in `.rbstats`, which loading passes over."""

from __future__ import annotations

import json
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rbstats.errors import UsageError
from rbstats.read.storage.files import write_file
from rbstats.recording.experiment import Experiment
from rbstats.recording.provenance import machine

_OWN = ".rbstats"


@dataclass(frozen=True)
class Folder:
    path: Path
    recording: str  # Tells its runs from those of any other folder.

    def own(self, name: str) -> Path:
        return self.path / _OWN / name

    def run(self, file_name: str) -> Path:
        return self.path / file_name

    def log(self, name: str) -> Path:
        return self.own("logs") / f"{name}.log"

    def set_aside(self, file_name: str) -> None:
        """Keep a run of an unfinished block where loading does not see it."""
        self.own("interrupted").mkdir(exist_ok=True)
        self.run(file_name).replace(self.own("interrupted") / file_name)


@contextmanager
def claimed(path: Path, experiment: Experiment) -> Iterator[Folder]:
    """The folder, locked, if it is new or holds an earlier part of this very experiment."""
    if sys.platform == "win32":
        raise UsageError("recording needs Linux or macOS. On Windows, use WSL.")
    import fcntl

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
            write_file(own / "machine.json", json.dumps(machine(), indent=2).encode() + b"\n")
        elif changed := _changed((own / "experiment.json").read_bytes(), stored):
            raise UsageError(
                f"{path}: its runs are of a different experiment, with another {changed}. Undo the "
                "change to resume them, or choose a new folder."
            )
        if not others or not (own / "recording").exists():
            write_file(own / "recording", secrets.token_hex(6).encode())
        for draft in path.glob(".*.json.*.part"):  # Left by a kill in mid-write.
            draft.unlink()
        yield Folder(path, (own / "recording").read_text())


def _changed(stored: bytes, wanted: bytes) -> str:
    """The first setting in which two experiments differ. Their size may."""
    try:
        old, new = json.loads(stored), json.loads(wanted)
        pairs = [(old, new), *zip(old.pop("variants"), new.pop("variants"), strict=True)]
    except (ValueError, KeyError, AttributeError, TypeError):
        return "number of variants"
    changed = (key for a, b in pairs for key in a | b if a.get(key) != b.get(key))
    return next((f"`{key}`" for key in changed if key not in ("blocks", "allow")), "")
