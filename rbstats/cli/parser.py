"""The commands, their options and their examples."""

from __future__ import annotations

from argparse import ArgumentParser, RawDescriptionHelpFormatter

from rbstats import __version__
from rbstats.cli import options, values
from rbstats.cli.options import Commands, command

_EPILOG = """\
examples:
  rbstats compare a.json b.json
  rbstats compare results/ --by RUBY_VERSION --format markdown
  rbstats COMMAND --help

exit status:
  0 done, 1 the gate failed, 2 bad usage or input, 3 the gate could not tell"""

_KINDS = {
    "percentiles": "grouped bars",
    "cdf": "one curve a variant",
    "tail": "the slowest requests",
    "shift": "the change at each percentile",
    "runs": "every run as a dot",
    "forest": "many comparisons",
    "drift": "runs in time order",
    "seeds": "",
    "warmup": "",
    "sweep": "",
    "memory": "",
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rbstats",
        description="Is B really faster than A? Statistics for Ruby and web-server benchmarks.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rbstats {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    analyses = (_compare, _summary, _seeds, _warmup, _sweep, _memory)
    for add in (*analyses, _plot, _report, _convert, _record, _fetch, _publish):
        add(commands)
    return parser


def _compare(commands: Commands) -> None:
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
    )
    options.add_selection(parser)
    options.add_comparison(parser)
    options.add_format(parser)
    add = parser.add_argument_group("the gate").add_argument
    add(
        "--fail-if-worse",
        type=values.share,
        metavar="SHARE",
        help="exit 1 if surely worse by more than this, 3 if the runs cannot tell",
    )
    add("--allow-undecided", action="store_true", help="exit 0 rather than 3")


def _summary(commands: Commands) -> None:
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
    options.add_per(parser, "split each batch by this label too")
    options.add_percentiles(parser)
    options.add_format(parser)


def _seeds(commands: Commands) -> None:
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
    options.add_baseline(parser)
    options.add_pairing(parser)
    options.add_alpha(parser)
    options.add_effect(parser)
    options.add_format(parser)


def _warmup(commands: Commands) -> None:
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
    options.add_per(parser, "split each batch by this label too")
    options.add_format(parser)


def _sweep(commands: Commands) -> None:
    parser = command(
        commands,
        "sweep",
        "find the best concurrency, threads or processes",
        """
        rbstats sweep siege.log --over concurrency
        rbstats sweep 'results/{server}-c{concurrency}-*.txt' --by server --over concurrency
        rbstats sweep runs.json --over processes,threads --metric p99
        """,
    )
    options.add_selection(parser)
    parser.add_argument("--over", required=True, metavar="LABEL[,LABEL]", help="what was varied")
    options.add_metric(parser, "the metric to rank by")
    options.add_per(parser, "split each batch by this label too")
    options.add_alpha(parser)
    options.add_format(parser)


def _memory(commands: Commands) -> None:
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


def _plot(commands: Commands) -> None:
    parser = command(
        commands,
        "plot",
        "draw a figure as PNG, SVG or PDF",
        """
        rbstats plot cdf a.json b.json -o cdf.png
        rbstats plot percentiles results/ --by RUBY_VERSION --of thread-totals -o bars.svg
        rbstats plot sweep runs.json --over concurrency --per work --theme dark -o sweep.png
        """,
    )
    kinds = ", ".join(f"{kind} ({job})" if job else kind for kind, job in _KINDS.items())
    parser.add_argument("kind", choices=list(_KINDS), metavar="KIND", help=kinds)
    options.add_selection(parser)
    options.add_output(parser, "FILE", "the file to write: .png, .svg or .pdf")
    parser.add_argument(
        "--of", choices=("requests", "thread-totals", "runs"), help="what a distribution is of"
    )
    options.add_metric(parser, "the metric of each run")
    parser.add_argument("--over", metavar="LABEL", help="for sweep and warmup: what was varied")
    options.add_per(parser, "a panel for each value of this label")
    options.add_baseline(parser)
    options.add_pairing(parser)
    options.add_alpha(parser)
    options.add_margin(parser)
    options.add_effect(parser)
    options.add_percentiles(parser)
    options.add_look(parser, of_one_figure=True)


def _report(commands: Commands) -> None:
    parser = command(
        commands,
        "report",
        "write the verdict, figures and tables for a post",
        """
        rbstats report a.json b.json -o report/
        rbstats report runs/ --paired-by block --title 'jemalloc on our app' -o report/
        """,
    )
    options.add_selection(parser)
    options.add_output(parser, "DIR", "the folder to write to")
    options.add_comparison(parser)
    options.add_look(parser, of_one_figure=False)


def _convert(commands: Commands) -> None:
    parser = command(
        commands,
        "convert",
        "save any input as rbstats' own batch JSON",
        """
        rbstats convert results/baseline -o a.json
        rbstats convert old=old.csv new=new.csv -o both.json.gz
        """,
    )
    options.add_inputs(parser)
    options.add_output(parser, "FILE", "the file to write; gzipped if it ends in .gz")


def _record(commands: Commands) -> None:
    parser = command(
        commands,
        "record",
        "run an experiment in shuffled blocks; run it again to resume",
        """
        rbstats record experiment.toml -o runs/ --check
        rbstats record experiment.toml -o runs/
        """,
    )
    parser.add_argument("experiment", metavar="EXPERIMENT.toml", help="see docs/recording.md")
    options.add_output(parser, "DIR", "the folder for the runs")
    parser.add_argument("--check", action="store_true", help="run the variants' checks, and stop")


def _fetch(commands: Commands) -> None:
    parser = command(
        commands,
        "fetch",
        "verify and unpack data sets",
        """
        rbstats fetch
        rbstats fetch allocators --from s3://BUCKET/PREFIX
        rbstats fetch s3://BUCKET/PREFIX
        """,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a data set (default: all), or an S3 prefix")
    options.add_manifest(parser)
    add("-o", "--output", metavar="DIR", help="(default: `fetched`, beside the manifest)")
    add("--from", dest="mirror", metavar="URL", help="get all from here (or set RBSTATS_DATA_URL)")
    add("--list", action="store_true", help="list the data sets, and stop")


def _publish(commands: Commands) -> None:
    parser = command(
        commands,
        "publish",
        "upload a data set to S3, and record it in the manifest",
        """
        rbstats publish allocators s3://BUCKET/PREFIX
        rbstats publish our-app s3://BUCKET/PREFIX --path runs/ --licence CC0-1.0
        """,
    )
    add = parser.add_argument
    add("name", metavar="NAME", help="the data set's name in the manifest")
    add("url", metavar="s3://BUCKET/PREFIX", help="where to put it")
    add("--path", metavar="PATH", help="the file or folder, for a new data set or new content")
    options.add_manifest(parser)
    add("--description", metavar="TEXT", help="what was measured")
    add("--origin", metavar="TEXT", help="who measured it, and where")
    add("--licence", metavar="TEXT", help="on what terms others may use it")
