"""Before the first run: a place for each variant, its build and check, and a trial."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rbstats.errors import UsageError, naming
from rbstats.model.findings import Finding
from rbstats.phrases import listing, option
from rbstats.read.screening import screen
from rbstats.recording.experiment import LOAD_SETTINGS, Experiment, Variant
from rbstats.recording.folder import Folder
from rbstats.recording.process import Cores
from rbstats.recording.recorder import make_run
from rbstats.recording.revisions import (
    Revision,
    checked_out,
    ignored_files,
    resolve,
    revision_notes,
)
from rbstats.recording.server_run import booted
from rbstats.recording.stage import RunFailedError, Site, Stage, staged

_TRIAL_REQUESTS, _TRIAL_SECONDS = 20, 15.0
_LOG_END_BYTES = 2**16
# A backtrace, and what a server says when we stop it.
_UNTELLING = re.compile(r"^\s|^\S+:\d+:in [`'][^'`]*'$|SIGTERM|puma shutdown|Gracefully|Goodbye")


def working_folder(variant: Variant, base: Path) -> Path:
    folder = base / os.path.expandvars(os.path.expanduser(variant.cwd))
    if not folder.is_dir():
        raise UsageError(f"variant {variant.title!r}: no folder {folder}. Correct `cwd`.")
    return folder.resolve()


def revisions_of(experiment: Experiment, base: Path, output: Path) -> dict[str, Revision]:
    """By the name of each variant that has one."""
    variants = {variant.name: variant for variant in experiment.variants if variant.git}
    return {
        name: resolve(variant.git, working_folder(variant, base), leaving_out=output)
        for name, variant in variants.items()
    }


@contextmanager
def sites_of(
    experiment: Experiment, base: Path, revisions: Mapping[str, Revision], folder: Folder
) -> Iterator[list[Site]]:
    """One for each variant. Worktrees last as long as the ``with`` block."""
    cores, first = Cores.split(experiment.cores_wanted), experiment.variants[0]
    with ExitStack() as stack:
        sites: list[Site] = []
        trees: dict[str, Path] = {}
        for variant in experiment.variants:
            name, notes = variant.name, list[Finding]()
            if (revision := revisions.get(name)) and name not in trees:
                tree = checked_out(revision, variant.copy, folder.log("git"))
                trees[name] = stack.enter_context(tree)
            if revision and name != first.name and first.name in revisions:
                names, command = (first.name, name), variant.server or variant.command
                notes += revision_notes(names, revisions[first.name], revision, command)
            cwd = trees.get(name) or working_folder(variant, base)
            word = _word(variant.title, [site.word for site in sites])
            sites.append(Site(variant, cwd, word, experiment.version, cores, revision, notes))
        yield sites


def _word(title: str, taken: Sequence[str]) -> str:
    word = re.sub(r"[^a-z0-9]+", "_", title.lower()).strip("_")[:30] or "work"
    while word in taken:
        word += f"_{len(taken) + 1}"
    return word


def prepare(sites: Sequence[Site], folder: Folder, seed: int, say: Callable[[str], None]) -> None:
    """Build each variant and prove its treatment, before any time is spent on runs."""
    # Cells that differ only in their load share one build and check.
    treatments = {_treatment(site.variant): site for site in sites}
    for key, doing, work in (("build", "Building", _build), ("check", "Checking", _check)):
        for site in treatments.values():
            if getattr(site.variant, key):
                say(f"{doing} {site.variant.title}")
                with _trying(site, key, folder, seed) as stage:
                    work(stage)


def _treatment(variant: Variant) -> str:
    cell = {k: v for k, v in variant.matrix.items() if k not in LOAD_SETTINGS}
    return repr((variant.name, variant.labels, cell))


@contextmanager
def _trying(site: Site, what: str, folder: Folder, seed: int) -> Iterator[Stage]:
    log = folder.log(what)
    with naming(f"variant {site.variant.title!r} failed its {what}"):
        try:
            with staged(site, log, block=0, seed=seed) as stage:
                yield stage
        except RunFailedError as error:
            raise UsageError(f"{error}. {why_it_failed(site, log)}") from None


def _build(stage: Stage) -> None:
    stage.run_untimed("build")


def _check(stage: Stage) -> None:
    stage.run_untimed("setup")
    if stage.variant.server and re.search(r"\{(pid|url|port)\}", stage.variant.check):
        with booted(stage) as (server, _):
            stage.run_untimed("check", {"pid": str(server.main_pid())})
    else:
        stage.run_untimed("check")


def seconds_of_a_run(site: Site, folder: Folder, seed: int) -> tuple[float, bool]:
    """From a short trial, and whether that is only a lower bound."""
    variant = site.variant
    warmup, requests = min(variant.warmup, _TRIAL_REQUESTS), min(variant.requests, _TRIAL_REQUESTS)
    short = structs.replace(variant, warmup=warmup, requests=requests, gc_samples=0, setup="")
    if is_cut := not variant.mix and variant.timeout > _TRIAL_SECONDS:
        short = structs.replace(short, timeout=_TRIAL_SECONDS)
    began = time.monotonic()
    with _trying(site, "trial run", folder, seed) as stage, site.cores.kept_clear():
        stage.run_untimed("setup")
        run = make_run(replace(stage, variant=short))
        if is_cut and "timed out" in run.outcome.failure:
            return time.monotonic() - began, True
        if rejection := screen([run])[0].outcome.rejection:
            raise RunFailedError(rejection.clause)
    seconds = time.monotonic() - began
    if variant.mix and run.requests and (span := run.requests.span()):
        seconds += (variant.warmup + variant.requests - warmup - requests) * span / requests
    return seconds, False


def why_it_failed(site: Site, log: Path) -> str:
    """The last thing in the log that is no backtrace, and what a worktree may have lacked."""
    with open(log, "rb") as stream:
        stream.seek(max(0, log.stat().st_size - _LOG_END_BYTES))
        lines = stream.read().decode(errors="replace").splitlines()
    telling = [line for line in lines if line.strip() and not _UNTELLING.search(line)]
    errors = [line for line in telling if re.search(r"Error|Exception|NotFound", line)]
    sentences = [f"Its log is {log}."]
    if said := (errors or telling or [line.strip() for line in lines if line.strip()])[-1:]:
        sentences.append(f"It said: {said[0] if len(said[0]) < 300 else f'...{said[0][-300:]}'}")
    if site.revision and (lacking := ignored_files(site.revision, site.variant.copy)):
        sentences.insert(
            0,
            f"A worktree lacks ignored files: {listing(lacking, 8)}. If it needs one, copy it in "
            f"with {option('copy', lacking[0])}.",
        )
    return " ".join(sentences)
