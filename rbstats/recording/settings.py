"""An app's settings: what was given, over what rbstats.toml holds, over the usual ones."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rbstats.analysis.inputs import as_list
from rbstats.errors import InputError, naming
from rbstats.recording.experiment import check_keys, read_toml, step_settings

SETTINGS = Path("rbstats.toml")

_USUAL_LOAD = {"turn": 1, "pin": True, "probe": True, "requests": "auto"}
_WARMUP = 40
# These were written for a worktree, and could spoil the user's own files.
_FOR_REVISIONS = ("server", "command", "copy", "build", "setup")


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
    return usual | defaults | {"mix": mix}
