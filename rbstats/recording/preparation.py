"""Before the first run: a workspace for each variant, its build and check, and a trial."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.model.findings import Finding
from rbstats.model.secrets import without_secrets
from rbstats.read.screening import screen
from rbstats.recording.commands import WORD, fill
from rbstats.recording.experiment import LOAD_SETTINGS, Experiment, Variant
from rbstats.recording.folder import Folder
from rbstats.recording.printed import why_it_failed
from rbstats.recording.process import Cores, RunFailedError, TimedOutError
from rbstats.recording.recorder import whole_run
from rbstats.recording.revisions import Revision, checked_out, resolve
from rbstats.recording.server_run import booted
from rbstats.recording.workspace import RunContext, Workspace, run_context

_TRIAL_REQUESTS, _TRIAL_SECONDS = 20, 15.0


def _working_folder(variant: Variant, base: Path) -> Path:
    folder = base / os.path.expandvars(os.path.expanduser(variant.cwd))
    if not folder.is_dir():
        raise UsageError(f"variant {variant.title!r}: no folder {folder}. Correct `cwd`.")
    return folder.resolve()


def revisions_of(experiment: Experiment, base: Path, output: Path) -> dict[str, Revision]:
    """By the name of each variant that has one."""
    variants = {variant.name: variant for variant in experiment.variants if variant.git}
    return {
        name: resolve(variant.git, _working_folder(variant, base), leaving_out=output)
        for name, variant in variants.items()
    }


@contextmanager
def workspaces_of(
    experiment: Experiment, base: Path, revisions: Mapping[str, Revision], folder: Folder
) -> Iterator[list[Workspace]]:
    """One for each variant. Worktrees last as long as the ``with`` block."""
    cores = Cores.split(experiment.cores_wanted)
    with ExitStack() as stack:
        workspaces: list[Workspace] = []
        trees: dict[str, Path] = {}
        for variant in experiment.variants:
            if (revision := revisions.get(variant.name)) and variant.name not in trees:
                tree = checked_out(revision, variant.copy, folder.log("git"))
                trees[variant.name] = stack.enter_context(tree)
            cwd = trees.get(variant.name) or _working_folder(variant, base)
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


def prepare(
    workspaces: Sequence[Workspace], folder: Folder, seed: int, say: Callable[[str], None]
) -> None:
    """Build each variant and prove its treatment, before any time is spent on runs."""
    # Cells that differ only in their load share one build and check.
    treatments = {_treatment(each.variant): each for each in workspaces}.values()
    for workspace in (each for each in treatments if each.variant.build):
        say(f"Building {workspace.variant.title}")
        with _trying(workspace, "build", folder, seed) as context:
            context.run_untimed("build")
    for workspace in (each for each in treatments if each.variant.check):
        say(f"Checking {workspace.variant.title}")
        with _trying(workspace, "check", folder, seed) as context:
            context.run_untimed("setup")
            if context.variant.server and re.search(r"\{(pid|url|port)\}", context.variant.check):
                with booted(context) as (server, _):
                    context.run_untimed("check", pid=str(server.main_pid()))
            else:
                context.run_untimed("check")


def _treatment(variant: Variant) -> str:
    cell = {k: v for k, v in variant.matrix.items() if k not in LOAD_SETTINGS}
    return repr((variant.name, variant.labels, cell))


@contextmanager
def _trying(workspace: Workspace, what: str, folder: Folder, seed: int) -> Iterator[RunContext]:
    try:
        with run_context(workspace, log := folder.log(what), block=0, seed=seed) as context:
            yield context
    except RunFailedError as error:
        raise UsageError(
            f"variant {workspace.variant.title!r} failed its {what}: "
            f"{without_secrets(str(error))}. {why_it_failed(workspace, log)}"
        ) from None


def seconds_of_a_run(workspace: Workspace, folder: Folder, seed: int) -> tuple[float, bool]:
    """From a short trial, and whether that is only a lower bound."""
    variant = workspace.variant
    warmup, requests = min(variant.warmup, _TRIAL_REQUESTS), min(variant.requests, _TRIAL_REQUESTS)
    timeout = variant.timeout if variant.mix else min(variant.timeout, _TRIAL_SECONDS)
    short = structs.replace(
        variant, warmup=warmup, requests=requests, timeout=timeout, gc_samples=0
    )
    began = time.monotonic()
    with _trying(workspace, "trial run", folder, seed) as context, workspace.cores.kept_clear():
        context.run_untimed("setup")
        try:
            run = whole_run(replace(context, variant=short))
        except TimedOutError:
            if timeout == variant.timeout:
                raise
            return time.monotonic() - began, True
        if rejection := screen([run])[0].outcome.rejection:
            raise RunFailedError(rejection.clause)
    seconds = time.monotonic() - began
    if variant.mix and run.requests and (span := run.requests.span()):
        seconds += (variant.warmup + variant.requests - warmup - requests) * span / requests
    return seconds, False
