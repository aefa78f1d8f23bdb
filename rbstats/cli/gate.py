"""The gate's flags and exit status, for every command that has one."""

from __future__ import annotations

from argparse import ArgumentParser
from typing import TYPE_CHECKING

from rbstats.cli import options
from rbstats.cli.main import say, show
from rbstats.cli.options import Arguments
from rbstats.errors import UsageError

if TYPE_CHECKING:
    from rbstats.analysis.gate import Gate
    from rbstats.analysis.result import Result

_EXIT_STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def add_gate(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the gate").add_argument
    add(
        "--fail-if-worse",
        action="append",
        type=options.limit,
        metavar="[METRIC=]SHARE",
        help="exit 1 if surely worse by more than this, 3 if the runs cannot tell; repeatable, as "
        "in p99=20%%, rss=10%%, or any=5%% for every timing of every endpoint",
    )
    add(
        "--allow",
        action="append",
        metavar="CODE",
        help="let the gate pass despite this finding, such as sizes-differ",
    )
    add(
        "--allow-undecided",
        action="store_true",
        help="exit 0 rather than 3 if only a wide interval is in the way",
    )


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
    return 0 if gate is None or is_waived else _EXIT_STATUS[gate.status]


def show_with_gate(result: Result, display: Arguments) -> int:
    """Print a result, and give the exit status."""
    gate: Gate | None = getattr(result, "gate", None)
    refuse_a_stray_waiver(display, is_gated=gate is not None)
    show(result, display)
    if gate and display.get("format") == "csv":  # It has no place for the gate's answer.
        say(f"Gate {gate.status}: {gate.reason}.")
    return exit_status(result, display)
