"""The commands, their options and their examples."""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter

from rbstats import __version__
from rbstats.cli import options, values
from rbstats.cli.options import Commands, command

_EPILOG = """\
examples:
  rbstats compare a.json b.json
  rbstats compare results/ --by RUBY_VERSION --format markdown
  rbstats COMMAND --help

exit status:
  0 done, 1 the gate failed, 2 bad usage or input, 3 the gate could not tell"""


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rbstats",
        description="Is B really faster than A? Statistics for Ruby and web-server benchmarks.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rbstats {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for add in (_compare, _summary, _convert, _record):
        add(commands)
    return parser


def _compare(commands: Commands) -> None:
    parser = command(
        commands,
        "compare",
        "say whether a candidate is better than the baseline",
        """
        rbstats compare a.json b.json
        rbstats compare before=old/ after=new/ --metric p99
        rbstats compare runs.csv --paired-by block --format markdown
        rbstats compare 'results/{server}-*.txt' --by server --baseline puma
        rbstats compare main.csv branch.csv --fail-if-worse 3%
        """,
    )
    options.add_selection(parser)
    options.add_comparison(parser)
    options.add_format(parser)
    add = parser.add_argument_group("the gate").add_argument
    add(
        "--fail-if-worse",
        type=values.share,
        metavar="SHARE",
        help="exit 1 if surely worse by more than this, 3 if the runs cannot tell",
    )
    add("--allow-undecided", action="store_true", help="exit 0 rather than 3")


def _summary(commands: Commands) -> None:
    parser = command(
        commands,
        "summary",
        "show percentiles, per-run metrics, noise and rejected runs",
        """
        rbstats summary runs.csv
        rbstats summary results/ --by env-LD_PRELOAD --percentiles 50,99,99.9
        """,
    )
    options.add_selection(parser)
    options.add_metric(parser, "another metric to show, such as p99.9; repeatable", many=True)
    options.add_per(parser, "split each batch by this label too")
    options.add_percentiles(parser)
    options.add_format(parser)


def _convert(commands: Commands) -> None:
    parser = command(
        commands,
        "convert",
        "save any input as rbstats' own batch JSON",
        """
        rbstats convert results/baseline -o a.json
        rbstats convert old=old.csv new=new.csv -o both.json.gz
        """,
    )
    options.add_inputs(parser)
    options.add_output(parser, "FILE", "the file to write; gzipped if it ends in .gz")


def _record(commands: Commands) -> None:
    parser = command(
        commands,
        "record",
        "run an experiment in shuffled blocks; run it again to resume",
        """
        rbstats record experiment.toml -o runs/ --check
        rbstats record experiment.toml -o runs/
        """,
    )
    parser.add_argument("experiment", metavar="EXPERIMENT.toml", help="see docs/recording.md")
    options.add_output(parser, "DIR", "the folder for the runs")
    parser.add_argument("--check", action="store_true", help="run the variants' checks, and stop")
