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

inputs, which are recognised by their content (docs/formats.md has more):
  benchmarks  benchmark-ips, Ruby's Benchmark, benchmark-driver, ruby-bench,
              yjit-metrics, OptCarrot, Rails Ruby Bench, Rails Simpler Bench,
              the Ractor collector, hyperfine, pyperf, github-action-benchmark
  load tools  ab, wrk, wrk2, hey, oha, k6, autocannon, vegeta, siege, JMeter,
              locust
  logs        Rails, lograge, semantic_logger, nginx, Heroku's router
  memory      GC.stat, heap dumps, RSS over time
  and         tables (CSV, xlsx, Markdown, JSON), bare numbers, batch JSON, and
              folders, zip or tar files of any of these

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
