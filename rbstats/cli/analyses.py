"""The commands that print a result, and the exit status that its gate gives."""

from __future__ import annotations

import json
import os
import shutil
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import rbstats
from rbstats.cli import options
from rbstats.cli.main import say
from rbstats.cli.options import GATE, PER, RUNS, WHOLE_RUNS, Arguments, Commands, Option, metric
from rbstats.errors import UsageError

if TYPE_CHECKING:
    from rbstats.analysis.gate import Gate
    from rbstats.analysis.result import Result

_EXIT_STATUS = {"passed": 0, "failed": 1, "undecided": 3}
_NARROWEST = 36  # Columns.


def add_commands(commands: Commands) -> None:
    def analysis(
        name: str, job: str, examples: str, operands: str = "INPUT...", *, takes: list[Any]
    ) -> None:
        takes, run = [*takes, *options.FORMAT], partial(analyse, name)
        options.command(commands, name, job, examples, operands, takes=takes, run=run)

    analysis(
        "compare",
        "say whether a candidate is better than the baseline",
        """
        rbstats compare a.json b.json
        rbstats compare before=old/ after=new/ --metric p99
        rbstats compare runs.csv --paired-by block --format markdown
        rbstats compare 'results/{server}-*.txt' --by server --baseline puma
        rbstats compare main.csv branch.csv --fail-if-worse 3%
        """,
        operands="BASELINE CANDIDATE...",
        takes=[*RUNS, options.METRICS, *options.COMPARING, GATE],
    )
    more_metrics = metric("another metric to show, such as p99.9; repeatable", many=True)
    analysis(
        "summary",
        "show percentiles, per-run metrics, noise and rejected runs",
        """
        rbstats summary runs.csv
        rbstats summary results/ --by env-LD_PRELOAD --percentiles 50,99,99.9
        """,
        takes=[*RUNS, more_metrics, PER, options.PERCENTILES],
    )
    analysis(
        "seeds",
        "check whether the random seed changes a result",
        """
        rbstats seeds runs.csv
        rbstats seeds a.json b.json --paired-by block
        """,
        takes=[*RUNS, metric("the metric to test"), *options.TESTING, options.ALLOW],
    )
    counts = Option("--over", "LABEL", "fit whole runs against this warmup count")
    analysis(
        "warmup",
        "fit the warmup curve, and say how many requests to discard",
        """
        rbstats warmup cold-runs.csv
        rbstats warmup results/ --over warmup_iterations
        rbstats compare a.json b.json --metric warmup_cost
        """,
        takes=[*WHOLE_RUNS, counts, metric("with --over, the metric to fit"), PER],
    )
    varied = Option("--over", "LABEL[,LABEL]", "what was varied", required=True)
    analysis(
        "sweep",
        "find the best concurrency, threads or processes",
        """
        rbstats sweep siege.log --over concurrency
        rbstats sweep 'results/{server}-c{concurrency}-*.txt' --by server --over concurrency
        rbstats sweep runs.json --over processes,threads --metric p99
        """,
        operands="INPUT... --over LABEL",
        takes=[*RUNS, varied, metric("the metric to rank by"), PER, options.ALPHA, options.ALLOW],
    )
    analysis(
        "memory",
        "say whether memory leaks and, from heap dumps, at which line",
        """
        rbstats memory runs/
        rbstats memory gc_stat.jsonl
        rbstats memory heap-1.json heap-2.json heap-3.json
        """,
        takes=[*WHOLE_RUNS, PER],
    )
    points = Option("--over", "LABEL", "what tells the points apart (default: commit)")
    analysis(
        "history",
        "find the commits or nights at which each benchmark changed",
        """
        rbstats history nightly.csv --over date
        rbstats history 'results/{commit}/{benchmark}.json' --over commit --repo .
        rbstats history dev/bench/data.js --fail-if-worse 10%
        """,
        operands="INPUT... --over LABEL",
        takes=[
            *RUNS,
            points,
            options.REPO,
            metric("the metric to follow"),
            PER,
            GATE,
            options.SINCE,
        ],
    )


def analyse(name: str, arguments: Arguments) -> int:
    """Any analysis: the arguments are the keywords of the Python function of that name."""
    display, inputs = pop_display(arguments), options.pop_inputs(arguments)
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
    return 0 if gate is None or is_waived else _EXIT_STATUS[gate.status]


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
