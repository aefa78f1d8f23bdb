"""The commands that print a result."""

from __future__ import annotations

import rbstats
from rbstats.cli.arguments import Arguments, pop_inputs
from rbstats.cli.terminal import say, show
from rbstats.errors import UsageError
from rbstats.screening import require_runs

_GATE_STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def analyse(name: str, arguments: Arguments) -> int:
    """Any analysis: the arguments are the keywords of the Python function of that name."""
    output_format = arguments.pop("format", "text")
    show(getattr(rbstats, name)(*pop_inputs(arguments), **arguments), output_format)
    return 0


def compare(arguments: Arguments) -> int:

    output_format = arguments.pop("format", "text")
    allow_undecided = arguments.pop("allow_undecided", False)
    if allow_undecided and "fail_if_worse" not in arguments:
        raise UsageError("--allow-undecided belongs to a gate. Add one, as in --fail-if-worse 3%.")
    result = rbstats.compare(*pop_inputs(arguments), **arguments)
    show(result, output_format)
    status = result.gate.status if result.gate else "passed"
    if status != "failed":
        require_runs([batch for each in result.comparisons for batch in each.sides.both])
    if result.gate and output_format == "csv":
        say(f"Gate {status}: {result.gate.reason}.")
    return 0 if status == "undecided" and allow_undecided else _GATE_STATUS[status]
