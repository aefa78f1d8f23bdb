"""The commands that measure."""

from __future__ import annotations

import inspect
import shlex
import signal
from argparse import BooleanOptionalAction
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.commands import Command
from rbstats.cli.main import EXIT_STATUS, pop_display, refuse_a_stray_waiver, say, show_with_gate
from rbstats.cli.options import Arguments, Commands, Option, command, repeatable, switch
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


def bisect(arguments: Arguments) -> int:
    from rbstats.recording.bisect import bisect as search

    display, ends = pop_display(arguments), arguments.pop("inputs", [])
    if len(ends) != 2:
        raise UsageError("bisect takes two revisions, as in rbstats bisect v1.4 main.")
    _stop_in_order_when_told()
    show_with_gate(result := search(*ends, **arguments), display)
    return EXIT_STATUS["undecided"] if result.verdict == "inconclusive" else 0


def capacity(arguments: Arguments) -> int:
    from rbstats.recording.capacity import capacity as search

    display, arguments["inputs"] = pop_display(arguments), arguments.get("inputs", [])
    refuse_a_stray_waiver(display, is_gated="fail_if_worse" in arguments)
    inputs = arguments.pop("inputs") if arguments.get("git") else options.pop_inputs(arguments)
    _stop_in_order_when_told()
    return show_with_gate(search(*inputs, **arguments), display)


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
    for run, (job, examples, takes, operands) in _COMMANDS.items():
        command(commands, run.__name__, job, examples, operands, takes=takes, run=run)


_SERVER = Option("--server", "COMMAND", "to start on {port}")
_COMMAND = Option("--command", "COMMAND", "to time")
_PREPARING = (
    Option("--build", "COMMAND", "runs once on each side, such as bundle install"),
    Option("--setup", "COMMAND", "runs before each run, untimed"),
    repeatable("--copy", "PATH", "an ignored file that worktrees need"),
    Option("--database", "URL", "a server on which each side gets its own databases"),
)
_PIN = Option(
    "--pin", None, "keep both on one core (default: servers)", action=BooleanOptionalAction
)
_NO_PROBE = Option(
    "--no-probe", None, "count no queries or allocations", dest="probe", action="store_false"
)
_WARMUP = Option("--warmup", "N", "send N requests before measuring starts (40 or more)", type=int)
_LOAD = (
    *options.REQUESTS,
    Option("--requests", "N", "to measure in each run (chosen by a trial)", type=int),
    _WARMUP,
    Option("--rate", "N", "requests a second, sent at random whatever the server does", type=float),
    _NO_PROBE,
)
_KEEP = Option("-o --output", "DIR", "keep the runs here, and resume")


def _explain(default: str) -> Option:
    meaning = f"trace Ruby for the method, line and query (default: {default})"
    return Option("--explain", None, meaning, action=BooleanOptionalAction)


_COMMANDS = {
    versus: Command(
        "measure two commands, servers or git revisions until the answer is known",
        """rbstats versus 'ruby old.rb' 'ruby new.rb'
        rbstats versus 'puma -p {port} old.ru' 'puma -p {port} new.ru' --path /posts
        rbstats versus --git main . --command 'ruby bench.rb'
        rbstats versus --git main HEAD --server 'bundle exec puma -p {port}' --path / --path /posts
        rbstats versus --git main .  # The rest is in rbstats.toml.""",
        [
            Option("inputs", "SIDE", "a command in quotes, or with --git a revision", nargs="*"),
            (
                "what to run",
                [
                    switch("--git", "the sides are revisions; . is the working tree"),
                    *(_SERVER, _COMMAND, *_PREPARING, _PIN),
                ],
            ),
            ("a server's load", _LOAD),
            Option("--blocks", "N", "the most pairs of runs (40)", type=int),
            _explain("if it is worse"),
            options.metric("the metric that decides"),
            *(options.ALPHA, options.MARGIN, _KEEP, *options.FORMAT, options.GATE),
        ],
        "BASELINE CANDIDATE",
    ),
    bisect: Command(
        "find the commit that made it slower, and say why",
        """rbstats bisect v1.4 main --command 'ruby bench.rb'
        rbstats bisect v1.4 main --server 'bundle exec puma -p {port}' --path /posts -o runs/
        rbstats bisect HEAD~50 HEAD  # The rest is in rbstats.toml.""",
        [
            Option("inputs", "REVISION", "the older, and then the newer", nargs="*"),
            ("what to run", (_SERVER, _COMMAND, *_PREPARING, _PIN)),
            ("a server's load", _LOAD),
            Option("--blocks", "N", "the most for the ends, and to confirm (40)", type=int),
            _explain("yes"),
            options.metric("the metric to follow (default: what moved most clearly)"),
            *(options.ALPHA, options.MARGIN, options.ALLOW, _KEEP, *options.FORMAT),
        ],
        "GOOD BAD",
    ),
    capacity: Command(
        "find how many requests a second a server can take, and with which settings",
        """rbstats capacity --server 'bundle exec puma -p {port}' --path /posts --slo p90=300ms
        rbstats capacity --server 'puma -t {threads} -p {port}' --slo p90=300ms --try threads=1,3,5
        rbstats capacity --git main HEAD --slo p90=300ms --fail-if-worse 10%
        rbstats capacity 'vegeta/{rate}.json' --slo p99=1s""",
        [
            Option("inputs", "INPUT", "runs at several rates, or with --git a revision", nargs="*"),
            options.slo(required=True),
            options.TRY,
            options.MAX_MEMORY,
            (
                "what to run",
                [
                    switch("--git", "compare two revisions; . is the working tree"),
                    *(_SERVER, *_PREPARING),
                    switch("--pin", "keep the server on one core, apart from the load"),
                ],
            ),
            (
                "a server's load",
                [
                    *options.REQUESTS,
                    Option("--requests", "N", "to measure at each rate (5 seconds')", type=int),
                    *(_WARMUP, _NO_PROBE, _KEEP),
                    Option(
                        "--blocks", "N", "boots a side (6); with a gate, the most (20)", type=int
                    ),
                ],
            ),
            *options.RUNS_AT_RATES,
            *(options.TESTING[0], options.ALPHA, options.MARGIN, *options.FORMAT, options.GATE),
        ],
        "--slo pN=TIME [INPUT...]",
    ),
    record: Command(
        "run an experiment in mirrored blocks; run it again to resume",
        """rbstats record experiment.toml -o runs/ --check
        rbstats record experiment.toml -o runs/""",
        [
            Option("experiment", "EXPERIMENT.toml", "see docs/recording.md"),
            options.output("DIR", "the folder for the runs"),
            switch("--check", "try each variant, say how long it will all take, and stop"),
            switch("--allow-undecided", "as in compare, if the experiment has a gate"),
        ],
        "EXPERIMENT.toml -o DIR",
    ),
}
