"""What each command does, what it takes, and its examples. ``record.py`` has those that measure."""

from __future__ import annotations

from argparse import BooleanOptionalAction
from collections.abc import Sequence
from typing import NamedTuple

from rbstats.cli import options
from rbstats.cli.options import (
    ALLOW,
    COMPARING,
    FORCE,
    FORMAT,
    GATE,
    LOOK,
    METRICS,
    PER,
    RUNS,
    SINCE,
    WHOLE_RUNS,
    Option,
    Section,
    metric,
    output,
    repeatable,
    switch,
)

_KINDS = {
    "percentiles": "grouped bars",
    "cdf": "one curve a variant",
    "tail": "the slowest requests",
    "shift": "the change at each percentile",
    "runs": "every run as a dot",
    "forest": "many comparisons",
    "parts": "where the time went",
    "causes": "the methods behind a change",
    "drift": "runs in time order",
    "capacity": "latency against the rate",
} | dict.fromkeys(("seeds", "warmup", "sweep", "memory", "history"), "")
_KINDS_HELP = ", ".join(f"{kind} ({job})" if job else kind for kind, job in _KINDS.items())
_MORE_METRICS = metric("another metric to show, such as p99.9; repeatable", many=True)
_FOLLOWED = metric("the metric to follow")
_COUNTS = Option("--over", "LABEL", "fit whole runs against this warmup count")
_VARIED = Option("--over", "LABEL[,LABEL]", "what was varied", required=True)
_POINTS = Option("--over", "LABEL", "what tells the points apart (default: commit)")
_HISTORY = Option("--over", "LABEL", "report on a history, over this label")
_FOLDER = output("DIR", "the folder to write to")
_LEAK = (
    Option(
        "--server",
        "COMMAND",
        "to start on {port}; alone, that of rbstats.toml",
        nargs="?",
        const=None,
    ),
    *options.REQUESTS,
    Option("--requests", "N", "to send before each of three heap dumps (100)", type=int),
    Option("--warmup", "N", "send N requests before the first round of those (100)", type=int),
)
_MANIFEST = Option("--manifest", "FILE", "(default: data/manifest.json)")


class Command(NamedTuple):
    job: str
    examples: str
    takes: Sequence[Option | Section]
    operands: str = "INPUT..."


# Each calls the Python function of its name, with its options as the keywords.
ANALYSES = {
    "compare": Command(
        "say whether a candidate is better than the baseline",
        """rbstats compare a.json b.json
        rbstats compare before=old/ after=new/ --metric p99
        rbstats compare runs.csv --paired-by block --format markdown
        rbstats compare 'results/{server}-*.txt' --by server --baseline puma
        rbstats compare main.csv branch.csv --fail-if-worse 3%""",
        [*RUNS, METRICS, *COMPARING, GATE, *FORMAT],
        "BASELINE CANDIDATE...",
    ),
    "summary": Command(
        "show percentiles, per-run metrics, noise and rejected runs",
        """rbstats summary runs.csv
        rbstats summary results/ --by env-LD_PRELOAD --percentiles 50,99,99.9""",
        [*RUNS, _MORE_METRICS, PER, options.PERCENTILES, *FORMAT],
    ),
    "seeds": Command(
        "check whether the random seed changes a result",
        """rbstats seeds runs.csv
        rbstats seeds a.json b.json --paired-by block""",
        [*RUNS, metric("the metric to test"), *options.TESTING, ALLOW, *FORMAT],
    ),
    "warmup": Command(
        "fit the warmup curve, and say how many requests to discard",
        """rbstats warmup cold-runs.csv
        rbstats warmup results/ --over warmup_iterations
        rbstats compare a.json b.json --metric warmup_cost""",
        [*WHOLE_RUNS, _COUNTS, metric("with --over, the metric to fit"), PER, *FORMAT],
    ),
    "sweep": Command(
        "find the best concurrency, threads or processes",
        """rbstats sweep siege.log --over concurrency
        rbstats sweep 'results/{server}-c{concurrency}-*.txt' --by server --over concurrency
        rbstats sweep runs.json --over processes,threads --metric p99""",
        [*RUNS, _VARIED, metric("the metric to rank by"), PER, options.ALPHA, ALLOW, *FORMAT],
        "INPUT... --over LABEL",
    ),
    "memory": Command(
        "say whether memory leaks and, from heap dumps, at which line",
        """rbstats memory runs/
        rbstats memory gc_stat.jsonl
        rbstats memory heap-1.json heap-2.json heap-3.json
        rbstats memory --server 'bundle exec puma -e production -p {port}' --path /posts""",
        [options.ANY_INPUTS, *WHOLE_RUNS[1:], PER, ("finding a leak in an app", _LEAK), *FORMAT],
        "INPUT... | --server COMMAND",
    ),
    "history": Command(
        "find the commits or nights at which each benchmark changed",
        """rbstats history nightly.csv --over date
        rbstats history 'results/{commit}/{benchmark}.json' --over commit --repo .
        rbstats history dev/bench/data.js --fail-if-worse 10%""",
        [*RUNS, _POINTS, options.REPO, _FOLLOWED, PER, GATE, SINCE, *FORMAT],
        "INPUT... --over LABEL",
    ),
}

