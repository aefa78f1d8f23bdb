"""An app's settings: what was given, over what rbstats.toml holds, over the usual ones."""

from __future__ import annotations

import math
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

import tomli_w

from rbstats.analysis.inputs import as_list
from rbstats.errors import InputError, UsageError, naming
from rbstats.phrases import option
from rbstats.recording.experiment import (
    VERSION,
    Experiment,
    check_keys,
    experiment_of,
    read_toml,
    step_settings,
)
from rbstats.recording.progress import Progress

SETTINGS = Path("rbstats.toml")

_USUAL_LOAD = {"turn": 1, "pin": True, "probe": True, "requests": "auto"}
_WARMUP = 40
_FEWEST_AT_A_RATE, _SECONDS_AT_A_RATE = 100, 5
_FOR_SERVERS = (
    "path", "headers", "login", "fields", "mix_from", "ready", "requests", "warmup", "probe",
    "rate",
)  # fmt: skip
# These were written for a worktree, and could spoil the user's own files.
_FOR_REVISIONS = ("server", "command", "copy", "build", "setup")


class App(TypedDict, total=False):
    """What to run and what to request, as :func:`rbstats.versus` describes each."""

    server: str | None
    path: str | Sequence[str] | None
    headers: Mapping[str, str] | None
    login: str | None
    fields: Mapping[str, str] | None
    mix_from: str | os.PathLike[str] | None
    ready: str | None
    requests: int | None
    warmup: int | None
    probe: bool | None
    pin: bool | None
    build: str | None
    setup: str | None
    copy: str | Sequence[str] | None
    database: str | None


def settings_for(
    given: Mapping[str, Any], is_server: bool | None, progress: Progress, *, git: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """An experiment's top level and defaults. With ``is_server`` None, rbstats.toml tells."""
    top, stored = stored_settings(is_server)
    if top or stored:
        progress.say(f"Settings come from {SETTINGS}.")
    defaults = merged(stored, given, git=git)
    if is_server or "server" in defaults:
        # With fresh seeds, the verdict is not of one order of the requests.
        return {"version": VERSION, "seeds": "fresh"} | top, with_usual_load(defaults)
    if idle := [key for key in _FOR_SERVERS if given.get(key)]:
        raise UsageError(f"{option(idle[0])} is for servers. Name one with {option('server')}.")
    return {"version": VERSION} | top, defaults


def stopping(top: Mapping[str, Any], blocks: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """The top level of an experiment that goes on until it is decided, or for ``blocks``."""
    rule = {**given, "allow": as_list(given.get("allow"), "allow") or None}
    if isinstance(limits := given.get("fail_if_worse"), Mapping):
        rule["fail_if_worse"] = [f"{name}={share}" for name, share in limits.items()]
    stated = {key: value for key, value in rule.items() if value is not None}
    return {"blocks": blocks, "until": "decided", **top, **stated}


def written(document: Mapping[str, Any]) -> tuple[Experiment, str]:
    """The experiment, and its file."""
    source = tomli_w.dumps(document)
    with naming("the experiment that these options make"):
        return experiment_of(tomllib.loads(source)), source


def stored_settings(is_server: bool | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The top level and the defaults of rbstats.toml, unless it is for the other kind of side."""
    if not SETTINGS.exists():
        return {}, {}
    with naming(SETTINGS):
        top = read_toml(SETTINGS)
        defaults = top.pop("defaults", {})
        if "variants" in top or not isinstance(defaults, dict):
            raise InputError("it may have [defaults], but no variants. Give those to `record`.")
        if "path" in defaults:  # As the flag is spelled.
            paths = defaults.pop("path")
            defaults["mix"] = paths if isinstance(paths, list) else [paths]
        is_for_servers = bool(defaults.keys() & {"server", "mix", "mix_from", "login"})
        check_keys(top, defaults)
    is_for_the_other = "command" in defaults if is_server else is_for_servers
    return ({}, {}) if is_for_the_other and is_server is not None else (top, defaults)


def merged(stored: Mapping[str, Any], options: Mapping[str, Any], *, git: bool) -> dict[str, Any]:
    """The defaults of an experiment, from the file's and from keywords such as ``path``."""
    given = {key: value for key, value in options.items() if value is not None}
    replaced = [*(() if git else _FOR_REVISIONS)]
    if given.keys() & {"path", "mix_from"}:
        replaced += ["mix", "mix_from"]
    stored = {key: value for key, value in stored.items() if key not in replaced}
    if "path" in given:
        given["mix"] = as_list(given.pop("path"), "path")
    if "copy" in given:
        given["copy"] = [str(name) for name in as_list(given["copy"], "copy")]
    if "login" in given:
        given["login"] = f"/{given['login'].removeprefix('/')}"
    if "mix_from" in given:
        given["mix_from"] = os.path.abspath(os.path.expanduser(given["mix_from"]))
    for table in given.keys() & {"headers", "fields"}:
        given[table] = {**stored.get(table, {}), **given[table]}
    return stored | given | {"cwd": os.path.abspath(stored.get("cwd", "."))}


def with_usual_load(defaults: dict[str, Any]) -> dict[str, Any]:
    mix = defaults.get("mix") or ([] if "mix_from" in defaults else ["/"])
    steps = [step_settings(each) if isinstance(each, str) else each for each in mix]
    pages = [each.get("path", "/") for each in steps if each.get("method", "GET") == "GET"]
    # A page that needs the login would answer a redirect or a 401.
    ready = defaults["login"] if isinstance(defaults.get("login"), str) else [*pages, "/"][0]
    usual = _USUAL_LOAD | {"ready": ready, "warmup": max(_WARMUP, 3 * len(mix))}
    if isinstance(rate := defaults.get("rate"), int | float) and 0 < rate < math.inf:
        # A server under a rate may use every core, and gets its whole run as one turn.
        requests = defaults.get(
            "requests", max(_FEWEST_AT_A_RATE, round(_SECONDS_AT_A_RATE * rate))
        )
        usual |= {"pin": False, "requests": requests, "turn": requests, "concurrency": 1}
    return usual | defaults | {"mix": mix}
