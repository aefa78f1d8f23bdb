"""``memory --server``: boot an app, and take heap dumps between rounds of requests."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from rbstats.analysis.memory.api import MemoryResult
from rbstats.analysis.memory.heap_growth import heap_growth
from rbstats.errors import UsageError, naming
from rbstats.phrases import counted, option
from rbstats.read.paths import InputPath
from rbstats.read.screening import screen
from rbstats.recording.experiment import AUTO, VERSION, Step, experiment_of
from rbstats.recording.folder import claimed
from rbstats.recording.load import Load
from rbstats.recording.process import RunFailedError, temporary_folder
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import Recorder
from rbstats.recording.revisions import WORKING_TREE, resolve
from rbstats.recording.server_run import booted
from rbstats.recording.settings import SETTINGS, merged, stored_settings, with_usual_load
from rbstats.recording.workspace import Instrument, RunContext, workspaces_of

_DUMPS = 3
_ROUND = 100  # Requests. An object that each of them keeps is then well above what counts.
_DUMP_SECONDS = 600.0


def find_leak(
    server: str | None = None,
    *,
    path: str | Sequence[str] | None = None,
    headers: Mapping[str, str] | None = None,
    login: str | None = None,
    fields: Mapping[str, str] | None = None,
    mix_from: str | os.PathLike[str] | None = None,
    ready: str | None = None,
    requests: int | None = None,
    warmup: int | None = None,
    progress: bool = True,
) -> MemoryResult:
    """Boot a Rack app, and say which of its lines makes objects that stay, and what holds them.

    The heap dumps hold secrets, so they are private, and are deleted however this ends.

    Args:
        server: The command that starts it on ``{port}``. By default it is that of ``rbstats.toml``,
            which runs in a copy of the working tree.
        path, headers, login, fields, mix_from, ready: What to request, as for ``versus``.
        requests: How many to send before each of the three dumps (100).
        warmup: How many to send before those (100).
        progress: Whether to tell how it goes, on stderr or in the notebook.

    Returns:
        What :func:`rbstats.memory` gives for the dumps, with the ``requests`` in which the
        growth arrived, and each site's ``bytes_per_request``.

    Example:
        >>> result = rbstats.find_leak("puma -p {port}", path="/posts")  # doctest: +SKIP
        >>> result.heap_growth.piles[0].held_by  # doctest: +SKIP
        'global variable > Array > String'
    """
    given: dict[str, Any] = {"server": server, "path": path, "headers": headers, "login": login}
    given |= {"fields": fields, "mix_from": mix_from, "ready": ready}
    defaults = merged(stored_settings(is_server=True)[1], given, git=server is None)
    if "server" not in defaults:
        raise UsageError(f"give {option('server')} a command, or put a `server` in {SETTINGS}.")
    variant = {"name": "the app"} | ({"git": WORKING_TREE} if server is None else {})
    defaults = with_usual_load(defaults) | {"requests": AUTO, "pin": False, "probe": True}
    with naming("the experiment that these options make"):
        document = {"version": VERSION, "blocks": 1, "defaults": defaults, "variants": [variant]}
        experiment = experiment_of(document)
    shown, here, each = Progress(shown=progress), Path.cwd(), requests or _ROUND
    with temporary_folder() as scratch, claimed(scratch / "runs") as folder:
        revisions = {} if server else {"the app": resolve(WORKING_TREE, here, leaving_out=scratch)}
        with workspaces_of(experiment, here, revisions, folder.log("git")) as workspaces:
            recorder = Recorder(
                experiment, [replace(workspaces[0], keeps_logs=False)], folder, shown.say
            )
            recorder.prepare(wants_checks=False)
            recorder.begin(experiment, here)
            (app,) = recorder.workspaces
            rounds = structs.replace(
                app.variant, warmup=_ROUND if warmup is None else warmup, requests=_DUMPS * each,
                request_timeout=_DUMP_SECONDS,
            )  # fmt: skip
            dumper = Instrument("rbstats_heap.rb", {"RBSTATS_HEAP": str(scratch)})
            with recorder.trying(
                replace(app, variant=rounds, instrument=dumper), "run", "Booting"
            ) as context:
                _dump_between_rounds(context, each, shown)
        dumps = [InputPath(str(scratch / f"dump {n}")) for n in range(1, _DUMPS + 1)]
        growth, findings = heap_growth(dumps)
    return MemoryResult([], findings, None, [], growth.of_an_app(app.cwd, (_DUMPS - 2) * each))


def _dump_between_rounds(context: RunContext, each: int, progress: Progress) -> None:
    context.run_untimed("setup")
    with booted(context) as (server, _), closing(Load(context, server)) as load:
        load.log_in()
        pids = set()
        for step in range(_DUMPS + 1):
            count = each if step else context.variant.warmup
            progress.step(
                step / (_DUMPS + 1),
                f"Sending {counted(count, 'request')}" + f", and taking dump {step}" * bool(step),
            )
            load.send(count)
            answer = load.first_user.send(Step(f"/_rbstats/heap/{step}"), keep_body=True)
            if answer.status != 200 or not answer.text.isdigit():
                raise RunFailedError("it took no heap dump, which needs a Rack app on CRuby")
            pids.add(answer.text)
        if len(pids) > 1:
            raise RunFailedError("several workers took the dumps, where one must take them all")
        if rejection := screen([load.run()])[0].outcome.rejection:
            raise RunFailedError(rejection.clause)
