"""Experiment files, documented in docs/recording.md.

Stored files must open in every later release: add optional keys only, or else raise VERSION and
bring the older versions up to date in `migrated`.
"""

from __future__ import annotations

import re
import tomllib
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from rbstats.analysis.gate import check_allowed, limits_in
from rbstats.errors import InputError, naming
from rbstats.model.labels import as_label
from rbstats.model.run import StoppingRule
from rbstats.model.secrets import label_without_secrets, without_secrets
from rbstats.phrases import excerpt, option, share_in
from rbstats.read.formats.content import TOO_LARGE
from rbstats.read.storage.files import read_file
from rbstats.recording.commands import fill

VERSION = 2
AUTO = 0  # As `requests`: a trial run chooses how many.

_Shape = TypeVar("_Shape")
_Positive = Annotated[int, msgspec.Meta(ge=1, le=10**8)]
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=10**6)]
_Path = Annotated[str, msgspec.Meta(pattern=r"^/[!-~]*\Z")]
_Token = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]+\Z")]
_Status = Annotated[int, msgspec.Meta(ge=100, le=499)]
_Headers = dict[_Token, Annotated[str, msgspec.Meta(pattern=r"^[ -~]*\Z")]]
_Scalar = str | int | float | bool

LOAD_SETTINGS = ("concurrency", "requests", "warmup")
_RESERVED = ("variant", "block", "seed", "order", "run", "port", "url", "pid", "result", "scratch")
_RULE_KEYS = ("metric", "alpha", "margin", "fail_if_worse", "allow")
_COMMAND_KEYS = ("server", "command", "check", "setup", "build", "load")
# For each key, those that mean nothing without it.
_NEEDS = {
    "server": ("mix", "mix_from", "login", "load"),
    "mix": ("turn", "probe", "gc_samples", "headers", "rate"),
    "login": ("fields",),
    "git": ("copy",),
}
_REQUEST = re.compile(r"(?:(?i:(GET|HEAD|POST|PUT|PATCH|DELETE))\s+)?/?(\S*)(.*)", re.DOTALL)
_FIELD = r"""[\s&]+([\w.\[\]-]+)=(?:"([^"]*)"|'([^']*)'|(.*?))(?=[\s&]+[\w.\[\]-]+=|\s*\Z)"""
_POSTED = [200, 201, 204, 302, 303]


