"""``rbstats record``: the recording's progress and its last word."""

from __future__ import annotations

import shlex
import signal
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from rbstats.cli import options
from rbstats.cli.arguments import Arguments
from rbstats.cli.options import Commands, command
from rbstats.cli.terminal import say
from rbstats.errors import UsageError
from rbstats.phrases import counted, listing

if TYPE_CHECKING:
    from rbstats.model.run import Run
    from rbstats.recording.recorder import Recorder, Turn


def record(arguments: Arguments) -> int:

    if sys.platform == "win32":
        raise UsageError("recording needs Linux or macOS. On Windows, use WSL.")
    from rbstats.recording.experiment import read_experiment
    from rbstats.recording.folder import claimed
    from rbstats.recording.recorder import Recorder

    experiment_path, output = Path(arguments["experiment"]), Path(arguments["output"])
    check_only = arguments.get("check", False)
    experiment = read_experiment(experiment_path)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Not under nohup.
            signal.signal(number, signal.default_int_handler)
    with claimed(output, experiment) as folder:
        recorder = Recorder(experiment, experiment_path, folder)
        pending, total = recorder.pending(), len(recorder.turns)
        if unchecked := dict.fromkeys(v.name for v in experiment.variants if not v.check):
            say(f"No check proves the treatment of {listing(unchecked)}.")
        try:
            for variant in recorder.check() if pending or check_only else ():
                say(f"Checking {variant.title}")
            if check_only:
                say(f"The experiment is ready: {counted(total, 'run')}.")
                return 0
            if 0 < len(pending) < total:
                say(f"Resuming: {total - len(pending)} of {total} runs are already saved.")
            _take_turns(recorder, pending)
        except KeyboardInterrupt:
            saved = total - len(recorder.pending())
            say(f"Stopped, with {saved} of {total} runs saved. The same command resumes.")
            raise
    cells = {key for variant in experiment.variants for key in variant.matrix}
    command = "summary" if len(experiment.variants) == 1 or cells else "compare"
    pairing = " --paired-by block" if command == "compare" and experiment.blocks >= 6 else ""
    say(f"Saved {counted(total, 'run')}; logs are in {folder.log('').parent}.")
    say(f"Next: rbstats {command} {shlex.quote(str(output))}{pairing}")
    return 0


def _take_turns(recorder: Recorder, pending: Sequence[Turn]) -> None:

    began = time.monotonic()
    for done, turn in enumerate(pending, 1):
        outcome = _outcome(recorder.take(turn))
        left = timedelta(seconds=round((time.monotonic() - began) / done * (len(pending) - done)))
        place = f"[{turn.order}/{len(recorder.turns)}, {left} left] block {turn.block}"
        say(f"{place}, {turn.variant.title}: {outcome}")


def _outcome(run: Run) -> str:
    from rbstats.render import numbers
    from rbstats.screening import screen

    if rejection := screen([run])[0].outcome.rejection:
        return f"rejected, {rejection.reason}: {rejection.detail}"
    reading = next(
        (run.metrics[n] for n in ("throughput", "time", "p50") if n in run.metrics), None
    )
    return numbers.quantity(reading.value, reading.unit) if reading else "done"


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
    parser.add_argument("--check", action="store_true", help="run the variants' checks, and stop")
    parser.set_defaults(run=record)
