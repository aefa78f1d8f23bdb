"""``rbstats plot`` and ``rbstats report``."""

from __future__ import annotations

import inspect
import re
from argparse import ArgumentTypeError, BooleanOptionalAction
from pathlib import Path

import rbstats
from rbstats.cli import analyses, options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, Option, command, pop_inputs, repeatable
from rbstats.errors import UsageError
from rbstats.phrases import option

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
_LOOK = (
    Option("--title", None, "in place of the finding"),
    Option("--theme", None, "(default: light)", choices=("light", "dark")),
)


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
    display = analyses.pop_display(arguments)
    result = rbstats.report(*pop_inputs(arguments), **arguments)
    gate = getattr(result, "gate", None)  # A summary has none.
    analyses.refuse_a_stray_waiver(display, is_gated=gate is not None)
    say(result.headline)
    say(f"Wrote report.md, report.html, figures and tables to {arguments['output']}.")
    if gate:
        say(f"Gate {gate.status}: {gate.reason}.")
    return analyses.exit_status(result, display)


def add_commands(commands: Commands) -> None:
    kinds = ", ".join(f"{kind} ({job})" if job else kind for kind, job in _KINDS.items())
    kind = Option("kind", "KIND", kinds, choices=list(_KINDS))
    file = options.output("FILE", "the file to write: .png, .svg or .pdf")
    what = (
        options.metric("the metric that decides"),
        *options.COMPARING,
        options.ALLOW,
        Option("--of", None, "for a distribution", choices=("requests", "thread-totals", "runs")),
        Option("--over", "LABEL", "for sweep, warmup and history: the x axis"),
        repeatable("--series", "NAME", "for history: one to draw"),
        Option("--overview", None, "for history: a row a series", action=BooleanOptionalAction),
    )
    look = (
        *_LOOK,
        Option("--size", "WxH", "in inches; 7 wide shows at 700 pixels", type=_size),
        Option("--xlim", "LOW,HIGH", "in the axis's own units", type=_range),
        Option("--ylim", "LOW,HIGH", "either end may be left empty", type=_range),
        Option("--log", None, "a log scale for the values", action=BooleanOptionalAction),
        repeatable("--color", "NAME=COLOR", "for a variant", dest="colors", type=options.renaming),
    )
    command(
        commands,
        "plot",
        "draw a figure as PNG, SVG or PDF",
        """
        rbstats plot cdf a.json b.json -o cdf.png
        rbstats plot percentiles results/ --by RUBY_VERSION --of thread-totals -o bars.svg
        rbstats plot sweep runs.json --over concurrency --per work --theme dark -o sweep.png
        """,
        operands="KIND INPUT... -o FILE",
        takes=[kind, *options.RUNS, file, options.FORCE, *what, ("the look", look)],
        run=plot,
    )

    folder = options.output("DIR", "the folder to write to")
    over = Option("--over", "LABEL", "report on a history, over this label")
    comparison = (options.METRICS, *options.COMPARING, over, options.GATE, options.SINCE)
    command(
        commands,
        "report",
        "write the verdict, figures and tables for a post",
        """
        rbstats report a.json b.json -o report/
        rbstats report runs/ --paired-by block --title 'jemalloc on our app' -o report/
        rbstats report main.csv branch.csv --fail-if-worse 3% -o report/
        """,
        operands="INPUT... -o DIR",
        takes=[*options.RUNS, folder, options.FORCE, *comparison, ("the look", _LOOK)],
        run=report,
    )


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
