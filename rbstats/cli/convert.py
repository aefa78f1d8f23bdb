"""``rbstats convert``."""

from __future__ import annotations

from rbstats.cli import options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, command, pop_named_inputs
from rbstats.phrases import counted


def convert(arguments: Arguments) -> int:
    from rbstats.model.batch import all_runs
    from rbstats.model.findings import in_words
    from rbstats.read.convert import as_one_batch, write_batch
    from rbstats.read.load import hints_from, read, select

    hints = hints_from(
        arguments.get("unit"),
        arguments.get("rows"),
        arguments.get("decimal"),
        arguments.get("columns"),
    )
    named, output = pop_named_inputs(arguments), arguments["output"]
    batches = [read(path, name=name, hints=hints) for name, path in named]
    chosen = select(batches, arguments.get("where", {}))
    batch = as_one_batch(chosen, output, named=any(name for name, _ in named))
    sources = [run.origin.source for run in all_runs(batches)]
    write_batch(batch, output, sources, force=arguments.get("force", False))
    for note in in_words(batch.findings):
        say(note.message)
    of = f" of {len(batch.variants)} variants" if len(batch.variants) > 1 else ""
    place = "stdout" if output == "-" else output
    say(f"Wrote {counted(len(batch.members), 'run')}{of} to {place}.")
    return 0


def add_commands(commands: Commands) -> None:
    parser = command(
        commands,
        "convert",
        "save any input as rbstats' own batch JSON",
        """
        rbstats convert results/baseline -o a.json
        rbstats convert old=old.csv new=new.csv -o both.json.gz
        """,
        operands="INPUT... -o FILE",
    )
    options.add_inputs(parser)
    options.add_output(parser, "FILE", "the file to write; gzipped if it ends in .gz; - for stdout")
    parser.add_argument("--force", action="store_true", help="replace FILE, whatever it holds")
    parser.set_defaults(run=convert)
