"""``versus``: write an experiment of two sides, record it until decided, and compare."""

from __future__ import annotations

import os
import shutil
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.gate import Limits
from rbstats.analysis.inputs import as_list
from rbstats.errors import UsageError, naming
from rbstats.model.secrets import command_without_secrets
from rbstats.phrases import option
from rbstats.recording.api import Progress, record_experiment
from rbstats.recording.commands import shown_command
from rbstats.recording.experiment import VERSION, experiment_of
from rbstats.recording.folder import Folder
from rbstats.recording.plan import comparison_so_far

_Path = str | os.PathLike[str]
_USUAL_LOAD = {"turn": 1, "pin": True, "probe": True, "warmup": 40, "requests": 200}
_LONGEST_NAME = 50
_SEEDS = [1, 2, 3, 4, 5]  # So that the verdict is not of one order of the requests.


def versus(
    baseline: str,
    candidate: str,
    *,
    git: bool = False,
    server: str | None = None,
    command: str | None = None,
    path: str | Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    ready: str | None = None,
    requests: int | None = None,
    warmup: int | None = None,
    probe: bool | None = None,
    pin: bool | None = None,
    build: str | None = None,
    setup: str | None = None,
    copy: str | Sequence[str] | None = None,
    blocks: int = 40,
    metric: str | None = None,
    alpha: float | str | None = None,
    margin: float | str | None = None,
    fail_if_worse: Limits | None = None,
    allow: str | Sequence[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> CompareResult:
    """Measure two commands, two servers or two git revisions until the answer is known.

    Servers are up together, and take turns at single requests on one core.

    Args:
        baseline: A shell command: a server if there is a ``path``, or else a program to time.
            With ``server`` or ``command``, it is a name, which fills ``{variant}`` there.
        candidate: The same, for the other side.
        git: The two are revisions, each run in a temporary worktree. ``"."`` is the working tree.
        server: The command that starts either side's server on ``{port}``.
        command: The command to time on either side.
        path: The path or paths to request.
        headers: Headers for every request.
        ready: The path that answers once the server has booted; by default, the first.
        requests: How many to measure in each run (200).
        warmup: How many to send before those (40).
        probe: Whether Ruby reports each request's queries, allocations and GC (yes).
        pin: Whether to keep both sides on one core; by default, servers but not commands.
        build: A command to run once on each side, such as ``bundle install``.
        setup: A command to run before each run, untimed, such as one that restores a database.
        copy: Ignored files or folders, such as ``.env``, to copy into each worktree.
        blocks: The most pairs of runs to make.
        metric: The metric that decides, as in ``compare``; so are the next four.
        alpha: The chance of a false alarm (0.05), over all the looks at the runs.
        margin: The change within which the sides are ``equivalent`` (0.02).
        fail_if_worse: Adds a gate, and records until that is settled.
        allow: The codes of findings that need not stop a pass, such as ``same-revision``.
        output: A folder in which to keep the runs, and from which to resume.
        progress: Whether to tell how it goes, on stderr or in the notebook.

    Returns:
        What ``compare`` gives for the runs.

    Example:
        >>> result = rbstats.versus("sleep 0.1", "true", blocks=6, progress=False)
        >>> result.verdict
        'better'
    """
    sides, shared = (baseline, candidate), server or command
    _check_sides(sides, shared, git=git)
    paths = [each if each.startswith("/") else f"/{each}" for each in as_list(path, "path")]
    load = {"ready": ready, "requests": requests, "warmup": warmup, "probe": probe}
    is_server = bool(server if shared else paths or any("{port}" in side for side in sides))

    defaults: dict[str, Any] = {"cwd": os.getcwd(), "server": server, "command": command}
    if is_server:
        mix = [_given({"path": each, "headers": headers}) for each in paths or ["/"]]
        defaults |= _USUAL_LOAD | {"mix": mix, "ready": mix[0]["path"]} | _given(load)
    elif idle := [
        key for key, value in (load | {"path": path, "headers": headers}).items() if value
    ]:
        raise UsageError(f"{option(idle[0])} is for servers. Name one with {option('server')}.")
    copied = [str(name) for name in as_list(copy, "copy")] or None
    defaults |= _given({"pin": pin, "build": build, "setup": setup, "copy": copied})
    if isinstance(fail_if_worse, Mapping):
        fail_if_worse = [f"{name}={share}" for name, share in fail_if_worse.items()]
    key = "git" if git else None if shared else "server" if is_server else "command"
    document = {
        "version": VERSION,
        "blocks": blocks,
        "seeds": _SEEDS if len(paths) > 1 else None,
        "until": "decided",
        "metric": metric,
        "alpha": alpha,
        "margin": margin,
        "fail_if_worse": fail_if_worse,
        "allow": as_list(allow, "allow") or None,
        "defaults": _given(defaults),
        "variants": _variants(sides, key, output),
    }
    return _recorded(tomli_w.dumps(_given(document)), output, Progress(shown=progress))


def _recorded(source: str, output: _Path | None, progress: Progress) -> CompareResult:
    """Without ``output``, the runs are kept only if there is a reason to go back to them."""
    with naming("the experiment that these options make"):
        experiment = experiment_of(tomllib.loads(source))
    folder = Path(tempfile.mkdtemp(prefix="rbstats-versus-") if output is None else output)
    try:
        record_experiment(experiment, Path.cwd(), folder, progress, source=source)
    except KeyboardInterrupt:
        if output is None:
            progress.say(f"To resume, add {option('output', str(folder))}.")
        raise
    finally:
        if output is None and not any(folder.iterdir()):
            folder.rmdir()
    result = comparison_so_far(experiment, folder)
    has_errors = "error-printed" in result.doubts or any(each.rejected for each in result.batches)
    if output is None and not has_errors:
        shutil.rmtree(folder)  # Otherwise its logs say what went wrong.
    else:
        progress.say(
            f"The runs are in {folder}, and their experiment file and logs in its .rbstats."
        )
    return result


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


def _variants(sides: Sequence[str], key: str | None, output: _Path | None) -> list[dict[str, str]]:
    """``key`` is the setting that a side's text gives, if it is more than a name."""
    if key in ("server", "command"):
        first, second = _stored_names(output) or _short_names(sides)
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


def _stored_names(output: _Path | None) -> list[str]:
    """A recording that is resumed keeps its sides' names."""
    folder = None if output is None else Folder(Path(output))
    if folder and (stored := folder.experiment()) and len(stored.variants) == 2 and folder.runs():
        return [command_without_secrets(variant.name) for variant in stored.variants]
    return []


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
