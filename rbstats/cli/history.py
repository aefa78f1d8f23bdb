"""``rbstats history``."""

from __future__ import annotations

from rbstats.cli import gate, options
from rbstats.cli.arguments import Arguments, pop_inputs
from rbstats.cli.options import Commands, command
from rbstats.cli.terminal import show


def history(arguments: Arguments) -> int:
    from rbstats.analysis.history.api import history as analyse

    display = gate.pop_display(arguments)
    gate.refuse_a_stray_waiver(display, is_gated="fail_if_worse" in arguments)
    result = analyse(*pop_inputs(arguments), **arguments)
    show(result, display.get("format", "text"))
    return gate.exit_status(result.gate, display)


def add_commands(commands: Commands) -> None:
    parser = command(
        commands,
        "history",
        "find the commits or nights at which each benchmark changed",
        """
        rbstats history nightly.csv --over date
        rbstats history 'results/{commit}/{benchmark}.json' --over commit --repo .
        rbstats history dev/bench/data.js --fail-if-worse 10%
        """,
        operands="INPUT... --over LABEL",
    )
    options.add_selection(parser)
    add = parser.add_argument
    add("--over", metavar="LABEL", help="what tells the points apart (default: commit)")
    add("--repo", metavar="DIR", help="the Git repository, to order the commits and name them")
    options.add_metric(parser, "the metric to follow")
    options.add_per(parser, "a series for each value of this label")
    options.add_format(parser)
    gate.add_gate(parser)
    parser.set_defaults(run=history)
