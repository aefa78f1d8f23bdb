"""The edge of the process: it parses, runs a command, prints, and gives the exit status.

Results go to standard output; progress and errors go to standard error.
"""

from __future__ import annotations

import io
import os
import sys
import traceback
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from rbstats import __version__
from rbstats.cli.options import Arguments, as_keywords
from rbstats.errors import RbstatsError
from rbstats.phrases import printable, speaking_to_the_shell

# Each module adds its commands' parsers, and imports their work only when one is run.
_COMMANDS = {
    "analyses": ("compare", "summary", "seeds", "warmup", "sweep", "memory", "history"),
    "figures": ("plot", "report"),
    "record": ("versus", "record"),
    "datasets": ("convert", "fetch", "publish"),
}
_BAD_INPUT = 2  # And every other error, since 1 must only ever mean a failed gate.
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.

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


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    parser = build_parser(words[0] if words else None)
    arguments = _parse(parser, words)
    if arguments.pop("subcommand") is None:
        parser.print_help(sys.stderr)
        return _BAD_INPUT
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    try:
        with speaking_to_the_shell():
            status: int = arguments.pop("run")(as_keywords(arguments))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except RbstatsError as error:
        say(f"rbstats: {error}")
    except MemoryError:
        say("rbstats: out of memory. Give it fewer files at once, or more memory.")
    except OSError as error:  # Such as a full disk.
        if error.filename is None:
            _discard_output()
        say(f"rbstats: {error.filename or 'cannot write the output'}: {error.strerror or error}.")
    except Exception:
        traceback.print_exc()
        say("rbstats: this is a fault in rbstats. Please report it, with the lines above.")
    return _BAD_INPUT


def build_parser(command: str | None = None) -> ArgumentParser:
    """Given a command's name, it loads only the module that has that command."""
    parser = ArgumentParser(
        prog="rbstats",
        description="Is B really faster than A? Statistics for Ruby and web-server benchmarks.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rbstats {__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", title="commands")
    chosen = [module for module, names in _COMMANDS.items() if command in names]
    for module in chosen or _COMMANDS:
        import_module(f"rbstats.cli.{module}").add_commands(commands)
    return parser


def _parse(parser: ArgumentParser, argv: Sequence[str]) -> Arguments:
    """Inputs may also follow options, which argparse does not allow after a subcommand."""
    namespace, rest = parser.parse_known_args(argv)
    arguments = vars(namespace)
    unknown = [
        word for word in rest if "inputs" not in arguments or (word[:1] == "-" and word != "-")
    ]
    if unknown:
        helped = f"rbstats {namespace.subcommand or ''}".strip()
        word = unknown[0].partition("=")[0]  # Its value may be a secret.
        parser.exit(_BAD_INPUT, f"rbstats: unknown argument {word}. See `{helped} --help`.\n")
    if rest:
        arguments["inputs"] += rest
    return arguments


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _discard_output() -> None:
    """Or leaving would try to flush it again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
