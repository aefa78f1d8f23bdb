"""``rbstats record`` and ``rbstats versus``."""

from __future__ import annotations

import inspect
import shlex
import signal
from argparse import BooleanOptionalAction
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.main import pop_display, refuse_a_stray_waiver, say, show_with_gate
from rbstats.cli.options import Arguments, Commands, Option, command
from rbstats.errors import UsageError


def record(arguments: Arguments) -> int:
    from rbstats.recording.api import record_experiment
    from rbstats.recording.experiment import read_experiment
    from rbstats.recording.plan import comparison_so_far
    from rbstats.recording.progress import Progress

    _stop_in_order_when_told()
    path, output = Path(arguments["experiment"]), Path(arguments["output"])
    experiment, check = read_experiment(path), arguments.get("check", False)
    display = pop_display(arguments)
    refuse_a_stray_waiver(display, is_gated=experiment.is_gated)
    record_experiment(experiment, path.parent, output, Progress(shown=True), check=check)
    if check:
        return 0
    if experiment.is_gated:
        return show_with_gate(comparison_so_far(experiment, output), display)
    step = f"compare {shlex.quote(str(output))}"
    if len(experiment.variants) == 1 or any(variant.matrix for variant in experiment.variants):
        step = step.replace("compare", "summary", 1)
    elif experiment.blocks >= 6 and not (experiment.turn or experiment.until):
        step += " --paired-by block"
    say(f"Next: rbstats {step}")
    return 0


def versus(arguments: Arguments) -> int:
    from rbstats.recording.settings import stored_settings
    from rbstats.recording.versus import versus as measure

    display, sides = pop_display(arguments), arguments.pop("inputs", [])
    if len(sides) != 2:
        raise UsageError(
            f"versus takes two sides, not {len(sides)}. Put each command in quotes, as in "
            "rbstats versus 'ruby old.rb' 'ruby new.rb'."
        )
    refuse_a_stray_waiver(display, is_gated="fail_if_worse" in arguments | stored_settings(None)[0])
    _stop_in_order_when_told()
    return show_with_gate(measure(*sides, **arguments), display)


def find_leak(arguments: Arguments) -> int:
    from rbstats.recording import leaks

    display = pop_display(arguments)
    known = inspect.signature(leaks.find_leak).parameters
    if arguments.pop("inputs", None) or arguments.keys() - known:
        raise UsageError(
            "--server takes its own heap dumps. Leave out the inputs and their options."
        )
    _stop_in_order_when_told()
    return show_with_gate(leaks.find_leak(**arguments), display)


def _stop_in_order_when_told() -> None:
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, signal.default_int_handler)


def add_commands(commands: Commands) -> None:
    _add_versus(commands)
    _add_record(commands)


def _add_versus(commands: Commands) -> None:
    parser = command(
        commands,
        "versus",
        "measure two commands, servers or git revisions until the answer is known",
        """
        rbstats versus 'ruby old.rb' 'ruby new.rb'
        rbstats versus 'puma -p {port} old.ru' 'puma -p {port} new.ru' --path /posts
        rbstats versus --git main . --command 'ruby bench.rb'
        rbstats versus --git main HEAD --server 'bundle exec puma -p {port}' --path / --path /posts
        rbstats versus --git main .  # The rest is in rbstats.toml.
        """,
        operands="BASELINE CANDIDATE",
    )
    parser.add_argument(
        "inputs", nargs="*", metavar="SIDE", help="a command in quotes, or with --git a revision"
    )
    add = parser.add_argument_group("what to run").add_argument
    add("--git", action="store_true", help="the sides are revisions; . is the working tree")
    add("--server", metavar="COMMAND", help="to start on {port}")
    add("--command", metavar="COMMAND", help="to time")
    add("--build", metavar="COMMAND", help="runs once on each side, such as bundle install")
    add("--setup", metavar="COMMAND", help="runs before each run, untimed")
    add("--copy", action="append", metavar="PATH", help="an ignored file that worktrees need")
    add("--database", metavar="URL", help="a server on which each side gets its own databases")
    add("--pin", action=BooleanOptionalAction, help="keep both on one core (default: servers)")
    load = (
        *options.REQUESTS,
        Option("--requests", "N", "to measure in each run (chosen by a trial)", type=int),
        Option("--warmup", "N", "send N requests before measuring starts (40 or more)", type=int),
        Option(
            "--no-probe",
            None,
            "count no queries or allocations",
            dest="probe",
            action="store_false",
        ),
    )
    options.add_options(parser, ("a server's load", load))
    parser.add_argument("--blocks", type=int, metavar="N", help="the most pairs of runs (40)")
    parser.add_argument(
        "--explain",
        action=BooleanOptionalAction,
        help="trace Ruby for the method, line and query (default: if it is worse)",
    )
    metric = options.metric("the metric that decides")
    options.add_options(parser, metric, options.ALPHA, options.MARGIN)
    parser.add_argument("-o", "--output", metavar="DIR", help="keep the runs here, and resume")
    options.add_options(parser, *options.FORMAT, options.GATE)
    parser.set_defaults(run=versus)


def _add_record(commands: Commands) -> None:
    parser = command(
        commands,
        "record",
        "run an experiment in mirrored blocks; run it again to resume",
        """
        rbstats record experiment.toml -o runs/ --check
        rbstats record experiment.toml -o runs/
        """,
        operands="EXPERIMENT.toml -o DIR",
    )
    parser.add_argument("experiment", metavar="EXPERIMENT.toml", help="see docs/recording.md")
    options.add_options(parser, options.output("DIR", "the folder for the runs"))
    parser.add_argument(
        "--check",
        action="store_true",
        help="try each variant, say how long it will all take, and stop",
    )
    parser.add_argument(
        "--allow-undecided", action="store_true", help="as in compare, if the experiment has a gate"
    )
    parser.set_defaults(run=record)
