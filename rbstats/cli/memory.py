"""``rbstats memory``."""

from functools import partial

from rbstats.cli import options
from rbstats.cli.analyses import analyse
from rbstats.cli.options import Commands, command


def add_commands(commands: Commands) -> None:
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
    options.add_per(parser, "split each batch by this label too")
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "memory"))
