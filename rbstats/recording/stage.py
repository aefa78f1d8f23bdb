"""Where one run takes place: its folder, environment, placeholders and log."""

from __future__ import annotations

import os
import shlex
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rbstats.recording.client import HOST
from rbstats.recording.experiment import LOAD_SETTINGS, Variant, fill
from rbstats.recording.process import Ending, Process, running

_EXPORTED = ("seed", "block", "result", "scratch", "url")


class RunFailedError(Exception):
    """The run cannot go on. The message is stored with it, so it holds no local path."""


@dataclass(frozen=True)
class Stage:
    variant: Variant
    folder: Path  # Of the experiment file.
    log: Path
    scratch: Path
    values: dict[str, str]

    @property
    def port(self) -> int:
        return int(self.values["port"])

    @property
    def result(self) -> Path:
        return Path(self.values["result"])

    def start(
        self,
        command: str,
        *,
        treated: bool = True,
        stdout: Path | None = None,
        more: Mapping[str, str] | None = None,
    ) -> AbstractContextManager[Process]:
        """``treated`` commands get the variant's environment; a load tool must not."""
        values = {**self.values, **(more or {})}
        env = dict(os.environ) | {f"RBSTATS_{name.upper()}": values[name] for name in _EXPORTED}
        if treated:
            env["PORT"] = values["port"]
            env |= {
                k: fill(os.path.expandvars(str(v)), values) for k, v in self.variant.env.items()
            }
        quoted = values | {name: shlex.quote(values[name]) for name in ("result", "scratch")}
        cwd = working_folder(self.variant, self.folder)
        return running(fill(command, quoted), cwd=cwd, env=env, log=self.log, stdout=stdout)

    def finish(self, process: Process, what: str) -> Ending:
        """Wait for a command that must succeed."""
        ending = process.wait(self.variant.timeout)
        if ending is None:
            raise RunFailedError(f"{what} timed out after {self.variant.timeout:g} s")
        if ending.status:
            raise RunFailedError(f"{what} {ending.in_words}")
        return ending

    def set_up(self) -> None:
        if self.variant.setup:
            with self.start(self.variant.setup) as process:
                self.finish(process, "the setup command")


def working_folder(variant: Variant, folder: Path) -> Path:
    return folder / os.path.expandvars(os.path.expanduser(variant.cwd))


@contextmanager
def staged(variant: Variant, folder: Path, log: Path, *, block: int, seed: int) -> Iterator[Stage]:
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="rbstats-", ignore_cleanup_errors=True) as scratch:
        values = {
            **{key: str(getattr(variant, key)) for key in LOAD_SETTINGS},
            **variant.run_labels(),
            "block": str(block),
            "seed": str(seed),
            "port": str(port),
            "url": f"http://{HOST}:{port}",
            "scratch": scratch,
            "result": os.path.join(scratch, "result"),
        }
        yield Stage(variant, folder, log.absolute(), Path(scratch), values)
