"""``rbstats record`` and ``rbstats versus``."""

from __future__ import annotations

import shlex
import signal
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.arguments import Arguments
from rbstats.cli.options import Commands, command
from rbstats.cli.terminal import say


def record(arguments: Arguments) -> int:
    from rbstats.recording.api import record_experiment
    from rbstats.recording.experiment import read_experiment
    from rbstats.recording.progress import Progress

    _stop_in_order_when_told()
    path, output = Path(arguments["experiment"]), Path(arguments["output"])
    experiment, check = read_experiment(path), arguments.get("check", False)
    record_experiment(experiment, path.parent, output, Progress(shown=True), check=check)
    if not check:
        has_cells = any(variant.matrix for variant in experiment.variants)
        analysis = "summary" if len(experiment.variants) == 1 or has_cells else "compare"
        is_paired = experiment.turn or experiment.until
        can_pair = analysis == "compare" and experiment.blocks >= 6 and not is_paired
        say(f"Next: rbstats {analysis} {shlex.quote(str(output))}{' --paired-by block' * can_pair}")
    return 0


def _stop_in_order_when_told() -> None:
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, signal.default_int_handler)


def add_commands(commands: Commands) -> None:
    parser = command(
        commands,
        "record",
        "run an experiment in shuffled blocks; run it again to resume",
        """
        rbstats record experiment.toml -o runs/ --check
        rbstats record experiment.toml -o runs/
        """,
        operands="EXPERIMENT.toml -o DIR",
    )
    parser.add_argument("experiment", metavar="EXPERIMENT.toml", help="see docs/recording.md")
    options.add_output(parser, "DIR", "the folder for the runs")
    parser.add_argument(
        "--check",
        action="store_true",
        help="try each variant, say how long it will all take, and stop",
    )
    parser.set_defaults(run=record)
