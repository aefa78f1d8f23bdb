"""Where runs take place: a variant's folder and cores, and one run's environment and log."""

from __future__ import annotations

import os
import re
import socket
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model.findings import Finding
from rbstats.phrases import listing, option
from rbstats.recording.commands import WORD, fill, filled_command, last_words
from rbstats.recording.experiment import Experiment, Variant
from rbstats.recording.process import (
    Cores,
    Ending,
    Process,
    RunFailedError,
    TimedOutError,
    running,
    temporary_folder,
)
from rbstats.recording.revisions import Revision, checked_out

HOST = "127.0.0.1"

_EXPORTED = ("seed", "block", "result", "scratch", "url")
_PROBE_FOLDER = Path(__file__).with_name("ruby")
_RUBY = re.compile(r"(?:j|truffle)?ruby[\d.]*")
_RUBY_TOOLS = ("bundle", "rake", "rails")
# A JIT's switch would show in `ruby -v`, and the rest differ from run to run.
_NOT_FOR_THE_VERSION = ("RUBYOPT", "RUBY_YJIT_ENABLE", "RUBY_ZJIT_ENABLE", "RBSTATS_", "PORT")


@dataclass(frozen=True)
class Workspace:
    """What all the runs of a variant share."""

    variant: Variant
    cwd: Path
    word: str  # Its own among the variants, and fit to name a database.
    cores: Cores
    revision: Revision | None
    findings: Sequence[Finding]

    def why_it_failed(self, log: Path) -> str:
        """What a worktree may have lacked, and what the log ends with."""
        said = f"Its log is {log}."
        if words := last_words(log, self.variant.typed()):
            said += f" It said: {words}"
        if self.revision and (lacking := self.revision.ignored_files(self.variant.copy)):
            return (
                f"A worktree lacks ignored files: {listing(lacking, 8)}. If it needs one, copy it "
                f"in with {option('copy', lacking[0])}. {said}"
            )
        return said


def working_folder(variant: Variant, base: Path) -> Path:
    folder = base / os.path.expandvars(os.path.expanduser(variant.cwd))
    if not folder.is_dir():
        raise UsageError(f"variant {variant.title!r}: no folder {folder}. Correct `cwd`.")
    return folder.resolve()


@contextmanager
def workspaces_of(
    experiment: Experiment, base: Path, revisions: Mapping[str, Revision], log: Path
) -> Iterator[list[Workspace]]:
    """One for each variant. Worktrees last as long as the ``with`` block."""
    cores = Cores.split(experiment.cores_wanted)
    with ExitStack() as stack:
        workspaces: list[Workspace] = []
        trees: dict[str, Path] = {}  # The cells of a matrix share one.
        for variant in experiment.variants:
            if (revision := revisions.get(variant.name)) and variant.name not in trees:
                trees[variant.name] = stack.enter_context(checked_out(revision, variant.copy, log))
            cwd = trees.get(variant.name) or working_folder(variant, base)
            word = _word(variant.title, [each.word for each in workspaces])
            baseline = next(v for v in experiment.variants if v.matrix == variant.matrix)
            findings = [] if baseline is variant else list(_doubts(baseline, variant, revisions))
            workspaces.append(Workspace(variant, cwd, word, cores, revision, findings))
        yield workspaces


def _word(title: str, taken: Sequence[str]) -> str:
    word = re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")[:30] or "work"
    while word in taken:
        word += f"_{len(taken) + 1}"
    return word


def _doubts(old: Variant, new: Variant, revisions: Mapping[str, Revision]) -> Iterator[Finding]:
    """Two sides should differ in their code or their settings, but not in the benchmark."""
    before, after = revisions.get(old.name), revisions.get(new.name)
    is_set_alike = _settings(old) == _settings(new)
    if not (before and after):
        goes_by_name = re.search(r"\{\*?variant\}|RBSTATS_VARIANT", " ".join(new.typed()))
        if is_set_alike and before == after and not goes_by_name:
            yield Finding("same-revision/settings", other=old.title)
    elif before.folder == after.folder:
        changed = before.files_unlike(after)
        if is_set_alike and not changed:
            yield Finding("same-revision/code", other=old.title)
        # What a server's command names is under test, since the requests are the benchmark.
        benchmark = WORD.findall(fill(new.command or new.load, new.fixed_values()))
        if files := sorted(changed.intersection(map(os.path.normpath, benchmark))):
            yield Finding("benchmark-differs/named", files=files, other=old.title)


