"""Where runs take place: a variant's folder and cores, and one run's environment and log."""

from __future__ import annotations

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model.findings import Finding
from rbstats.model.run import Run
from rbstats.phrases import listing, option
from rbstats.recording.client import HOST
from rbstats.recording.commands import WORD, fill, filled_command, last_words
from rbstats.recording.experiment import Experiment, Variant
from rbstats.recording.own_code import Worktree, code_digests, database_urls, proofs_in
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

_EXPORTED = ("seed", "block", "result", "scratch", "url")
_RUBY_FILES = Path(__file__).with_name("ruby")
_RUBY = re.compile(r"(?:j|truffle)?ruby[\d.]*")
_RUBY_TOOLS = ("bundle", "rake", "rails")
# A JIT's switch would show in `ruby -v`, and the rest differ from run to run.
_NOT_FOR_THE_VERSION = ("RUBYOPT", "RUBY_YJIT_ENABLE", "RUBY_ZJIT_ENABLE", "RBSTATS_", "PORT")
_OF_ONE_RUBY = ("GEM_HOME", "GEM_PATH", "GEM_ROOT", "RBENV_VERSION", "ASDF_RUBY_VERSION")


class Instrument(NamedTuple):
    """A file of ours for the measured Ruby to load, and the variables that it reads."""

    file: str
    env: Mapping[str, str]


@dataclass(frozen=True)
class Workspace:
    """What all the runs of a variant share."""

    variant: Variant
    cwd: Path
    cores: Cores
    tree: Worktree | None
    env: Mapping[str, str]  # Before the variant's own, which is the treatment.
    findings: Sequence[Finding]
    has_own_ruby: bool  # Whether the sides name different Rubies.
    instrument: Instrument | None = field(default=None, kw_only=True)
    keeps_logs: bool = field(default=True, kw_only=True)

    def relocated(self, text: str) -> str:
        return self.tree.relocated(text) if self.tree else text

    def files_named(self, command: str) -> set[str]:
        """The words of a command, as paths from its folder."""
        words = WORD.findall(self.relocated(fill(command, self.variant.fixed_values())))
        return {os.path.relpath(os.path.join(self.cwd, word), self.cwd) for word in words}

    def code(self) -> dict[str, str]:
        """A digest of each file that may hold what it runs."""
        words = WORD.findall(self.relocated(" ".join(self.variant.typed())))
        return code_digests(self.cwd, [*words, *filter(None, map(shutil.which, words))])

    def why_it_failed(self, log: Path, run: Run) -> str:
        """The remedy, if it is known; else what a worktree may have lacked, and what it said."""
        if known := [x for x in run.findings if x.code in ("login-failed", "page-not-reached")]:
            return (
                known[0].remedy if run.outcome.failure else f"{known[0].sentence} {known[0].remedy}"
            )
        said = f"Its log is {log}." if self.keeps_logs else ""
        if words := last_words(log, self.variant.typed(), only_errors=bool(run.requests)):
            said = f"{said} It said: {words}".lstrip()
        if self.tree and (lacking := self.tree.revision.ignored_files(self.variant.copy)):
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
    copies = {variant.name: variant.copy for variant in experiment.variants}
    with ExitStack() as stack:
        trees = {  # The cells of a matrix share one.
            name: Worktree(at, stack.enter_context(checked_out(at, copies[name], log)))
            for name, at in revisions.items()
        }
        yield workspaces_in(trees, experiment, base)


def workspaces_in(
    trees: Mapping[str, Worktree], experiment: Experiment, base: Path
) -> list[Workspace]:
    """One for each variant. ``trees`` go by the names of the variants that are revisions."""
    cores = Cores.split(experiment.cores_wanted)
    rubies_differ = len({tree.ruby_wanted for tree in trees.values()}) > 1
    words: list[str] = []
    workspaces: list[Workspace] = []
    for variant in experiment.variants:
        words.append(word := _word(variant.title, words))
        tree = trees.get(variant.name)
        cwd = tree.folder if tree else working_folder(variant, base)
        env = _inherited(tree, switch_ruby=rubies_differ)
        env["RBSTATS_VARIANT"] = word
        if variant.database:
            env |= database_urls(os.path.expandvars(variant.database), word, cwd)
        own = Workspace(variant, cwd, cores, tree, env, (), rubies_differ)
        if baseline := next((x for x in workspaces if x.variant.matrix == variant.matrix), None):
            own = replace(own, findings=list(_doubts(baseline, own)))
        workspaces.append(own)
    return _of_one_size(workspaces)


