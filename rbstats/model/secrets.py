"""The one door for commands, headers, query strings and environment values.

A value is hidden for where it stands, since a name such as ``sig`` does not say that it is secret.
It becomes ``***`` and four digits of its hash, which keep two endpoints or two commands apart. A
known credential gets no digits, as they would let someone test guesses at it. Text that has been
through the door passes it unchanged.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Run

_SECRET_NAME = r"""(?i:[\w-]{0,60}?(?:
    passw(?:or)?d | passphrase | secret(?:_key_base)? | token | credentials? | (?:api|[_-])key
    | authorization | cookie | (?<![a-z])(?:auth|pass|pwd) ))"""
# Settings that benchmarkers vary, and group their runs by.
_SETTING = r"""(?:
    RUBY(?:OPT|LIB|_\w+) | (?:RBENV|RVM|rvm|GEM|MALLOC|LD|DYLD)_\w+ | (?:RAILS|RACK|APP)_ENV
    | BUNDLE_(?:GEMFILE|PATH|BIN_PATH) | BUNDLER_(?:ORIG_\w+|VERSION) )\b"""
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'";&|])+(?<![),.:])"""
_PLACES = [
    rf"(?P<before>{before})(?P<value>{value})"
    for before, value in (
        (r"://", r"[^\s/'\"]+(?=@)"),  # A URL's user and password.
        (r"(?<=[\w/*\]}])[?&][\w.%\[\]-]{1,200}=", r"[^\s&'\"]*[^\s&'\".,:;)]"),  # A query.
        (r"/[\w.-]{0,200}\?", r"\w[\w.%-]{5,}(?![^\s&'\"])"),  # A query with no name.
        (r"(?<!\S)(?:-H|--header)[ =]?'[\w-]+:\ *", r"[^']+"),
        (r"(?<!\S)(?:-H|--header)[ =]?\"[\w-]+:\ *", r"[^\"]+"),
        (r"(?<!\S)(?:-H|--header)[ =]?[\w-]+:", _WORD),
        (r"(?i:\b(?:authorization|cookie)):\ +", r"[^'\"\n]+"),
        (r"(?<!\S)(?:-[uA]|--user)[ =]?(?=\S{1,200}:)", _WORD),  # curl's and ab's user:password.
        (rf"(?<![\w-]){_SECRET_NAME}\]?=", _WORD),
        (rf"(?<!\S)--{_SECRET_NAME}\ +(?!-)", _WORD),
        # The environment of a command. Alone, as in ALLOC=jemalloc, it is a batch's name.
        (rf"(?:^(?=\S+\s)|(?<=[\s;&('\"]))(?!{_SETTING})[A-Z_][A-Z0-9_]+=", _WORD),
    )
]
_CREDENTIAL = rf"://$ | ^-[uA][ =]?$ | ^--user | {_SECRET_NAME}\W*$"
_MAY_HOLD_ONE = re.compile(r"[=@?]|:\s|(?<!\S)-")
# Hidden already, too short to be a secret, a count, a scheme, or only the name of a value.
_HARMLESS = (
    r"""['"]?(?:\*\*\*\w{0,4}|.{0,3}|\d{1,6}|https?|(?:\w+ )?\$\{?[A-Z_]+\}?|\{\w+\})['"]?"""
)
# An argument that mixes letters and digits, and is no path, file or option.
_MADE_UP = r"""(?P<before>[\s=]['"]?(?:-[a-zA-Z])?+)
    (?P<value>(?=[\w-]*\d)(?=[\w-]*[a-zA-Z])\w[\w+!@%-]{6,})(?![^\s'";&|])"""


@lru_cache(maxsize=2**12)
def without_secrets(text: str) -> str:
    """Hide URLs' passwords and query values, headers, and the environment of a command.

    >>> without_secrets("PGPASSWORD=hunter2 curl 'localhost/posts?page=2&sig=f00dfeed'")
    "PGPASSWORD=*** curl 'localhost/posts?page=2&sig=***777e'"
    """
    for place in _PLACES if _MAY_HOLD_ONE.search(text) else ():
        text = re.sub(place, _hide, text, flags=re.VERBOSE)
    return text


