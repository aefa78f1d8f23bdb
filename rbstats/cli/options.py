"""Options that several commands share, and their values. A ``dest`` is the Python keyword."""

from __future__ import annotations

import glob
import os
import re
from argparse import (
    SUPPRESS,
    ArgumentParser,
    ArgumentTypeError,
    RawDescriptionHelpFormatter,
    _SubParsersAction,
)
from typing import Any, TypeAlias

from rbstats.errors import UsageError
from rbstats.phrases import share_in

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"
Arguments = dict[str, Any]


def command(
    commands: Commands, name: str, job: str, examples: str, operands: str = "INPUT..."
) -> ArgumentParser:
    """Options left out are left out of the namespace too, so each default has one home."""
    return commands.add_parser(
        name,
        help=job,
        description=f"{job[0].upper()}{job[1:]}.",
        epilog="examples:\n" + "\n".join(f"  {x.strip()}" for x in examples.strip().splitlines()),
        formatter_class=RawDescriptionHelpFormatter,
        usage=f"rbstats {name} [options] {operands}",
        argument_default=SUPPRESS,
        allow_abbrev=False,
    )


def add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a file, a folder, a quoted glob ({label} captures a label), s3://BUCKET/PREFIX or -; "
        "NAME=INPUT names it",
    )
    add = parser.add_argument_group("reading the files").add_argument
    add("--unit", help="of timings that state none: s, ms, us, ns, or a rate (req/s, fps)")
    add("--rows", choices=("runs", "requests"), help="what each row or bare number is")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where a table is ambiguous")
    add(
        "--column",
        dest="columns",
        action="append",
        type=_assignment,
        metavar="ROLE=NAME",
        help="say which column is which, as in latency=request_time or status=code",
    )
    add(
        "--where",
        action="append",
        type=_assignment,
        metavar="LABEL=VALUE[,VALUE]",
        help="keep only these runs; 1..12 is a range",
    )


def add_selection(parser: ArgumentParser, *, trims: bool = True) -> None:
    add_inputs(parser)
    add = parser.add_argument_group("choosing the runs").add_argument
    add("--by", metavar="LABEL[,LABEL]", help="regroup all the runs into batches by these labels")
    add("--split-at", metavar="TIME", help="part a log's requests into before and after this time")
    add("--rename", action="append", type=renaming, metavar="OLD=NEW", help="rename a batch")
    add(
        "--max-error-rate",
        type=share,
        metavar="R",
        help="tolerate this share of failed requests in a run (default: none)",
    )
    if trims:
        add(
            "--warmup",
            type=_warmup,
            metavar="N|auto",
            help="discard each run's first requests",
        )


def add_metric(parser: ArgumentParser, meaning: str, *, many: bool = False) -> None:
    parser.add_argument(
        "--metric",
        action="append" if many else "store",
        metavar="NAME[:higher|:lower]",
        help=meaning,
    )


def add_alpha(parser: ArgumentParser) -> None:
    parser.add_argument("--alpha", type=share, help="the chance of a false alarm (0.05)")


def add_margin(parser: ArgumentParser) -> None:
    parser.add_argument("--margin", type=share, help="`equivalent` within this (2%%)")


def add_allow(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow", action="append", metavar="CODE", help="a finding that is intended; repeatable"
    )


def add_testing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--baseline", metavar="NAME", help="the baseline batch (default: the first)")
    add("--paired-by", metavar="LABEL", help="match runs made together, as by block")
    add_alpha(parser)
    add("--effect", type=share, help="the change worth detecting (5%%)")


def add_comparison(parser: ArgumentParser, *, of_one_metric: bool = False) -> None:
    more = "" if of_one_metric else "; repeat it to show more"
    add_metric(parser, f"the metric that decides{more}", many=not of_one_metric)
    add_testing(parser)
    add_margin(parser)
    add_per(parser, "one comparison for each value of this label")
    add_percentiles(parser)
    parser.add_argument(
        "--repo",
        metavar="DIR",
        help="the Git repository, for `--baseline previous` or a history",
    )


def add_per(parser: ArgumentParser, meaning: str = "split each batch by this label too") -> None:
    parser.add_argument("--per", metavar="LABEL", help=meaning)


def add_percentiles(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--percentiles", type=_levels, metavar="P,P", help="those to show, as in 50,90,99.9"
    )


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "markdown", "csv", "json"), help="(default: text)"
    )
    parser.add_argument(
        "--all-notes", action="store_true", help="in text, show more than the three main notes"
    )


def add_output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)


def add_manifest(parser: ArgumentParser) -> None:
    parser.add_argument("--manifest", metavar="FILE", help="(default: data/manifest.json)")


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
    for option in arguments.keys() & {"rename", "colors"}:
        arguments[option] = dict(arguments[option])
    return arguments


def pop_named_inputs(arguments: Arguments) -> list[tuple[str | None, str]]:
    named = [_named_input(text) for text in arguments.pop("inputs")]
    if sum(path == "-" for _, path in named) > 1:
        raise UsageError("standard input (-) can be read only once. Save the other side to a file.")
    return named


def pop_inputs(arguments: Arguments) -> list[Any]:
    return [path if name is None else {name: path} for name, path in pop_named_inputs(arguments)]


def share(text: str) -> float:
    try:
        return share_in(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def limit(text: str) -> str:
    """``5%`` or ``p99=20%``, checked here so that a slip shows before any file is read."""
    share(text.rpartition("=")[2])
    return text


def _levels(text: str) -> list[float]:
    try:
        return [float(part.strip().removeprefix("p")) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list such as 50,90,99.9") from None


def _warmup(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise ArgumentTypeError(f"{text!r} is neither a number of requests nor auto")
    return text if text == "auto" else int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"{text!r} needs the form NAME=VALUE")
    return name, value


def renaming(text: str) -> tuple[str, str]:
    """The old name may hold ``=``, as a hyperfine command often does."""
    old, _, new = text.rpartition("=")
    if not (old and new):
        raise ArgumentTypeError(f"{text!r} needs the form OLD=NEW")
    return old, new


def _named_input(text: str) -> tuple[str | None, str]:
    """``NAME=INPUT`` or ``INPUT``. Both the name and the path may hold ``=``."""
    if os.path.exists(text):
        return None, text
    splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("=", text) if m.start()]
    for name, path in splits:
        if path == "-" or os.path.exists(path):
            return name, path
    if splits and not re.search(r"[/*?{]", splits[0][0]) and not _matches_files(text):
        return splits[0]
    return None, text


def _matches_files(pattern: str) -> bool:
    return any(glob.iglob(re.sub(r"\{[^}]*\}", "*", pattern)))
