"""``rbstats plot`` and ``rbstats report``."""

from __future__ import annotations

import inspect
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path

import rbstats
from rbstats.cli import gate, options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, command, pop_inputs
from rbstats.errors import UsageError
from rbstats.phrases import option


def plot(arguments: Arguments) -> int:
    from rbstats.show.figures import files
    from rbstats.show.figures.drawing import offscreen
    from rbstats.show.figures.options import Options

    inputs = pop_inputs(arguments)
    kind, output = arguments.pop("kind"), Path(arguments.pop("output"))
    force = arguments.pop("force", False)
    files.checked_suffix(output)
    draw = getattr(rbstats.plot, kind)
    known = inspect.signature(draw).parameters
    for name in arguments.keys() - known.keys() - Options.__annotations__.keys():
        raise UsageError(f"{option(name)} does not apply to plot {kind}. Leave it out.")
    with offscreen():
        files.save(draw(*inputs, **arguments), output, force=force)
    say(f"Wrote {output}.")
    return 0


def report(arguments: Arguments) -> int:

    display = gate.pop_display(arguments)
    result = rbstats.report(*pop_inputs(arguments), **arguments)
    answer = getattr(result, "gate", None)  # A summary has none.
    gate.refuse_a_stray_waiver(display, is_gated=answer is not None)
    say(result.headline)
    say(f"Wrote report.md, report.html, figures and tables to {arguments['output']}.")
    if answer:
        say(f"Gate {answer.status}: {answer.reason}.")
    return gate.exit_status(result, display)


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
    _add_output(parser, "FILE", "the file to write: .png, .svg or .pdf")
    options.add_comparison(parser, of_one_metric=True)
    options.add_allow(parser)
    add: Callable[..., object] = parser.add_argument
    add("--of", choices=("requests", "thread-totals", "runs"), help="what a distribution is of")
    add("--over", metavar="LABEL", help="for sweep, warmup and history: the x axis")
    add("--series", action="append", metavar="NAME", help="for history: one to draw")
    add("--overview", action=BooleanOptionalAction, help="for history: a row for each series")
    add = _add_look(parser)
    add("--size", type=_size, metavar="WxH", help="in inches; 7 wide shows at 700 pixels")
    add("--xlim", type=_range, metavar="LOW,HIGH", help="in the axis's own units")
    add("--ylim", type=_range, metavar="LOW,HIGH", help="either end may be left empty")
    add("--log", action=BooleanOptionalAction, help="a log scale for the values")
    add(
        "--color",
        dest="colors",
        action="append",
        type=options.renaming,
        metavar="NAME=COLOR",
        help="a variant's colour",
    )
    parser.set_defaults(run=plot)


def _add_report(commands: Commands) -> None:
    parser = command(
        commands,
        "report",
        "write the verdict, figures and tables for a post",
        """
        rbstats report a.json b.json -o report/
        rbstats report runs/ --paired-by block --title 'jemalloc on our app' -o report/
        rbstats report main.csv branch.csv --fail-if-worse 3% -o report/
        """,
        operands="INPUT... -o DIR",
    )
    options.add_selection(parser)
    _add_output(parser, "DIR", "the folder to write to")
    options.add_comparison(parser)
    parser.add_argument("--over", metavar="LABEL", help="report on a history, over this label")
    gate.add_gate(parser)
    _add_look(parser)
    parser.set_defaults(run=report)


def _add_output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    options.add_output(parser, metavar, meaning)
    parser.add_argument("--force", action="store_true", help="replace what rbstats did not write")


def _add_look(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("the look").add_argument
    add("--title", help="in place of the finding")
    add("--theme", choices=("light", "dark"), help="(default: light)")
    return add


def _size(text: str) -> tuple[float, float]:
    try:
        width, height = map(float, re.split("[x,]", text))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a size in inches, such as 7x4.5") from None
    return width, height


def _range(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a range such as 0,250") from None
    return low, high
