"""``rbstats plot`` and ``rbstats report``."""

from __future__ import annotations

import inspect
from pathlib import Path

from rbstats import plot as kinds
from rbstats.cli.arguments import Arguments, pop_inputs
from rbstats.cli.terminal import say
from rbstats.errors import UsageError
from rbstats.plot import files, page
from rbstats.plot.options import Options
from rbstats.reporting.api import report as write_report


def plot(arguments: Arguments) -> int:
    inputs = pop_inputs(arguments)
    kind, output = arguments.pop("kind"), Path(arguments.pop("output"))
    files.checked_suffix(output)
    draw = getattr(kinds, kind)
    known = inspect.signature(draw).parameters
    for name in arguments.keys() - known.keys() - Options.__annotations__.keys():
        raise UsageError(f"--{name.replace('_', '-')} does not apply to plot {kind}. Leave it out.")
    if kind == "sweep" and "over" not in arguments:
        raise UsageError("plot sweep needs the label that was varied, as in --over concurrency.")
    with page.offscreen():
        kinds.save(draw(*inputs, **arguments), output)
    say(f"Wrote {output}.")
    return 0


def report(arguments: Arguments) -> int:
    result = write_report(*pop_inputs(arguments), **arguments)
    say(result.headline)
    say(f"Wrote report.md, report.html, figures and tables to {arguments['output']}.")
    return 0
