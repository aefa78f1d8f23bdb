"""Options that several commands share. An option's ``dest`` is the Python keyword."""

from __future__ import annotations

import argparse
from argparse import SUPPRESS, ArgumentParser
from typing import TypeAlias

from rbstats.cli import values

Commands: TypeAlias = "argparse._SubParsersAction[ArgumentParser]"


def command(
    commands: Commands, name: str, job: str, examples: str, operands: str = "INPUT..."
) -> ArgumentParser:
    """Options left out are left out of the namespace too, so each default has one home."""
    return commands.add_parser(
        name,
        help=job,
        description=f"{job[0].upper()}{job[1:]}.",
        epilog="examples:\n" + "\n".join(f"  {x.strip()}" for x in examples.strip().splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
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
        type=values.assignment,
        metavar="ROLE=NAME",
        help="say which column is which, as in latency=request_time or status=code",
    )
    add(
        "--where",
        action="append",
        type=values.assignment,
        metavar="LABEL=VALUE[,VALUE]",
        help="keep only these runs; 1..12 is a range",
    )


def add_selection(parser: ArgumentParser, *, trims: bool = True) -> None:
    add_inputs(parser)
    add = parser.add_argument_group("choosing the runs").add_argument
    add("--by", metavar="LABEL[,LABEL]", help="regroup all the runs into batches by these labels")
    add("--split-at", metavar="TIME", help="part a log's requests into before and after this time")
    add("--rename", action="append", type=values.renaming, metavar="OLD=NEW", help="rename a batch")
    add(
        "--max-error-rate",
        type=values.share,
        metavar="R",
        help="tolerate this share of failed requests in a run (default: none)",
    )
    if trims:
        add(
            "--warmup",
            type=values.warmup,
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
    parser.add_argument("--alpha", type=values.share, help="the chance of a false alarm (0.05)")


def add_effect(parser: ArgumentParser) -> None:
    parser.add_argument("--effect", type=values.share, help="the change worth detecting (5%%)")


def add_baseline(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", metavar="NAME", help="the baseline batch (default: the first)"
    )


def add_comparison(parser: ArgumentParser) -> None:
    add_metric(parser, "the metric that decides; repeat it to show more", many=True)
    parser.add_argument(
        "--baseline", metavar="NAME", help="the baseline (default: the first), or `previous`"
    )
    add_pairing(parser)
    add_per(parser, "one comparison for each value of this label")
    add_alpha(parser)
    add_margin(parser)
    add_effect(parser)
    add_percentiles(parser)


def add_per(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--per", metavar="LABEL", help=meaning)


def add_percentiles(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--percentiles", type=values.levels, metavar="P,P", help="those to show, as in 50,90,99.9"
    )


def add_format(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "markdown", "csv", "json"), help="(default: text)"
    )


def add_output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)


def add_pairing(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--paired-by", metavar="LABEL", help="match runs made together, as by block"
    )


def add_margin(parser: ArgumentParser) -> None:
    parser.add_argument("--margin", type=values.share, help="`equivalent` within this (2%%)")


def add_look(parser: ArgumentParser, *, of_one_figure: bool) -> None:
    add = parser.add_argument_group("the look").add_argument
    add("--title", help="in place of the finding")
    add("--theme", choices=("light", "dark"), help="(default: light)")
    if of_one_figure:
        add("--size", type=values.size, metavar="WxH", help="in inches; 7 wide shows at 700 pixels")
        add("--xlim", type=values.limits, metavar="LOW,HIGH", help="in the axis's own units")
        add("--ylim", type=values.limits, metavar="LOW,HIGH", help="either end may be left empty")
        add("--log", action=argparse.BooleanOptionalAction, help="a log scale for the values")
        add(
            "--color",
            dest="colors",
            action="append",
            type=values.renaming,
            metavar="NAME=COLOR",
            help="a variant's colour",
        )


def add_manifest(parser: ArgumentParser) -> None:
    parser.add_argument("--manifest", metavar="FILE", help="(default: data/manifest.json)")
