"""The commands that print a result."""

from __future__ import annotations

from functools import partial

import rbstats
from rbstats.cli import gate, options
from rbstats.cli.options import Arguments, Commands, command, pop_inputs


def analyse(name: str, arguments: Arguments) -> int:
    """Any analysis: the arguments are the keywords of the Python function of that name."""
    display = gate.pop_display(arguments)
    return gate.show_with_gate(getattr(rbstats, name)(*pop_inputs(arguments), **arguments), display)


def add_commands(commands: Commands) -> None:
    _add_compare(commands)
    _add_summary(commands)
    _add_seeds(commands)
    _add_warmup(commands)
    _add_sweep(commands)
    _add_memory(commands)
    _add_history(commands)


def _add_compare(commands: Commands) -> None:
    parser = command(
        commands,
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
    )
    options.add_selection(parser)
    options.add_comparison(parser)
    options.add_format(parser)
    gate.add_gate(parser)
    parser.set_defaults(run=partial(analyse, "compare"))


def _add_summary(commands: Commands) -> None:
    parser = command(
        commands,
        "summary",
        "show percentiles, per-run metrics, noise and rejected runs",
        """
        rbstats summary runs.csv
        rbstats summary results/ --by env-LD_PRELOAD --percentiles 50,99,99.9
        """,
    )
    options.add_selection(parser)
    options.add_metric(parser, "another metric to show, such as p99.9; repeatable", many=True)
    options.add_per(parser)
    options.add_percentiles(parser)
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "summary"))


def _add_seeds(commands: Commands) -> None:
    parser = command(
        commands,
        "seeds",
        "check whether the random seed changes a result",
        """
        rbstats seeds runs.csv
        rbstats seeds a.json b.json --paired-by block
        """,
    )
    options.add_selection(parser)
    options.add_metric(parser, "the metric to test")
    options.add_testing(parser)
    options.add_allow(parser)
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "seeds"))


def _add_warmup(commands: Commands) -> None:
    parser = command(
        commands,
        "warmup",
        "fit the warmup curve, and say how many requests to discard",
        """
        rbstats warmup cold-runs.csv
        rbstats warmup results/ --over warmup_iterations
        rbstats compare a.json b.json --metric warmup_cost
        """,
    )
    options.add_selection(parser, trims=False)
    parser.add_argument("--over", metavar="LABEL", help="fit whole runs against this warmup count")
    options.add_metric(parser, "with --over, the metric to fit")
    options.add_per(parser)
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "warmup"))


def _add_sweep(commands: Commands) -> None:
    parser = command(
        commands,
        "sweep",
        "find the best concurrency, threads or processes",
        """
        rbstats sweep siege.log --over concurrency
        rbstats sweep 'results/{server}-c{concurrency}-*.txt' --by server --over concurrency
        rbstats sweep runs.json --over processes,threads --metric p99
        """,
        operands="INPUT... --over LABEL",
    )
    options.add_selection(parser)
    parser.add_argument("--over", required=True, metavar="LABEL[,LABEL]", help="what was varied")
    options.add_metric(parser, "the metric to rank by")
    options.add_per(parser)
    options.add_alpha(parser)
    options.add_allow(parser)
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "sweep"))


def _add_memory(commands: Commands) -> None:
    parser = command(
        commands,
        "memory",
        "say whether memory leaks and, from heap dumps, at which line",
        """
        rbstats memory runs/
        rbstats memory gc_stat.jsonl
        rbstats memory heap-1.json heap-2.json heap-3.json
        """,
    )
    options.add_selection(parser, trims=False)
    options.add_per(parser)
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "memory"))


def _add_history(commands: Commands) -> None:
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
    parser.set_defaults(run=partial(analyse, "history"))