class _Strict(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    pass


class Step(_Strict, frozen=True):
    """One kind of request: an entry of the mix, or a step of the login."""

    path: _Path
    method: _Token = "GET"
    name: str = ""
    headers: _Headers = {}
    body: str | None = None
    form: dict[str, str | list[str]] | None = None
    expect: _Status | list[_Status] = 200
    weight: Annotated[float, msgspec.Meta(gt=0, le=10**9)] = 1.0
    capture: dict[_Token, str] = {}

    def __post_init__(self) -> None:
        for name, pattern in self.capture.items():
            with suppress(re.error):
                if re.compile(pattern).groups == 1:
                    continue
            raise ValueError(f"the capture {name!r} must be a regular expression with one (group)")

    @property
    def endpoint(self) -> str:
        return self.name or (self.path if self.method == "GET" else f"{self.method} {self.path}")

    def expects(self, status: int) -> bool:
        return status in (self.expect if isinstance(self.expect, list) else [self.expect])


def step_settings(text: str) -> dict[str, Any]:
    """Of a request that is written as ``/posts`` or as ``POST /posts title=Hello``."""
    method, path, rest = _REQUEST.findall(text.strip())[0]
    if method.upper() in ("", "GET", "HEAD"):
        return {"path": f"/{path}{rest}"} | ({"method": "HEAD"} if method.upper() == "HEAD" else {})
    if re.sub(_FIELD, "", rest, flags=re.DOTALL).strip():
        raise InputError(f"after {method} and its path, write each field as NAME=VALUE.")
    form: dict[str, list[str]] = {}
    for name, *value in re.findall(_FIELD, rest, re.DOTALL):
        form.setdefault(name, []).append("".join(value))
    return {"path": f"/{path}", "method": method.upper(), "form": form, "expect": _POSTED}


class Variant(_Strict, frozen=True):
    """One configuration to measure. A ``matrix`` gives several that share a name."""

    name: Annotated[str, msgspec.Meta(pattern=r"\S")]
    server: str = ""
    command: str = ""
    check: str = ""
    setup: str = ""
    cwd: str = "."
    env: dict[Annotated[str, msgspec.Meta(pattern=r"^[^=\x00]+\Z")], str | int] = {}
    labels: dict[str, _Scalar] = {}
    matrix: dict[str, Annotated[list[_Scalar], msgspec.Meta(min_length=1)]] = {}
    timeout: _Seconds = 1800.0
    pin: bool | Annotated[int, msgspec.Meta(ge=1, le=4096)] = False
    git: str = ""
    copy: list[str] = []
    build: str = ""
    database: str = ""
    # Servers only:
    ready: _Path = "/"
    boot_timeout: _Seconds = 120.0
    requests: Annotated[int, msgspec.Meta(ge=AUTO, le=10**8)] = 1000
    warmup: Annotated[int, msgspec.Meta(ge=0, le=10**8)] = 0
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 4
    rate: Annotated[float, msgspec.Meta(gt=0, le=10**6)] | None = None
    request_timeout: _Seconds = 30.0
    mix: list[Step] = []
    mix_from: str = ""
    headers: _Headers = {}
    login: _Path | list[Step] = []
    fields: dict[str, str] = {}
    load: str = ""
    gc_stat: _Path | None = None
    gc_samples: Annotated[int, msgspec.Meta(ge=0, le=10**5)] = 0
    turn: _Positive | None = None
    probe: bool = False

    @property
    def measured(self) -> str:
        return self.server or self.command

    @property
    def cell(self) -> list[str]:
        """Its place in the matrix, as in ``threads=4``."""
        return [f"{k}={label_without_secrets(k, as_label(v[0]))}" for k, v in self.matrix.items()]

    @property
    def title(self) -> str:
        """How messages and file names call it."""
        name = without_secrets(self.name)
        return f"{name} ({', '.join(self.cell)})" if self.matrix else name

    def run_labels(self) -> dict[str, str]:
        labels: dict[str, object] = {"variant": self.name}
        if is_own_load := self.server and not self.load:
            labels |= {"concurrency": self.concurrency, "warmup_iterations": self.warmup}
            labels |= {"rate": self.rate} if self.rate else {}
        labels |= self.labels
        labels |= {k: v[0] for k, v in self.matrix.items() if k != "warmup" or not is_own_load}
        return {key: as_label(value) for key, value in labels.items()}

    def shown_labels(self) -> dict[str, str]:
        return {key: label_without_secrets(key, text) for key, text in self.run_labels().items()}

    def fixed_values(self) -> dict[str, str]:
        """The placeholders that are the same in all its runs."""
        return {key: str(getattr(self, key)) for key in LOAD_SETTINGS} | self.run_labels()

    def typed(self) -> list[str]:
        """Every text in which the user could have put a secret, or a placeholder."""
        texts = [*(getattr(self, key) for key in _COMMAND_KEYS), *map(str, self.env.values())]
        texts += [self.database, *self.headers.values(), *self.fields.values()]
        logins = [Step(self.login)] if isinstance(self.login, str) else self.login
        for step in (Step(self.ready), Step(self.gc_stat or "/"), *self.mix, *logins):
            texts += [step.path, step.body or "", *step.headers.values(), str(step.form or "")]
        shown = self.shown_labels()
        return texts + [text for key, text in self.run_labels().items() if text != shown[key]]


class _File(_Strict, frozen=True):
    blocks: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    variants: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    version: Annotated[int, msgspec.Meta(ge=1)] = 1
    description: str = ""
    seeds: Annotated[list[int], msgspec.Meta(min_length=1)] | Literal["fresh"] = msgspec.field(
        default_factory=lambda: [1]
    )
    shuffle_seed: int | None = None
    defaults: dict[str, Any] = {}
    until: Literal["decided"] | None = None
    metric: str | None = None
    alpha: float | str = StoppingRule().alpha
    margin: float | str = StoppingRule().margin
    fail_if_worse: float | str | list[float | str] = []
    allow: str | list[str] = []


class Experiment(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is to be measured. Each cell of a matrix is a variant of its own here."""

    blocks: int
    seeds: list[int] | Literal["fresh"]
    shuffle_seed: int | None  # Unless the file gives one, its folder draws one and keeps it.
    variants: list[Variant]
    version: int = 1
    until: StoppingRule | None = None
    allow: list[str] = []

    @property
    def turn(self) -> int | None:
        return self.variants[0].turn

    @property
    def is_gated(self) -> bool:
        return bool(self.until and self.until.fail_if_worse)

    @property
    def named_metrics(self) -> list[str]:
        """Those that are to decide, or that the gate limits."""
        if self.until is None:
            return []
        named = [self.until.metric, *(each.metric for each in limits_in(self.until.fail_if_worse))]
        return [name.partition(":")[0].lower() for name in named if name]

    @property
    def boots_together(self) -> bool:
        """That saves time, but a boot must be alone for its own time to be judged."""
        return bool(self.turn) and "startup" not in self.named_metrics

    @property
    def cores_wanted(self) -> int:
        """How many cores to pin the variants to. No more requests than users are ever at work."""
        pin = self.variants[0].pin
        users = max(variant.concurrency if variant.server else 1 for variant in self.variants)
        return users if pin is True else int(pin)


def read_experiment(path: Path) -> Experiment:
    with naming(path):
        return experiment_of(read_toml(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_file(str(path)).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not UTF-8 TOML: {error}. Correct it.") from None


def migrated(experiment: Experiment) -> Experiment:
    """Version 1 split a label into words in a command, which version 2 writes as ``{*label}``."""
    if experiment.version == VERSION:
        return experiment
    variants = []
    for variant in experiment.variants:
        splats = {label: f"{{*{label}}}" for label in variant.run_labels()}
        commands = {key: fill(getattr(variant, key), splats) for key in _COMMAND_KEYS}
        variants.append(msgspec.structs.replace(variant, **commands))
    return msgspec.structs.replace(experiment, variants=variants, version=VERSION)


def experiment_of(document: dict[str, Any]) -> Experiment:
    if isinstance(version := document.get("version", 1), int) and version > VERSION:
        raise InputError(f"version: this rbstats reads up to version {VERSION}. Upgrade rbstats.")
    file = _checked(document, _File, "the top level")
    variants = []
    for number, own in enumerate(file.variants, 1):
        merged = file.defaults | own
        for key in ("env", "labels", "matrix", "headers"):
            if isinstance(file.defaults.get(key), dict) and isinstance(own.get(key), dict):
                merged[key] = file.defaults[key] | own[key]
        variants += _cells(merged, without_secrets(f"variant {own.get('name', number)!r}"))
    labels = [frozenset(variant.run_labels().items()) for variant in variants]
    if repeated := [v.title for i, v in enumerate(variants) if labels[i] in labels[:i]]:
        raise InputError(f"variant {repeated[0]!r} is there twice. Give each its own name.")
    has_trial = any(variant.mix_from or variant.requests == AUTO for variant in variants)
    for key in ("turn", "pin", *(("requests", "mix", "mix_from") if has_trial else ())):
        if len({repr(getattr(variant, key)) for variant in variants}) > 1:
            raise InputError(f"`{key}` must be the same for all variants. Set it in [defaults].")
    if not file.until and (idle := [key for key in _RULE_KEYS if key in document]):
        raise InputError(f'`{idle[0]}` says when to stop. Add `until = "decided"`, or remove it.')
    rule = _rule(file, variants) if file.until else None
    allow = [file.allow] if isinstance(file.allow, str) else file.allow
    check_allowed(allow)
    return migrated(
        Experiment(file.blocks, file.seeds, file.shuffle_seed, variants, version, rule, allow)
    )


def _rule(file: _File, variants: list[Variant]) -> StoppingRule:
    if len(variants) < 2 or any(variant.matrix for variant in variants):
        raise InputError(
            "`until` needs a baseline and a candidate, and no `matrix`. List each as a variant, "
            "or remove it."
        )
    gates = file.fail_if_worse if isinstance(file.fail_if_worse, list) else [file.fail_if_worse]
    limits_in(gates)  # A slip should show now, and not after the first blocks.
    limits = tuple(each if isinstance(each, str) else f"{each * 100:g}%" for each in gates)
    alpha, margin = _share("alpha", file.alpha, below=0.5), _share("margin", file.margin, below=1)
    return StoppingRule(metric=file.metric, alpha=alpha, margin=margin, fail_if_worse=limits)


def _share(key: str, given: float | str, *, below: float) -> float:
    with suppress(ValueError):
        if 1e-9 <= (share := share_in(given) if isinstance(given, str) else given) < below:
            return share
    raise InputError(f'{key}: {excerpt(given)} is no share below {below:g}. Write 0.05 or "5%".')


def check_keys(top: dict[str, Any], defaults: dict[str, Any]) -> None:
    """Of a file that has no variants, and so cannot be judged as a whole."""
    _checked({"blocks": 1, "variants": [{}]} | top, _File, "the top level")
    _variant({"name": "any"} | defaults, "[defaults]")


def _variant(settings: dict[str, Any], place: str) -> Variant:
    if isinstance(mix := settings.get("mix"), list):
        settings = settings | {"mix": [step_settings(x) if isinstance(x, str) else x for x in mix]}
    if settings.get("requests") == "auto":
        settings = settings | {"requests": AUTO}
    return _checked(settings, Variant, place)


def _cells(settings: dict[str, Any], place: str) -> list[Variant]:
    variant = _variant(settings, place)
    if variant.turn and "concurrency" not in settings:
        settings = settings | {"concurrency": min(variant.turn, variant.concurrency)}
    cells = []
    for values in product(*variant.matrix.values()):
        cell = dict(zip(variant.matrix, values, strict=True))
        load = {key: value for key, value in cell.items() if key in LOAD_SETTINGS}
        # A `rate` that fills a placeholder is the user's own, as for a `load` command.
        if "rate" in cell and variant.mix and not re.search(r"\{\*?rate\}", str(variant.typed())):
            load["rate"] = cell["rate"]
        matrix = {key: [value] for key, value in cell.items()}
        cells.append(_variant(settings | load | {"matrix": matrix}, place))
        if problem := _problem(cells[-1]):
            raise InputError(f"{place}: {problem}")
    return cells


def _problem(variant: Variant) -> str:
    """What is wrong with the keys together, each of which is right alone."""
    if bool(variant.server) == bool(variant.command):
        return "give it either a `server` to boot or a `command` to time."
    has_mix = bool(variant.mix or variant.mix_from)
    if variant.server and has_mix == bool(variant.load):
        return 'give its server either a `mix`, such as [{path = "/"}], or a `load` command.'
    for needed, keys in _NEEDS.items():
        is_there = has_mix if needed == "mix" else getattr(variant, needed)
        if not is_there and (idle := [key for key in keys if getattr(variant, key)]):
            return f"`{idle[0]}` does nothing without `{needed}`. Add that, or remove it."
    if isinstance(variant.login, str) and not variant.fields:
        return f"a login needs the fields to fill in, as in {option('fields', {'username': 'me'})}."
    if variant.database and "://" not in variant.database:
        return "`database` is a server's URL, such as postgres://postgres@127.0.0.1/bench."
    if variant.gc_samples and not (variant.gc_stat or variant.probe):
        return "`gc_samples` needs a `gc_stat` path or `probe = true`. Add one."
    if reserved := [key for key in (*variant.labels, *variant.matrix) if key in _RESERVED]:
        return f"the label {reserved[0]!r} is set by rbstats. Choose another name."
    if any(step.capture for step in variant.mix):
        return "`capture` is for the steps of `login`. Move it there."
    return _problem_with_turns(variant)


def _problem_with_turns(variant: Variant) -> str:
    if not variant.turn:
        return '`requests = "auto"` is for turns. Add `turn = 1`.' * (variant.requests == AUTO)
    if variant.concurrency > variant.turn:
        return f"{variant.concurrency} users cannot all be at work in so short a `turn`. Raise it."
    if variant.rate and not 0 < variant.requests <= variant.turn:
        return "at a `rate`, a queue needs a whole run to form. Make `turn` as large as `requests`."
    return ""


def _checked(value: object, shape: type[_Shape], place: str) -> _Shape:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, *TOO_LARGE) as error:
        problem = str(error).replace("$.", "").replace("Object ", "it ").replace("field", "key")
        problem = problem[:1].lower() + problem[1:]
        raise InputError(f"{place}: {problem}. See docs/recording.md for the keys.") from None
