"""The entry point: parse, run, and turn errors into one message and an exit status."""

from __future__ import annotations

import io
import os
import sys
import traceback
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress

from rbstats.cli.arguments import Arguments, gather_repeats
from rbstats.cli.parser import build_parser
from rbstats.cli.terminal import say
from rbstats.errors import RbstatsError
from rbstats.phrases import speaking_to_the_shell

_BAD_INPUT = 2
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = _parse(parser, argv)
    if arguments.pop("command") is None:
        parser.print_help(sys.stderr)
        return _BAD_INPUT
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    try:
        gather_repeats(arguments)
        with speaking_to_the_shell():
            status: int = arguments.pop("run")(arguments)
        sys.stdout.flush()
    except RbstatsError as error:
        say(f"rbstats: {error}")
        return _BAD_INPUT
    except MemoryError:
        say("rbstats: out of memory. Give it fewer files at once, or more memory.")
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _PIPE_CLOSED
    except (
        OSError
    ) as error:  # Such as a full disk. Exit status 1 must only ever mean a failed gate.
        if error.filename is None:
            _discard_output()
        say(f"rbstats: {error.filename or 'cannot write the output'}: {error.strerror or error}.")
        return _BAD_INPUT
    except Exception:
        traceback.print_exc()
        say("rbstats: this is a fault in rbstats. Please report it, with the lines above.")
        return _BAD_INPUT
    return status


def _discard_output() -> None:
    """Or leaving would try to flush it again."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parse(parser: ArgumentParser, argv: Sequence[str] | None) -> Arguments:
    """Inputs may also follow options, which argparse does not allow after a subcommand."""
    namespace, rest = parser.parse_known_args(argv)
    arguments = vars(namespace)
    unknown = [
        word for word in rest if "inputs" not in arguments or (word[:1] == "-" and word != "-")
    ]
    if unknown:
        helped = f"rbstats {namespace.command or ''}".strip()
        parser.exit(_BAD_INPUT, f"rbstats: unknown argument {unknown[0]}. See `{helped} --help`.\n")
    if rest:
        arguments["inputs"] += rest
    return arguments
