"""Experiment files, documented in docs/recording.md.

Stored files must open in every later release: add optional keys only.
"""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from rbstats.errors import InputError, naming
from rbstats.formats.fields import TOO_LARGE
from rbstats.model.labels import as_label
from rbstats.phrases import listing
from rbstats.storage.files import read_file

VERSION = 1

_Shape = TypeVar("_Shape")
_Positive = Annotated[int, msgspec.Meta(ge=1, le=10**8)]
_Seconds = Annotated[float, msgspec.Meta(gt=0, le=10**6)]
_Path = Annotated[str, msgspec.Meta(pattern=r"^/[!-~]*\Z")]
_Token = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_-]+\Z")]
_Status = Annotated[int, msgspec.Meta(ge=100, le=499)]
_Scalar = str | int | float | bool

LOAD_SETTINGS = ("concurrency", "requests", "warmup")
_RESERVED = ("variant", "block", "seed", "order", "run", "port", "url", "pid", "result", "scratch")
_PLACEHOLDER = re.compile(r"(?<![$#])\{(\w+)\}")


class _Strict(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    pass


class Step(_Strict, frozen=True):
    """One kind of request: an entry of the mix, or a step of the login."""

    path: _Path
    method: _Token = "GET"
    name: str = ""
    headers: dict[_Token, Annotated[str, msgspec.Meta(pattern=r"^[ -~]*\Z")]] = {}
    body: str | None = None
    expect: _Status | list[_Status] = 200
    weight: Annotated[float, msgspec.Meta(gt=0, le=10**9)] = 1.0
    capture: dict[_Token, str] = {}

    @property
    def endpoint(self) -> str:
        return self.name or (self.path if self.method == "GET" else f"{self.method} {self.path}")

    def expects(self, status: int) -> bool:
        return status in (self.expect if isinstance(self.expect, list) else [self.expect])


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
    # Servers only:
    ready: _Path = "/"
    boot_timeout: _Seconds = 120.0
    requests: _Positive = 1000
    warmup: Annotated[int, msgspec.Meta(ge=0, le=10**8)] = 0
    concurrency: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 4
    request_timeout: _Seconds = 30.0
    mix: list[Step] = []
    login: list[Step] = []
    load: str = ""
    gc_stat: _Path | None = None

    @property
    def title(self) -> str:
        """The name, with this cell's place in the matrix."""
        cell = ", ".join(f"{key}={as_label(values[0])}" for key, values in self.matrix.items())
        return f"{self.name} ({cell})" if cell else self.name

    def run_labels(self) -> dict[str, str]:
        labels: dict[str, object] = {"variant": self.name}
        if is_own_load := self.server and not self.load:
            labels |= {"concurrency": self.concurrency, "warmup_iterations": self.warmup}
        labels |= self.labels
        labels |= {k: v[0] for k, v in self.matrix.items() if k != "warmup" or not is_own_load}
        return {key: as_label(value) for key, value in labels.items()}


class _File(_Strict, frozen=True):
    blocks: Annotated[int, msgspec.Meta(ge=1, le=10_000)]
    variants: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    version: int = VERSION
    description: str = ""
    seeds: Annotated[list[int], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: [1]
    )
    shuffle_seed: int = 1
    defaults: dict[str, Any] = {}


class Experiment(msgspec.Struct, frozen=True):
    """What is to be measured. Each cell of a matrix is a variant of its own here."""

    blocks: int
    seeds: list[int]
    shuffle_seed: int
    variants: list[Variant]


def read_experiment(path: Path) -> Experiment:
    with naming(path):
        try:
            document = tomllib.loads(read_file(str(path)).decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"this is not UTF-8 TOML: {error}. Correct it.") from None
        return _experiment(document)


def fill(template: str, values: Mapping[str, str]) -> str:
    """Replace each known ``{name}``. Other braces, the shell's and Ruby's, are left alone."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)


def _experiment(document: dict[str, Any]) -> Experiment:
    if document.get("version", VERSION) != VERSION:
        raise InputError(f"version: this rbstats reads version {VERSION}. Upgrade rbstats.")
    file = _checked(document, _File, "the top level")
    variants = []
    for number, own in enumerate(file.variants, 1):
        merged = file.defaults | own
        for key in ("env", "labels", "matrix"):
            if isinstance(file.defaults.get(key), dict) and isinstance(own.get(key), dict):
                merged[key] = file.defaults[key] | own[key]
        variants += _cells(merged, f"variant {own.get('name', number)!r}")
    labels = [frozenset(variant.run_labels().items()) for variant in variants]
    if repeated := [v.name for i, v in enumerate(variants) if labels[i] in labels[:i]]:
        raise InputError(f"variant {repeated[0]!r} is there twice. Give each its own name.")
    return Experiment(file.blocks, file.seeds, file.shuffle_seed, variants)


def _cells(settings: dict[str, Any], place: str) -> list[Variant]:
    variant = _checked(settings, Variant, place)
    if problem := _problem(variant):
        raise InputError(f"{place}: {problem}")
    cells = []
    for values in product(*variant.matrix.values()):
        cell = dict(zip(variant.matrix, values, strict=True))
        load = {key: value for key, value in cell.items() if key in LOAD_SETTINGS}
        matrix = {key: [value] for key, value in cell.items()}
        cells.append(_checked(settings | load | {"matrix": matrix}, Variant, place))
    return cells


def _problem(variant: Variant) -> str:
    if bool(variant.server) == bool(variant.command):
        return "give it either a `server` to boot or a `command` to time."
    if variant.command and (variant.mix or variant.login or variant.load):
        return "`mix`, `login` and `load` are for servers. Remove them, or use `server`."
    if variant.server and bool(variant.mix) == bool(variant.load):
        return 'give its server either a `mix`, such as [{path = "/"}], or a `load` command.'
    if reserved := [key for key in (*variant.labels, *variant.matrix) if key in _RESERVED]:
        return f"the label {reserved[0]!r} is set by rbstats. Choose another name."
    for step in variant.login:
        for name, pattern in step.capture.items():
            try:
                if re.compile(pattern).groups != 1:
                    return f"the capture {name!r} needs exactly one (group). Correct it."
            except re.error as error:
                return f"the capture {name!r} is no regular expression ({error}). Correct it."
    if any(step.capture for step in variant.mix):
        return "`capture` is for the steps of `login`. Move it there."
    return ""


def _checked(value: object, shape: type[_Shape], place: str) -> _Shape:
    try:
        return msgspec.convert(value, shape)
    except TOO_LARGE:
        raise InputError(f"{place}: a number is too large. Correct it.") from None
    except msgspec.ValidationError as error:
        problem = str(error).replace("$.", "").replace("Object ", "it ").replace("field", "key")
        remedy = "See docs/recording.md for the keys."
        if "unknown" in problem and " - at " not in problem:
            remedy = f"The keys are {listing(getattr(shape, '__struct_fields__', ()), 30)}."
        raise InputError(f"{place}: {problem[:1].lower()}{problem[1:]}. {remedy}") from None
