"""``versus``: write an experiment of two sides, record it until decided, and compare."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.gate import Limits
from rbstats.errors import UsageError
from rbstats.phrases import option
from rbstats.recording import tracing
from rbstats.recording.api import record_experiment
from rbstats.recording.commands import shown_command
from rbstats.recording.opening import output_folder
from rbstats.recording.plan import comparison_so_far
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import Recorder
from rbstats.recording.settings import settings_for, stopping, written

_BLOCKS = 40
_LONGEST_NAME = 50


def versus(
    baseline: str,
    candidate: str,
    *,
    git: bool = False,
    server: str | None = None,
    command: str | None = None,
    path: str | Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    login: str | None = None,
    fields: Mapping[str, str] | None = None,
    mix_from: str | os.PathLike[str] | None = None,
    ready: str | None = None,
    requests: int | None = None,
    warmup: int | None = None,
    rate: float | None = None,
    probe: bool | None = None,
    pin: bool | None = None,
    build: str | None = None,
    setup: str | None = None,
    copy: str | Sequence[str] | None = None,
    database: str | None = None,
    blocks: int | None = None,
    metric: str | None = None,
    alpha: float | str | None = None,
    margin: float | str | None = None,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    explain: bool | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> CompareResult:
    """Measure two commands, two servers or two git revisions until the answer is known.

    Servers are up together, and take turns at single requests on one core. What is left out here
    is taken from ``rbstats.toml``, if the current folder has one.

    Args:
        baseline: A shell command: a server if there is a ``path``, or else a program to time.
            With ``server`` or ``command``, it is a name, which fills ``{variant}`` there.
        candidate: The same, for the other side.
        git: The two are revisions, each run in a temporary worktree. ``"."`` is the working tree.
        server: The command that starts either side's server on ``{port}``.
        command: The command to time on either side.
        path: The path or paths to request. ``"POST /posts title=Hello"`` posts a form.
        headers: Headers for every request. ``$NAME`` in one is read from the environment.
        login: The path of a page whose form logs in.
        fields: What to type into that form, where ``$NAME`` works too.
        mix_from: A log, whose GET requests are sent in their proportions.
        ready: The path that answers once the server has booted; by default, the first.
        requests: How many to measure in each run; by default, a trial run chooses.
        warmup: How many to send before those (40).
        rate: Requests a second, which arrive at random whatever the server does.
        probe: Whether Ruby reports each request's queries, allocations and GC (yes).
        pin: Whether to keep both sides on one core; by default, servers but not commands.
        build: A command to run once on each side, such as ``bundle install``.
        setup: A command to run before each run, untimed, such as one that restores a database.
        copy: Ignored files or folders, such as ``.env``, to copy into each worktree.
        database: A database server's URL, from which each side gets databases of its own.
        blocks: The most pairs of runs to make (40).
        metric: The metric that decides, as in ``compare``; so are the next four.
        alpha: The chance of a false alarm (0.05), over all the looks at the runs.
        margin: The change within which the sides are ``equivalent`` (0.02).
        fail_if_worse: Adds a gate, and records until that is settled.
        allow: The codes of findings that need not stop a pass, such as ``same-revision``.
        explain: Whether to trace Ruby for the ``causes``; by default, only if the news is bad.
        output: A folder in which to keep the runs, and from which to resume.
        progress: Whether to tell how it goes, on stderr or in the notebook.

    Returns:
        What ``compare`` gives for the runs.

    Example:
        >>> result = rbstats.versus("sleep 0.1", "true", blocks=6, progress=False)
        >>> result.verdict
        'better'
    """
    sides, shown = (baseline, candidate), Progress(shown=progress)
    app: dict[str, Any] = {"server": server, "command": command, "pin": pin, "build": build}
    app |= {"setup": setup, "copy": copy, "database": database, "path": path, "headers": headers}
    app |= {"login": login, "fields": fields, "mix_from": mix_from, "ready": ready}
    app |= {"requests": requests, "warmup": warmup, "probe": probe, "rate": rate}
    rule: dict[str, Any] = {"blocks": blocks, "metric": metric, "alpha": alpha, "margin": margin}
    rule |= {"fail_if_worse": fail_if_worse, "allow": allow}
    experiment, source = written(two_sides(sides, app, rule, shown, git=git))
    with output_folder(output, "versus", shown) as runs:

        def trace(recorder: Recorder) -> None:
            if explain is not False:
                so_far = comparison_so_far(experiment, runs.path)
                if (sign := tracing.direction_of(so_far)) > 0 or explain:
                    tracing.explain(recorder, so_far.comparisons[0], sign, asked=bool(explain))

        record_experiment(experiment, Path.cwd(), runs.path, shown, source=source, then=trace)
        result = comparison_so_far(experiment, runs.path)
        runs.is_wanted |= "error-printed" in result.doubts or any(
            x.rejected for x in result.batches
        )
    return result


def two_sides(
    sides: Sequence[str],
    app: Mapping[str, Any],
    rule: Mapping[str, Any],
    progress: Progress,
    *,
    git: bool,
) -> dict[str, Any]:
    """The experiment file's content. ``rule`` holds the options that say when to stop."""
    is_server: bool | None = bool(app.get("server"))
    if not (is_server or app.get("command")):
        asks = app.get("path") or app.get("mix_from") or any("{port}" in str(x) for x in sides)
        is_server = None if git else bool(asks)
    top, defaults = settings_for(app, is_server, progress, git=git)
    shared = defaults.get("server") or defaults.get("command")
    _check_sides(sides, shared, git=git)
    key = "git" if git else None if shared else "server" if is_server else "command"
    return stopping(top, _BLOCKS, rule) | {
        "defaults": defaults,
        "variants": variants_of(sides, key),
    }


def _check_sides(sides: Sequence[str], shared: str | None, *, git: bool) -> None:
    """``shared`` is the server or command that both run, if there is one."""
    if not all(isinstance(side, str) and side.strip() for side in sides):
        raise UsageError("a side is empty. Name two commands, or two revisions.")
    if git and not shared:
        raise UsageError(
            f"two revisions need something to run. Give {option('server')} or {option('command')}."
        )
    if shared and not git and "variant" not in shared.lower():
        raise UsageError(
            f"both sides would run the same thing. Add {option('git', True)} if they are "
            "revisions, or put {variant} in the command, where each side's name is to go."
        )


def variants_of(sides: Sequence[str], key: str | None) -> list[dict[str, str]]:
    """``key`` is the setting that a side's text gives, if it is more than a name."""
    if key in ("server", "command"):
        first, second = _short_names(sides)
    else:
        first, second = ("working tree" if key and x == "." else " ".join(x.split()) for x in sides)
    names = first, f"{second} again" if first == second else second
    pairs = zip(names, sides, strict=True)
    return [{"name": name} | ({key: side} if key else {}) for name, side in pairs]


def _short_names(commands: Sequence[str]) -> list[str]:
    """The commands, or else the words in which they differ, if those are short and hide nothing."""
    old, new = (shown_command(command).split() for command in commands)
    whole = [" ".join(old), " ".join(new)]
    for end in (0, -1):
        while old and new and old[end] == new[end]:
            del old[end], new[end]
    for names in (whole, [" ".join(old), " ".join(new)]):
        if all(0 < len(name) <= _LONGEST_NAME and "***" not in name for name in names):
            return names
    return ["baseline", "candidate"]
