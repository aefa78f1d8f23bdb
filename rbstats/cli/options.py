"""Declaring commands, and the options that several of them share."""

from __future__ import annotations

import glob
import os
import re
from argparse import (
    SUPPRESS,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
    _SubParsersAction,
)
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from rbstats.errors import UsageError
from rbstats.phrases import share_in

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"
Arguments = dict[str, Any]


class Option:
    """An argument in argparse's terms. Its ``dest`` is the Python function's keyword."""

    def __init__(self, flags: str, metavar: str | None, meaning: str, **settings: Any) -> None:
        self.flags = flags.split()
        self.settings: dict[str, Any] = {"help": meaning, **settings}
        if metavar:
            self.settings["metavar"] = metavar


Section = tuple[str, Iterable[Option]]  # Options under a heading of their own in the help.


def switch(flag: str, meaning: str) -> Option:
    return Option(flag, None, meaning, action="store_true")


def repeatable(flag: str, metavar: str, meaning: str, **settings: Any) -> Option:
    return Option(flag, metavar, meaning, action="append", **settings)


def command(
    commands: Commands,
    name: str,
    job: str,
    examples: str,
    operands: str = "INPUT...",
    *,
    takes: Iterable[Option | Section] = (),
    run: Callable[[Arguments], int] | None = None,
) -> ArgumentParser:
    """Options left out are left out of the namespace too, so each default has one home."""
    parser = commands.add_parser(
        name,
        help=job,
        description=f"{job[0].upper()}{job[1:]}.",
        epilog="examples:\n" + "\n".join(f"  {x.strip()}" for x in examples.strip().splitlines()),
        formatter_class=RawDescriptionHelpFormatter,
        usage=f"rbstats {name} [options] {operands}",
        argument_default=SUPPRESS,
        allow_abbrev=False,
    )
    add_options(parser, *takes)
    parser.set_defaults(run=run)
    return parser


def add_options(parser: ArgumentParser, *options: Option | Section) -> None:
    for each in options:
        if isinstance(each, Option):
            parser.add_argument(*each.flags, **each.settings)
        else:
            group = parser.add_argument_group(each[0])
            for option in each[1]:
                group.add_argument(*option.flags, **option.settings)