def _settings(variant: Variant) -> tuple[Variant, list[str]]:
    """All that could make its runs differ, but for its name and its revision."""
    labels = {key: value for key, value in variant.fixed_values().items() if key != "variant"}
    unnamed = structs.replace(variant, name="", git="", check="", labels={})
    return unnamed, [fill(text, labels) for text in unnamed.typed()]


@dataclass(frozen=True)
class RunContext(Workspace):
    """A workspace, with one run's log and the values of its placeholders."""

    log: Path
    port: int
    seed: int
    values: dict[str, str]

    @property
    def result(self) -> Path:
        return Path(self.values["result"])

    def _environment(self, *, treated: bool = True) -> dict[str, str]:
        env = dict(os.environ, RBSTATS_VARIANT=self.word)
        env |= {f"RBSTATS_{name.upper()}": self.values[name] for name in _EXPORTED}
        if treated:
            env["PORT"] = str(self.port)
            for name, value in self.variant.env.items():
                env[name] = fill(os.path.expandvars(str(value)), self.values)
        return env

    def start_measured(self, stderr: Path | None = None) -> AbstractContextManager[Process]:
        """Start the variant's server or command, which alone is pinned and probed."""
        command = filled_command(self.variant.measured, self.values)
        env = with_probe(self._environment()) if self.variant.probe else self._environment()
        cores = self.cores.measured
        return running(command, cwd=self.cwd, env=env, log=self.log, stderr=stderr, cores=cores)

    def start_load_tool(self, stdout: Path) -> AbstractContextManager[Process]:
        """It must not get the variant's environment, which is the treatment."""
        command = filled_command(self.variant.load, self.values)
        env, cores = self._environment(treated=False), self.cores.others
        return running(command, cwd=self.cwd, env=env, log=self.log, stdout=stdout, cores=cores)

    def run_untimed(self, key: str, **more_values: str) -> None:
        """Run the variant's ``build``, ``setup`` or ``check`` command, if it has one."""
        if command := filled_command(getattr(self.variant, key), self.values | more_values):
            env, cores = self._environment(), self.cores.measured + self.cores.others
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

    def ruby_version(self, process: Process) -> str:
        """``ruby -v`` of the Ruby that was seen running, or else that the command names."""
        words = fill(self.variant.measured, self.values).split()
        first = next(
            (word for word in words if "=" not in word and word not in ("exec", "env")), ""
        )
        named = "ruby" if os.path.basename(first) in _RUBY_TOOLS else first
        # A version manager's shim picks by folder and environment.
        env = [x for x in self._environment().items() if not x[0].startswith(_NOT_FOR_THE_VERSION)]
        for program in (*process.programs, named):
            if _RUBY.fullmatch(os.path.basename(program)):
                return _printed_version(program, self.cwd, tuple(env))
        return ""


@lru_cache(maxsize=64)
def _printed_version(ruby: str, cwd: Path, env: tuple[tuple[str, str], ...]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(
            [ruby, "--version"], cwd=cwd, env=dict(env), capture_output=True, timeout=30, check=True
        )
        return printed.stdout.decode(errors="replace").strip().partition("\n")[0][:200]
    return ""


def with_probe(env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which Ruby loads the probe. RUBYOPT could not hold a path with a space."""
    return {
        **env,
        "RUBYLIB": os.pathsep.join(filter(None, (env.get("RUBYLIB"), str(_PROBE_FOLDER)))),
        "RUBYOPT": f"{env.get('RUBYOPT', '')} -rrbstats_probe".strip(),
    }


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
        yield RunContext(**vars(workspace), log=log, port=port, seed=seed, values=values)


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])
