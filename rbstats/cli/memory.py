"""``rbstats memory``."""

from functools import partial

from rbstats.cli import options
from rbstats.cli.analyses import analyse
from rbstats.cli.options import Commands, command


def add_commands(commands: Commands) -> None:
    parser = command(
        commands,
        "memory",
        "say whether memory levels off or leaks, and read GC.stat",
        """
        rbstats memory runs/
        rbstats memory gc_stat.json
        """,
    )
    options.add_selection(parser, trims=False)
    options.add_per(parser, "split each batch by this label too")
    options.add_format(parser)
    parser.set_defaults(run=partial(analyse, "memory"))
