"""Where one run takes place: its folder, environment, placeholders, cores and log."""

from __future__ import annotations

import os
import re
import shlex
import socket
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rbstats.model.findings import Finding
from rbstats.model.run import Outcome, Run
from rbstats.recording.client import HOST
from rbstats.recording.experiment import LOAD_SETTINGS, PLACEHOLDER, Variant, fill
from rbstats.recording.process import Cores, Ending, Process, running, temporary_folder
from rbstats.recording.revisions import Revision
from rbstats.recording.server_timing import with_probe

_EXPORTED = ("seed", "block", "result", "scratch", "url")
_SHELL_TOKEN = re.compile(rf"""{PLACEHOLDER.pattern}|\\[^{{]|\$\(|['"()]""")


class RunFailedError(Exception):
    """The run cannot go on. The message is stored with it, so it holds no local path."""

    def run(self) -> Run:
        return Run(outcome=Outcome(succeeded=False, failure=str(self)))


@dataclass(frozen=True)
class Site:
    """What all the runs of a variant share."""

    variant: Variant
    cwd: Path
    word: str  # Its own among the variants, and fit to name a database.
    version: int  # Of the experiment file.
    cores: Cores
    revision: Revision | None
    notes: Sequence[Finding]


@dataclass(frozen=True)
class Stage(Site):
    log: Path
    values: dict[str, str]

    @property
    def port(self) -> int:
        return int(self.values["port"])

    @property
    def seed(self) -> int:
        return int(self.values["seed"])

    @property
    def scratch(self) -> Path:
        return Path(self.values["scratch"])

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

    def start(
        self, command: str, *, measured: bool = False, more: Mapping[str, str] | None = None
    ) -> AbstractContextManager[Process]:
        """Only what is ``measured`` is pinned and probed."""
        env, cores = self.environment(), self.cores
        return running(
            filled_command(command, {**self.values, **(more or {})}, self.version),
            cwd=self.cwd,
            env=with_probe(env) if measured and self.variant.probe else env,
            log=self.log,
            cores=cores.measured if measured else cores.measured + cores.others,
        )

    def start_load_tool(self, stdout: Path) -> AbstractContextManager[Process]:
        """It must not get the variant's environment, which is the treatment."""
        command = filled_command(self.variant.load, self.values, self.version)
        env, cores = self.environment(treated=False), self.cores.others
        return running(command, cwd=self.cwd, env=env, log=self.log, stdout=stdout, cores=cores)

    def finish(self, process: Process, what: str) -> Ending:
        """Wait for a command that must succeed."""
        ending = process.wait(self.variant.timeout)
        if ending is None:
            raise RunFailedError(f"{what} timed out after {self.variant.timeout:g} s")
        if ending.status:
            raise RunFailedError(f"{what} {ending.in_words}")
        return ending

    def run_untimed(self, key: str, more: Mapping[str, str] | None = None) -> None:
        """Run the variant's ``build``, ``setup`` or ``check`` command, if it has one."""
        if command := getattr(self.variant, key):
            with self.start(command, more=more) as process:
                self.finish(process, f"the {key} command")


@contextmanager
def staged(
    site: Site, log: Path, taken_ports: Collection[int] = (), *, block: int, seed: int
) -> Iterator[Stage]:
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    port = next(port for port in iter(_free_port, None) if port not in taken_ports)
    with temporary_folder() as scratch:
        values = {
            **fixed_values(site.variant),
            "block": str(block),
            "seed": str(seed),
            "port": str(port),
            "url": f"http://{HOST}:{port}",
            "scratch": str(scratch),
            "result": str(scratch / "result"),
        }
        yield Stage(**vars(site), log=log.absolute(), values=values)


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])


def fixed_values(variant: Variant) -> dict[str, str]:
    """The placeholders that are the same in all of a variant's runs."""
    return {key: str(getattr(variant, key)) for key in LOAD_SETTINGS} | variant.run_labels()


def filled_command(command: str, values: Mapping[str, str], version: int) -> str:
    """Fill a shell command's placeholders. Version 1 lets the shell split and read labels."""
    if version == 1:
        paths = {name: shlex.quote(values[name]) for name in values.keys() & {"result", "scratch"}}
        return fill(command, {**values, **paths})
    pieces, position = [], 0
    opened = [""]  # The quotes and brackets that are open, the innermost last.
    while found := _SHELL_TOKEN.search(command, position):
        token, inside = found[0], opened[-1]
        if inside == "'" and token[0] == "\\":  # It escapes nothing there.
            token = "\\"
        pieces.append(command[position : found.start()])
        pieces.append(_quoted(values[found[1]], inside) if found[1] in values else token)
        position = found.start() + len(token)
        if token == {"(": ")", "$(": ")"}.get(inside, inside):
            opened.pop()
        elif token in {"'": (), '"': ("$(",)}.get(inside, ("'", '"', "(", "$(")):
            opened.append(token)
    return "".join(pieces) + command[position:]


def _quoted(value: str, inside: str) -> str:
    if inside == "'":
        return value.replace("'", r"'\''")
    return re.sub(r'([\\"$`])', r"\\\1", value) if inside == '"' else shlex.quote(value)