def _of_one_size(workspaces: Sequence[Workspace]) -> list[Workspace]:
    """Even the size of the environment moves the stack, and with it some timings."""
    sizes = [len(str(each.env)) for each in workspaces]
    return [
        replace(each, env={**each.env, "RBSTATS_PADDING": "x" * (max(sizes) - size)})
        for each, size in zip(workspaces, sizes, strict=True)
    ]


def _inherited(tree: Worktree | None, *, switch_ruby: bool) -> dict[str, str]:
    if tree is None:
        return dict(os.environ)
    env = {k: value if k == "HOME" else tree.relocated(value) for k, value in os.environ.items()}
    if switch_ruby and (folder := tree.installed_ruby()):
        env = {name: value for name, value in env.items() if name not in _OF_ONE_RUBY}
        env["PATH"] = f"{folder}{os.pathsep}{env.get('PATH', os.defpath)}"
    return env


def _word(title: str, taken: Sequence[str]) -> str:
    word = re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")[:30] or "work"
    while word in taken:
        word += f"_{len(taken) + 1}"
    return word


def _doubts(old: Workspace, new: Workspace) -> Iterator[Finding]:
    """Two sides should differ in their code or their settings, but not in the benchmark."""
    variant, other = new.variant, old.variant.title
    is_set_alike = _settings(old.variant) == _settings(variant)
    if not (old.tree and new.tree):
        goes_by_name = re.search(r"\{\*?variant\}|RBSTATS_VARIANT", " ".join(variant.typed()))
        if is_set_alike and old.tree == new.tree and not goes_by_name:
            yield Finding("same-revision/settings", other=other)
    elif old.tree.revision.folder == new.tree.revision.folder:
        changed = old.tree.revision.files_unlike(new.tree.revision)
        if is_set_alike and not changed:
            yield Finding("same-revision/code", other=other)
        # What a server's command names is under test, since the requests are the benchmark.
        if files := sorted(changed & old.files_named(variant.command or variant.load)):
            yield Finding("benchmark-differs/named", files=files, other=other)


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

    @property
    def _own_folder(self) -> Path:
        """Beside the scratch folder, which is the command's."""
        return self.result.parent.parent

    def _environment(self, *, treated: bool = True) -> dict[str, str]:
        env = {**self.env, **{f"RBSTATS_{name.upper()}": self.values[name] for name in _EXPORTED}}
        if treated:
            env["PORT"] = str(self.port)
            for name, value in self.variant.env.items():
                env[name] = self.relocated(fill(os.path.expandvars(str(value)), self.values))
        return env

    def start_measured(
        self, *, stdout: Path | None = None, stderr: Path | None = None, cores: Sequence[int] = ()
    ) -> AbstractContextManager[Process]:
        """Start the variant's server or command, which alone is pinned and probed."""
        command = filled_command(self.relocated(self.variant.measured), self.values)
        env, cores = self._environment(), cores or self.cores.measured
        if self.variant.probe:
            env = requiring("rbstats_probe.rb", env, self._own_folder)
        if self.instrument:
            env = requiring(self.instrument.file, env | dict(self.instrument.env), self._own_folder)
        if self.tree:
            env = requiring("rbstats_proof.rb", env, self._own_folder)
            env["RBSTATS_PROOF"] = str(self._own_folder / "proof")
        return running(
            command, cwd=self.cwd, env=env, log=self.log, stdout=stdout, stderr=stderr, cores=cores
        )

    def proved(self, run: Run) -> Run:
        """The run, with what its Ruby told of itself as it ended."""
        if self.tree is None:
            return run
        tree, title = self.tree, self.variant.title
        if proofs := proofs_in(self._own_folder / "proof"):
            run = run.with_origin(ruby=proofs[0].ruby)
            named = (self.cwd / name for name in self.files_named(self.variant.measured))
            names_its_own = any(os.path.isfile(x) and ".." not in x.parts for x in named)
            if not (tree.shows_its_code(proofs, title) or names_its_own):
                run = run.with_findings(Finding("own-code-unseen"))
        if tree.ruby_wanted and run.origin.ruby and not tree.has_wanted_ruby(run.origin.ruby):
            facts = {"wanted": tree.ruby_wanted, "ran": " ".join(run.origin.ruby.split()[:2])}
            code = "ruby-not-switched" if self.has_own_ruby else "ruby-not-as-named"
            run = run.with_findings(Finding(code, **facts))
        return run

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


def requiring(name: str, env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """An environment in which Ruby loads a file of ours.

    It is a copy in ``folder``, since RUBYOPT cannot hold a space, as the path of a package may.
    """
    copy = shutil.copy(_RUBY_FILES / name, folder)
    return {**env, "RUBYOPT": f"{env.get('RUBYOPT', '')} -r{copy}".strip()}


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