# Each calls the function of its name in writers.py.
WRITERS = {
    "plot": Command(
        "draw a figure as PNG, SVG or PDF",
        """rbstats plot cdf a.json b.json -o cdf.png
        rbstats plot percentiles results/ --by RUBY_VERSION --of thread-totals -o bars.svg
        rbstats plot sweep runs.json --over concurrency --per work --theme dark -o sweep.png""",
        [
            Option("kind", "KIND", _KINDS_HELP, choices=list(_KINDS)),
            *RUNS,
            output("FILE", "the file to write: .png, .svg or .pdf"),
            FORCE,
            metric("the metric that decides"),
            *COMPARING,
            ALLOW,
            Option("--of", None, "what is counted", choices=("requests", "thread-totals", "runs")),
            Option("--over", "LABEL", "for sweep, warmup and history: the x axis"),
            options.slo(),
            repeatable("--series", "NAME", "for history: one to draw"),
            Option("--overview", None, "for history: a row a series", action=BooleanOptionalAction),
            ("the look", (*LOOK, *options.AXES)),
        ],
        "KIND INPUT... -o FILE",
    ),
    "report": Command(
        "write the verdict, figures and tables for a post",
        """rbstats report a.json b.json -o report/
        rbstats report runs/ --paired-by block --title 'jemalloc on our app' -o report/
        rbstats report main.csv branch.csv --fail-if-worse 3% -o report/""",
        [
            *RUNS,
            _FOLDER,
            FORCE,
            METRICS,
            *COMPARING,
            _HISTORY,
            options.slo(),
            options.MAX_MEMORY,
            GATE,
            SINCE,
            ("the look", LOOK),
        ],
        "INPUT... -o DIR",
    ),
    "convert": Command(
        "save any input as rbstats' own batch JSON",
        """rbstats convert results/baseline -o a.json
        rbstats convert old=old.csv new=new.csv -o both.json.gz""",
        [*options.FILES, output("FILE", "the file to write; .gz is gzipped; - is stdout"), FORCE],
        "INPUT... -o FILE",
    ),
    "fetch": Command(
        "verify and unpack data sets",
        """rbstats fetch
        rbstats fetch allocators --from s3://BUCKET/PREFIX
        rbstats fetch s3://BUCKET/PREFIX""",
        [
            Option("names", "NAME", "a data set (default: all), or an S3 prefix", nargs="*"),
            _MANIFEST,
            Option("-o --output", "DIR", "(default: `fetched`, beside the manifest)"),
            Option("--from", "URL", "get all from here (or set RBSTATS_DATA_URL)", dest="mirror"),
            FORCE,
            switch("--list", "list the data sets, and stop"),
        ],
        "[NAME...]",
    ),
    "publish": Command(
        "upload a data set to S3, and record it in the manifest",
        """rbstats publish allocators s3://BUCKET/PREFIX
        rbstats publish our-app s3://BUCKET/PREFIX --path runs/ --licence CC0-1.0""",
        [
            Option("name", "NAME", "the data set's name in the manifest"),
            Option("url", "s3://BUCKET/PREFIX", "where to put it"),
            Option("--path", "PATH", "the file or folder, for a new data set or new content"),
            _MANIFEST,
            Option("--description", "TEXT", "what was measured"),
            Option("--origin", "TEXT", "who measured it, and where"),
            Option("--licence", "TEXT", "on what terms others may use it"),
            switch("--force", "also share what only looks like a secret"),
        ],
        "NAME s3://BUCKET/PREFIX",
    ),
}