@lru_cache(maxsize=2**8)
def command_without_secrets(command: str) -> str:
    """In what is known to be a command, a bare argument may be a secret too."""
    return re.sub(_MADE_UP, _hide, without_secrets(command), flags=re.VERBOSE)


def mark_of(value: str) -> str:
    """What stands in for a hidden value."""
    return "***" + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:4]


def _hide(found: re.Match[str]) -> str:
    is_credential = re.search(_CREDENTIAL, found["before"], re.VERBOSE)
    return found["before"] + _hidden(found["value"], is_credential=bool(is_credential))


def _hidden(value: str, *, is_credential: bool) -> str:
    if re.fullmatch(_HARMLESS, value):
        return value
    return "***" if is_credential else mark_of(value)


def as_shown(typed: str, shown: Collection[str]) -> str:
    """Which of the names that rbstats shows a user means, who may type one with its secrets."""
    forms = (typed, without_secrets(typed), command_without_secrets(typed))
    return next((form for form in forms if form in shown), forms[1])


def run_without_secrets(run: Run) -> Run:
    """The run as it may be shown or stored. It is the same object if it held nothing to hide."""
    origin, outcome, measured = run.origin, run.outcome, run.measured
    # A long table has a run in every row, and one look at all its labels clears most.
    may_hold_one = origin.command or _MAY_HOLD_ONE.search(" ".join(run.labels.values()))
    for name, text in run.labels.items():
        is_suspect = may_hold_one or _holds_secrets(name)
        if is_suspect and (shown := label_without_secrets(name, text, origin.command)) != text:
            run = run.with_labels({name: shown})
    command = command_without_secrets(origin.command)
    # A local path stays, as it is what keeps an output from replacing that input.
    source = without_secrets(origin.source) if "://" in origin.source else origin.source
    if (command, source) != (origin.command, origin.source):
        run = run.with_origin(command=command, source=source)
    if run.findings and (findings := _findings(run.findings)) != run.findings:
        run = run.with_fields(findings=findings)
    failure, workload = without_secrets(outcome.failure), without_secrets(outcome.workload)
    rejection = outcome.rejection and _facts(outcome.rejection)
    if (failure, workload, rejection) != (outcome.failure, outcome.workload, outcome.rejection):
        run = run.with_outcome(failure=failure, workload=workload, rejection=rejection)
    requests, warmup = _tags(measured.requests), _tags(measured.warmup)
    if requests is not measured.requests or warmup is not measured.warmup:
        run = run.with_measured(requests=requests, warmup=warmup)
    return run


@lru_cache(maxsize=2**12)
def label_without_secrets(name: str, text: str, command: str = "") -> str:
    if _holds_secrets(name):
        return _hidden(text, is_credential=bool(re.search(_CREDENTIAL, name, re.VERBOSE)))
    # hyperfine names a variant by its command.
    if command and " ".join(text.split()).startswith(" ".join(command.split())):
        return command_without_secrets(text)
    return without_secrets(text)


@lru_cache(maxsize=2**10)
def _holds_secrets(label: str) -> bool:
    return bool(re.fullmatch(rf"{_SECRET_NAME}|env-(?!{_SETTING}).*", label, re.VERBOSE))


def _tags(requests: Requests | None) -> Requests | None:
    if requests is None:
        return None
    changed = {}
    for name, column in requests.tags.items():
        shown = {text: label_without_secrets(name, text) for text in set(column.tolist())}
        if any(text != hidden for text, hidden in shown.items()):
            changed[name] = np.array([shown[text] for text in column.tolist()], dtype=object)
    return replace(requests, tags={**requests.tags, **changed}) if changed else requests


@lru_cache(maxsize=2**6)
def _findings(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """The runs of one file share theirs."""
    return tuple(map(_facts, findings))


def _facts(value: Any) -> Any:
    if isinstance(value, str):
        return without_secrets(value)
    if isinstance(value, Mapping):
        return {_facts(key): _facts(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_facts, value))
    if isinstance(value, Finding):
        parts = value.facts, value.place, value.stored
        if (hidden := _facts(parts)) != parts:
            value = copy(value)
            value.facts, value.place, value.stored = hidden
    return value
