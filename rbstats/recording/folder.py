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
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec
import psutil

from rbstats import __version__
from rbstats.errors import UsageError
from rbstats.phrases import counted
from rbstats.read.storage.files import write_file
from rbstats.recording.experiment import Experiment, Variant, migrated

TRIED = "tried.json"
_OWN, _PLAN, _CODE = ".rbstats", "experiment.json", "code.json"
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

    def set_aside(self, blocks: Collection[int]) -> list[int]:
        """Keep any runs of these blocks where loading does not see them. Gives their blocks."""
        found = {key: path for key, path in self.runs().items() if key[1] in blocks}
        for path in found.values():
            self.own("interrupted").mkdir(exist_ok=True)
            path.replace(self.own("interrupted") / path.name)
        return sorted({block for _, block in found})

    def experiment(self) -> Experiment | None:
        """The one whose runs it holds."""
        with suppress(OSError, msgspec.DecodeError):
            return migrated(msgspec.json.decode(self.own(_PLAN).read_bytes(), type=Experiment))
        return None

    def variants_as_tried(self) -> list[Variant]:
        """With the load that a trial run chose; none if there has been no trial."""
        with suppress(FileNotFoundError):
            return msgspec.json.decode(self.own(TRIED).read_bytes(), type=list[Variant])
        return []

    def begin(self, experiment: Experiment) -> Path | None:
        """Start a recording. Gives the place to which any earlier runs were moved."""
        earlier = None
        if runs := list(self.runs().values()):
            earlier = next(x for n in count(1) if not (x := self.own(f"earlier/{n}")).exists())
            (earlier / _OWN).mkdir(parents=True)
            for path in (*runs, self.own(_PLAN)):
                path.replace(earlier / path.relative_to(self.path))
        for name in (TRIED, _CODE):
            self.own(name).unlink(missing_ok=True)
        if experiment.shuffle_seed is None:
            experiment = msgspec.structs.replace(experiment, shuffle_seed=secrets.randbits(31))
        self.keep(_PLAN, msgspec.json.encode(experiment, order="deterministic"))
        self.keep("machine.json", json.dumps(_machine(), indent=2).encode() + b"\n")
        self.keep("recording", secrets.token_hex(6).encode())
        return earlier

    def other_setting(self, wanted: Experiment) -> str:
        """The first in which its experiment differs. The number of blocks may."""
        if (stored := self.experiment()) is None or len(stored.variants) != len(wanted.variants):
            return "number of variants"
        free = ("blocks", "allow", "variants", "shuffle_seed" * (wanted.shuffle_seed is None))
        for old, new in [(stored, wanted), *zip(stored.variants, wanted.variants, strict=True)]:
            for key in old.__struct_fields__:
                if getattr(old, key) != getattr(new, key) and key not in free:
                    return f"`{key}`"
        return ""

    def other_code(self, digests: Mapping[str, str]) -> str | None:
        """The first file that has changed since its runs were made; None if that is unknown."""
        if not self.own(_CODE).exists():
            return None
        stored = json.loads(self.own(_CODE).read_bytes())
        return next((x for x in stored | digests if stored.get(x) != digests.get(x)), "")

    def keep_code(self, digests: Mapping[str, str]) -> None:
        self.keep(_CODE, json.dumps(digests).encode())


@contextmanager
def claimed(path: Path) -> Iterator[Folder]:
    """The folder, locked, if it is new or holds a recording."""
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
        if not folder.own("recording").exists():
            folder.keep("recording", secrets.token_hex(6).encode())
        for draft in path.glob(".*.json.*.part"):  # Left by a kill in mid-write.
            draft.unlink()
        yield folder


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
