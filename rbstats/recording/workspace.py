"""Where runs take place: their folder, environment, placeholders, cores and log."""

from __future__ import annotations

import os
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rbstats.model.findings import Finding
from rbstats.recording.client import HOST
from rbstats.recording.commands import fill, filled_command
from rbstats.recording.experiment import Variant
from rbstats.recording.process import (
    Cores,
    Ending,
    Process,
    RunFailedError,
    TimedOutError,
    running,
    temporary_folder,
)
from rbstats.recording.revisions import Revision
from rbstats.recording.server_timing import with_probe

_EXPORTED = ("seed", "block", "result", "scratch", "url")


@dataclass(frozen=True)
class Workspace:
    """What all the runs of a variant share."""

    variant: Variant
    cwd: Path
    word: str  # Its own among the variants, and fit to name a database.
    cores: Cores
    revision: Revision | None
    findings: Sequence[Finding]


@dataclass(frozen=True)
class RunContext(Workspace):
    """A workspace, with one run's log and the values of its placeholders."""

    log: Path
    scratch: Path
    port: int
    seed: int
    values: dict[str, str]

    @property
    def result(self) -> Path:
        return Path(self.values["result"])

    def environment(self, *, treated: bool = True) -> dict[str, str]:
        values = self.values
        env = dict(os.environ) | {f"RBSTATS_{name.upper()}": values[name] for name in _EXPORTED}
        env["RBSTATS_VARIANT"] = self.word
        if treated:
            env["PORT"] = values["port"]
            env |= {
                k: fill(os.path.expandvars(str(v)), values) for k, v in self.variant.env.items()
            }
        return env

    def start_measured(self, stderr: Path | None = None) -> AbstractContextManager[Process]:
        """Start the variant's server or command, which alone is pinned and probed."""
        command = filled_command(self.variant.measured, self.values)
        env = with_probe(self.environment()) if self.variant.probe else self.environment()
        cores = self.cores.measured
        return running(command, cwd=self.cwd, env=env, log=self.log, stderr=stderr, cores=cores)

    def start_load_tool(self, stdout: Path) -> AbstractContextManager[Process]:
        """It must not get the variant's environment, which is the treatment."""
        command = filled_command(self.variant.load, self.values)
        env, cores = self.environment(treated=False), self.cores.others
        return running(command, cwd=self.cwd, env=env, log=self.log, stdout=stdout, cores=cores)

    def run_untimed(self, key: str, **more_values: str) -> None:
        """Run the variant's ``build``, ``setup`` or ``check`` command, if it has one."""
        if command := filled_command(getattr(self.variant, key), self.values | more_values):
            env, cores = self.environment(), self.cores.measured + self.cores.others
            with running(command, cwd=self.cwd, env=env, log=self.log, cores=cores) as process:
                self.finish(process, f"the {key} command")

    def finish(self, process: Process, what: str) -> Ending:
        """Wait for a command that must succeed."""
        ending = process.wait(self.variant.timeout)
        if ending is None:
            raise TimedOutError(f"{what} timed out after {self.variant.timeout:g} s")
        if ending.status:
            raise RunFailedError(f"{what} {ending.in_words}")
        return ending


@contextmanager
def run_context(
    workspace: Workspace, log: Path, *, block: int, seed: int, taken_ports: Collection[int] = ()
) -> Iterator[RunContext]:
    log.unlink(missing_ok=True)
    log.touch(0o600)
    port = next(port for port in iter(_free_port, None) if port not in taken_ports)
    with temporary_folder() as scratch:
        own = {"block": block, "seed": seed, "port": port, "url": f"http://{HOST}:{port}"}
        own |= {"scratch": scratch, "result": scratch / "result"}
        values = workspace.variant.fixed_values() | {name: str(own[name]) for name in own}
        yield RunContext(
            **vars(workspace), log=log, scratch=scratch, port=port, seed=seed, values=values
        )


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])
