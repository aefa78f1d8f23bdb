"""The edge of the process: it parses, runs a command, prints, and gives the exit status.

Results go to standard output; progress and errors go to standard error.
"""

from __future__ import annotations

import io
import json
import os
import shutil
import sys
import traceback
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import rbstats
from rbstats.cli.commands import ANALYSES, WRITERS
from rbstats.cli.options import Arguments, as_keywords, command, pop_inputs
from rbstats.errors import RbstatsError, UsageError
from rbstats.phrases import printable, speaking_to_the_shell

if TYPE_CHECKING:
    from rbstats.analysis.gate import Gate
    from rbstats.analysis.result import Result

_NARROWEST = 36  # Columns.
EXIT_STATUS = {"passed": 0, "failed": 1, "undecided": 3}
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
  logs        Rails, lograge, semantic_logger, nginx, kamal-proxy, Heroku
  memory      GC.stat, heap dumps, RSS over time
  and         tables (CSV, xlsx, Markdown, JSON), bare numbers, batch JSON, and
              folders, zip or tar files of any of these

exit status:
  0 done, or the gate passed; 1 the gate failed; 2 bad usage or input; 3 the
  gate could not tell. Only --fail-if-worse makes a `worse` verdict exit 1."""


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


def build_parser(chosen: str | None = None) -> ArgumentParser:
    """Given a command's name, it declares only that one, which is quicker."""
    parser = ArgumentParser(
        prog="rbstats",
        description="Is B really faster than A? Statistics for Ruby and web-server benchmarks.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rbstats {rbstats.__version__}")
    commands = parser.add_subparsers(dest="subcommand", metavar="COMMAND", title="commands")
    every = ANALYSES | WRITERS
    if chosen not in every:
        from rbstats.cli import record

        record.add_commands(commands)
    for name in [chosen] if chosen in every else every:
        job, examples, takes, operands = every[name]
        command(commands, name, job, examples, operands, takes=takes, run=partial(_run, name))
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


def _run(name: str, arguments: Arguments) -> int:
    if name in WRITERS:
        from rbstats.cli import writers

        return getattr(writers, name)(arguments) or 0
    if name == "memory" and "server" in arguments:
        from rbstats.cli import record

        return record.find_leak(arguments)
    if not arguments.get("inputs"):
        raise UsageError("name the runs or heap dumps to read, or an app with --server.")
    display, inputs = pop_display(arguments), pop_inputs(arguments)
    return show_with_gate(getattr(rbstats, name)(*inputs, **arguments), display)


def pop_display(arguments: Arguments) -> Arguments:
    """Take out the options that shape the output and the exit status, and not the result."""
    names = ("format", "all_notes", "allow_undecided")
    return {name: arguments.pop(name) for name in names if name in arguments}


def refuse_a_stray_waiver(display: Arguments, *, is_gated: bool) -> None:
    if display.get("allow_undecided") and not is_gated:
        raise UsageError("--allow-undecided belongs to a gate. Add one, as in --fail-if-worse 5%.")


def exit_status(result: Result, display: Arguments) -> int:
    """Unless the gate failed for it, a side with no usable run is an error."""
    from rbstats.read.screening import require_runs

    gate: Gate | None = getattr(result, "gate", None)
    if gate is None or gate.status != "failed":
        compared = getattr(result, "comparisons", ())
        require_runs([batch for each in compared for batch in each.sides.both])
    is_waived = gate and gate.is_only_wide and display.get("allow_undecided")
    return 0 if gate is None or is_waived else EXIT_STATUS[gate.status]


def show_with_gate(result: Result, display: Arguments) -> int:
    """Print a result, and give the exit status."""
    gate: Gate | None = getattr(result, "gate", None)
    refuse_a_stray_waiver(display, is_gated=gate is not None)
    sys.stdout.write(_formatted(result, display))
    if gate and display.get("format") == "csv":  # It has no place for the gate's answer.
        say(f"Gate {gate.status}: {gate.reason}.")
    return exit_status(result, display)


def _formatted(result: Result, display: Arguments) -> str:
    from rbstats.show.document import csv_of, document_of
    from rbstats.show.text import WIDTH, to_text

    match display.get("format"):
        case "json":
            return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"
        case "csv":
            return csv_of(result)
        case "markdown":
            return result.to_markdown()
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return to_text(
        document_of(result),
        bold=sys.stdout.isatty() and not is_plain,
        width=min(max(shutil.get_terminal_size().columns, _NARROWEST), WIDTH),
        all_notes=display.get("all_notes", False),
    )


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _discard_output() -> None:
    """Or leaving would try to flush it again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
