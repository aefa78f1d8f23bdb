"""What each command does. The arguments are the Python functions' keywords."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import rbstats
from rbstats.cli import values
from rbstats.cli.terminal import say, show
from rbstats.errors import UsageError
from rbstats.phrases import counted
from rbstats.screening import require_runs

Arguments = dict[str, Any]

_GATE_STATUS = {"passed": 0, "failed": 1, "undecided": 3}


def run(name: str, arguments: Arguments) -> int:
    """Run a command, and give its exit status."""
    if "where" in arguments:
        wanted: dict[str, list[str]] = {}
        for label, text in arguments["where"]:
            # A value may itself hold a comma, so the whole text is a choice too.
            wanted.setdefault(label, []).extend(dict.fromkeys([*text.split(","), text]))
        arguments["where"] = wanted
    for mapping in arguments.keys() & {"rename", "colors"}:
        arguments[mapping] = dict(arguments[mapping])
    if name in ("plot", "report"):
        from rbstats.cli import figures

        return (figures.plot if name == "plot" else figures.report)(_inputs(arguments), arguments)
    if name in ("fetch", "publish"):
        from rbstats.cli import datasets

        return (datasets.fetch if name == "fetch" else datasets.publish)(arguments)
    special = {"compare": _compare, "convert": _convert, "record": _record}
    if name in special:
        return special[name](arguments)
    output_format = arguments.pop("format", "text")
    show(getattr(rbstats, name)(*_inputs(arguments), **arguments), output_format)
    return 0


def _named_inputs(arguments: Arguments) -> list[tuple[str | None, str]]:
    named = [values.named_input(text) for text in arguments.pop("inputs")]
    if sum(path == "-" for _, path in named) > 1:
        raise UsageError("standard input (-) can be read only once. Save the other side to a file.")
    return named


def _inputs(arguments: Arguments) -> list[Any]:
    return [path if name is None else {name: path} for name, path in _named_inputs(arguments)]


def _compare(arguments: Arguments) -> int:

    output_format = arguments.pop("format", "text")
    allow_undecided = arguments.pop("allow_undecided", False)
    if allow_undecided and "fail_if_worse" not in arguments:
        raise UsageError("--allow-undecided belongs to a gate. Add one, as in --fail-if-worse 3%.")
    result = rbstats.compare(*_inputs(arguments), **arguments)
    show(result, output_format)
    status = result.gate.status if result.gate else "passed"
    if status != "failed":
        require_runs([batch for each in result.comparisons for batch in each.sides.both])
    if result.gate and output_format == "csv":
        say(f"Gate {status}: {result.gate.reason}.")
    return 0 if status == "undecided" and allow_undecided else _GATE_STATUS[status]


def _convert(arguments: Arguments) -> int:
    from rbstats.loading.convert import as_one_batch, write_batch
    from rbstats.loading.load import hints_from, read, select

    hints = hints_from(arguments.get("unit"), arguments.get("rows"), arguments.get("decimal"))
    named, output = _named_inputs(arguments), arguments["output"]
    batches = [read(path, name=name, hints=hints) for name, path in named]
    chosen = select(batches, arguments.get("where", {}))
    batch = as_one_batch(chosen, output, named=any(name for name, _ in named))
    write_batch(batch, Path(output), [run.source for each in batches for run in each.members])
    for note in batch.notes:
        say(note.message)
    variants = {run.labels["variant"] for run in batch.members if "variant" in run.labels}
    of = f" of {len(variants)} variants" if len(variants) > 1 else ""
    say(f"Wrote {counted(len(batch.members), 'run')}{of} to {output}.")
    return 0


def _record(arguments: Arguments) -> int:
    from rbstats.cli.record import record

    experiment, output = Path(arguments["experiment"]), Path(arguments["output"])
    return record(experiment, output, check_only=arguments.get("check", False))
