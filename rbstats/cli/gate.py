"""The gate's flags and exit status, for every command that has one."""

from __future__ import annotations

from argparse import ArgumentParser
from typing import TYPE_CHECKING

from rbstats.cli import values
from rbstats.cli.arguments import Arguments
from rbstats.cli.terminal import say, show
from rbstats.errors import UsageError

if TYPE_CHECKING:
    from rbstats.analysis.compare.result import CompareResult

_EXIT_STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def add_gate(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the gate").add_argument
    add(
        "--fail-if-worse",
        action="append",
        type=values.limit,
        metavar="[METRIC=]SHARE",
        help="exit 1 if surely worse by more than this, 3 if the runs cannot tell; repeatable, as "
        "in p99=20%%, rss=10%%, or any=5%% for every timing of every endpoint",
    )
    add(
        "--allow",
        action="append",
        metavar="CODE",
        help="let the gate pass despite this doubt, such as sizes-differ",
    )
    add("--allow-undecided", action="store_true", help="exit 0 rather than 3")


def pop_display(arguments: Arguments) -> Arguments:
    """Take out the options that only :func:`show_with_gate` uses."""
    return {
        name: arguments.pop(name) for name in ("format", "allow_undecided") if name in arguments
    }


def exit_status(status: str, *, allow_undecided: bool) -> int:
    return 0 if status == "undecided" and allow_undecided else _EXIT_STATUS[status]


def show_with_gate(result: CompareResult, display: Arguments) -> int:
    """Print a comparison, and give the exit status."""
    from rbstats.screening import require_runs

    output_format, gate = display.get("format", "text"), result.gate
    if display.get("allow_undecided") and gate is None:
        raise UsageError("--allow-undecided belongs to a gate. Add one, as in --fail-if-worse 3%.")
    show(result, output_format)
    if gate is None or gate.status != "failed":
        require_runs([batch for each in result._comparisons for batch in each.sides.both])
    if gate and output_format == "csv":
        say(f"Gate {gate.status}: {gate.reason}.")
    return (
        exit_status(gate.status, allow_undecided=display.get("allow_undecided", False))
        if gate
        else 0
    )
