"""``rbstats plot`` and ``rbstats report``."""

from __future__ import annotations

import inspect
from argparse import BooleanOptionalAction
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, command, pop_inputs
from rbstats.errors import UsageError
from rbstats.phrases import option


def plot(arguments: Arguments) -> int:
    from rbstats import plot as kinds
    from rbstats.show.figures import files, page
    from rbstats.show.figures.options import Options

    inputs = pop_inputs(arguments)
    kind, output = arguments.pop("kind"), Path(arguments.pop("output"))
    files.checked_suffix(output)
    draw = getattr(kinds, kind)
    known = inspect.signature(draw).parameters
    for name in arguments.keys() - known.keys() - Options.__annotations__.keys():
        raise UsageError(f"{option(name)} does not apply to plot {kind}. Leave it out.")
    with page.offscreen():
        kinds.save(draw(*inputs, **arguments), output)
    say(f"Wrote {output}.")
    return 0


def report(arguments: Arguments) -> int:
    from rbstats.show.report.api import report as write_report

    result = write_report(*pop_inputs(arguments), **arguments)
    say(result.headline)
    say(f"Wrote report.md, report.html, figures and tables to {arguments['output']}.")
    return 0


_KINDS = {
    "percentiles": "grouped bars",
    "cdf": "one curve a variant",
    "tail": "the slowest requests",
    "shift": "the change at each percentile",
    "runs": "every run as a dot",
    "forest": "many comparisons",
    "parts": "where the time went",
    "drift": "runs in time order",
    "seeds": "",
    "warmup": "",
    "sweep": "",
    "memory": "",
    "history": "",
}


def add_commands(commands: Commands) -> None:
    _add_plot(commands)
    _add_report(commands)


def _add_plot(commands: Commands) -> None:
    parser = command(
        commands,
        "plot",
        "draw a figure as PNG, SVG or PDF",
        """
        rbstats plot cdf a.json b.json -o cdf.png
        rbstats plot percentiles results/ --by RUBY_VERSION --of thread-totals -o bars.svg
        rbstats plot sweep runs.json --over concurrency --per work --theme dark -o sweep.png
        """,
        operands="KIND INPUT... -o FILE",
    )
    kinds = ", ".join(f"{kind} ({job})" if job else kind for kind, job in _KINDS.items())
    parser.add_argument("kind", choices=list(_KINDS), metavar="KIND", help=kinds)
    options.add_selection(parser)
    options.add_output(parser, "FILE", "the file to write: .png, .svg or .pdf")
    parser.add_argument(
        "--of", choices=("requests", "thread-totals", "runs"), help="what a distribution is of"
    )
    options.add_metric(parser, "the metric of each run")
    parser.add_argument("--over", metavar="LABEL", help="for sweep, warmup and history: the x axis")
    parser.add_argument("--repo", metavar="DIR", help="for history: the Git repository")
    parser.add_argument(
        "--series", action="append", metavar="NAME", help="for history: one to draw"
    )
    parser.add_argument(
        "--overview",
        action=BooleanOptionalAction,
        help="for history: a row of marks for each series",
    )
    options.add_per(parser, "a panel for each value of this label")
    options.add_baseline(parser)
    options.add_pairing(parser)
    options.add_alpha(parser)
    options.add_margin(parser)
    options.add_effect(parser)
    options.add_percentiles(parser)
    options.add_look(parser, of_one_figure=True)
    parser.set_defaults(run=plot)


def _add_report(commands: Commands) -> None:
    parser = command(
        commands,
        "report",
        "write the verdict, figures and tables for a post",
        """
        rbstats report a.json b.json -o report/
        rbstats report runs/ --paired-by block --title 'jemalloc on our app' -o report/
        """,
        operands="INPUT... -o DIR",
    )
    options.add_selection(parser)
    options.add_output(parser, "DIR", "the folder to write to")
    parser.add_argument(
        "--force", action="store_true", help="also replace files that rbstats did not write"
    )
    options.add_comparison(parser)
    parser.add_argument("--over", metavar="LABEL", help="report on a history, over this label")
    parser.add_argument("--repo", metavar="DIR", help="the Git repository that orders commits")
    options.add_look(parser, of_one_figure=False)
    parser.set_defaults(run=report)
