"""The parser. Each command's module adds its own, and imports its work only when it is run."""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter

from rbstats import __version__
from rbstats.cli import analyses, convert, datasets, figures, history, memory, record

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
    for module in (analyses, memory, history, figures, convert, record, datasets):
        module.add_commands(commands)
    return parser