def _share(text: str) -> float:
    try:
        return share_in(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _limit(text: str) -> str:
    """``5%`` or ``p99=20%``, checked here so that a slip shows before any file is read."""
    _share(text.rpartition("=")[2])
    return text


def _written_as(form: str, pattern: str, convert: Callable[..., Any]) -> Callable[[str], Any]:
    """An option's type. ``convert`` gets the pattern's groups."""

    def parse(text: str) -> Any:
        with suppress(ValueError):
            if found := re.fullmatch(pattern, text, re.DOTALL):
                return convert(*found.groups())
        raise ArgumentTypeError(f"{text!r} needs the form {form}")

    return parse


def _numbers(*texts: str) -> tuple[float | None, ...]:
    return tuple(float(text.strip().removeprefix("p")) if text.strip() else None for text in texts)


_levels = _written_as("50,90,99.9", "(.+)", lambda text: _numbers(*text.split(",")))
_size = _written_as("7x4.5", r"([\d.]+) ?[x,] ?([\d.]+)", _numbers)
_range = _written_as("0,250", "(.*),(.*)", _numbers)
_warmup = _written_as("N or auto", r"(\d+)|auto", lambda count: int(count) if count else "auto")
_assignment = _written_as("NAME=VALUE", "([^=]+)=(.*)", lambda *pair: pair)
# The old name may hold `=`, as a hyperfine command often does.
_renaming = _written_as("OLD=NEW", "(.+)=([^=]+)", lambda *pair: pair)


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ArgumentTypeError("a header needs the form 'NAME: VALUE'")
    return name.strip(), value.strip()


def _field(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError("a field needs the form NAME=VALUE")
    return name, value


def metric(meaning: str, *, many: bool = False) -> Option:
    return Option("--metric", "NAME[:higher|:lower]", meaning, action="append" if many else "store")


MAX_MEMORY = Option("--max-memory", "SIZE", "rule out the settings that need more, as in 512MiB")


def slo(*, required: bool = False) -> Option:
    meaning = "the objective of a capacity, as in p90=300ms; repeatable"
    return repeatable("--slo", "pN=TIME", meaning, required=required)


def output(metavar: str, meaning: str) -> Option:
    return Option("-o --output", metavar, meaning, required=True)


_INPUTS = Option(
    "inputs",
    "INPUT",
    "a file, a folder, a quoted glob ({label} captures a label), s3://BUCKET/PREFIX or -; "
    "NAME=INPUT names it",
    nargs="+",
)
_READING = (
    Option("--unit", None, "of timings that state none: s, ms, us, ns, or a rate (req/s, fps)"),
    Option("--rows", None, "what each row or bare number is", choices=("runs", "requests")),
    Option("--decimal", "MARK", ". or , where a table is ambiguous", choices=(".", ",")),
    repeatable(
        "--column",
        "ROLE=NAME",
        "say which column is which, as in latency=request_time or status=code",
        dest="columns",
        type=_assignment,
    ),
    repeatable(
        "--where", "LABEL=VALUE[,VALUE]", "keep only these runs; 1..12 is a range", type=_assignment
    ),
)
_SPLIT_AT = Option("--split-at", "TIME", "part a log's requests into before and after this time")
_CHOOSING = (
    Option("--by", "LABEL[,LABEL]", "regroup all the runs into batches by these labels"),
    _SPLIT_AT,
    repeatable("--rename", "OLD=NEW", "rename a batch", type=_renaming),
    Option("--max-error-rate", "R", "tolerate this share of failed requests (none)", type=_share),
)
_WARMUP = Option(
    "--warmup", "N|auto", "discard the first N requests that each run measured", type=_warmup
)

FILES = (_INPUTS, ("reading the files", _READING))
ANY_INPUTS = Option("inputs", "INPUT", _INPUTS.settings["help"], nargs="*")
WHOLE_RUNS = (*FILES, ("choosing the runs", _CHOOSING))
RUNS = (*FILES, ("choosing the runs", (*_CHOOSING, _WARMUP)))
RUNS_AT_RATES = (("runs that exist", (*_READING, *(x for x in _CHOOSING if x is not _SPLIT_AT))),)

ALPHA = Option("--alpha", None, "the chance of a false alarm (0.05)", type=_share)
MARGIN = Option("--margin", None, "`equivalent` within this (2%%)", type=_share)
PER = Option("--per", "LABEL", "a comparison, table or series for each value of this label")
PERCENTILES = Option("--percentiles", "P,P", "those to show, as in 50,90,99.9", type=_levels)
REPO = Option("--repo", "DIR", "the Git repository, to order the commits and name them")
SINCE = Option("--since", "POINT", "for a history's gate: accept whatever came before this point")
ALLOW = repeatable("--allow", "CODE", "a finding that is intended, as sizes-differ; repeatable")
FORCE = switch("--force", "also replace files that rbstats did not write, or that were edited")

TESTING = (
    Option("--baseline", "NAME", "the baseline batch (default: the first)"),
    Option("--paired-by", "LABEL", "match runs made together, as by block"),
    ALPHA,
    Option("--effect", None, "the change worth detecting (5%%)", type=_share),
)
COMPARING = (*TESTING, MARGIN, PER, PERCENTILES, REPO)
METRICS = metric("the metric that decides; repeat it to show more", many=True)
FORMAT = (
    Option("--format", None, "(default: text)", choices=("text", "markdown", "csv", "json")),
    switch("--all-notes", "in text, show more than the three main notes"),
)
_LIMIT = repeatable(
    "--fail-if-worse",
    "[METRIC=]SHARE",
    "exit 1 if surely worse by more than this, 3 if the runs cannot tell; repeatable, as in "
    "p99=20%%, rss=10%%, or any=5%% for the main timings and each endpoint's mean",
    type=_limit,
)
_WAIVER = switch("--allow-undecided", "exit 0 rather than 3 if only a wide interval is in the way")
GATE = ("the gate", (_LIMIT, ALLOW, _WAIVER))
REQUESTS = (
    repeatable("--path", "PATH", "to request, or 'POST /path NAME=VALUE'; repeatable (/)"),
    Option("--mix-from", "LOG", "send this log's GET requests, in their proportions"),
    Option("--login", "PATH", "the page whose form logs in"),
    repeatable(
        "--field",
        "NAME=VALUE",
        "for that form; '$NAME' is read from the environment",
        dest="fields",
        type=_field,
    ),
    repeatable(
        "--header", "'NAME: VALUE'", "for every request; repeatable", dest="headers", type=_header
    ),
    Option("--ready", "PATH", "answers once it has booted (default: the first path)"),
)
TRY = repeatable(
    "--try",
    "NAME=A,B",
    "race these values of a {placeholder} or an ENVIRONMENT_VARIABLE; repeatable",
    dest="tries",
    type=_assignment,
)
LOOK = (
    Option("--title", None, "in place of the finding"),
    Option("--theme", None, "(default: light)", choices=("light", "dark")),
)
AXES = (
    Option("--size", "WxH", "in inches; 7 wide shows at 700 pixels", type=_size),
    Option("--xlim", "LOW,HIGH", "in the axis's own units", type=_range),
    Option("--ylim", "LOW,HIGH", "either end may be left empty", type=_range),
    Option("--log", None, "a log scale for the values", action=BooleanOptionalAction),
    repeatable("--color", "NAME=COLOR", "for a variant", dest="colors", type=_renaming),
)


def as_keywords(arguments: Arguments) -> Arguments:
    """Options that are given several times each become one value."""
    if "where" in arguments:
        wanted: dict[str, list[str]] = {}
        for label, text in arguments["where"]:
            # A value may itself hold a comma, so the whole text is a choice too.
            wanted.setdefault(label, []).extend(dict.fromkeys([*text.split(","), text]))
        arguments["where"] = wanted
    if "columns" in arguments:
        pairs = arguments["columns"]
        arguments["columns"] = {
            role: ",".join(n for r, n in pairs if r == role) for role, _ in pairs
        }
    if "tries" in arguments:
        pairs = arguments["tries"]
        arguments["tries"] = {
            name: [x.strip() for n, text in pairs if n == name for x in text.split(",")]
            for name, _ in pairs
        }
    for option in arguments.keys() & {"rename", "colors", "headers", "fields"}:
        arguments[option] = dict(arguments[option])
    return arguments


def pop_inputs(arguments: Arguments) -> list[Any]:
    """Each is a path, or ``{name: path}``."""
    named = [_named_input(text) for text in arguments.pop("inputs")]
    if sum(path == "-" for _, path in named) > 1:
        raise UsageError("standard input (-) can be read only once. Save the other side to a file.")
    return [path if name is None else {name: path} for name, path in named]


def _named_input(text: str) -> tuple[str | None, str]:
    """``NAME=INPUT`` or ``INPUT``. Both the name and the path may hold ``=``."""
    if os.path.exists(text):
        return None, text
    splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("=", text) if m.start()]
    for name, path in splits:
        if path == "-" or os.path.exists(path):
            return name, path
    pattern = re.sub(r"\{[^}]*\}", "*", text)
    if splits and not re.search(r"[/*?{]", splits[0][0]) and not any(glob.iglob(pattern)):
        return splits[0]
    return None, text
