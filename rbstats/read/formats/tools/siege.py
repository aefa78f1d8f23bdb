"""siege's log, with a row for each run under marks that name the variants; and its JSON."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator

import msgspec

from rbstats.model.run import Measurement, Outcome, Run, Tally
from rbstats.model.units import REQUEST_RATE
from rbstats.read.formats.content import Content, Count, Figure, Format, shaped
from rbstats.read.formats.table.delimited import ToolTable
from rbstats.read.formats.tools.load_test import summary_run
from rbstats.read.formats.tools.tool_csv import ToolCsv

_LOG = ToolTable("Date & Time", "Trans", "Trans Rate")
_MARK = re.compile(r'"?\*{4} (.*) \*{4}[",;\s]*')
_ABORTED = "siege aborted"
_STEP = 0.01


class _Summary(msgspec.Struct):
    """What --json-output prints."""

    transactions: Count
    successful_transactions: Count
    failed_transactions: Count
    transaction_rate: Figure
    response_time: Figure
    concurrency: Figure
    data_transferred: Figure = 0.0  # In MiB.


def _recognise(content: Content) -> bool:
    return content.has("successful_transactions") if content.is_json else _LOG.recognise(content)


def _read(content: Content) -> Iterator[Run]:
    if not content.is_json:
        return _logged_runs(content)
    return (_run(shaped(item, _Summary)) for item in content.json_items)


def _logged_runs(content: Content) -> Iterator[Run]:
    lines = content.text.split("\n")
    marks = {
        n: found[1].strip() for n, line in enumerate(lines, 1) if (found := _MARK.fullmatch(line))
    }
    unmarked = "\n".join("" if n in marks else line for n, line in enumerate(lines, 1))
    sheet = _LOG.sheet(Content(unmarked.encode(errors="replace"), content.stem, content.hints))
    table = ToolCsv(sheet, content.hints.decimal)
    done, good, failed, rate = (
        table.numbers(name).tolist() for name in ("Trans", "OKAY", "Failed", "Trans Rate")
    )
    # With no transactions, siege writes inf or nan for these two.
    busy = table.take([row for row, count in enumerate(done) if count])
    means, users = (iter(busy.numbers(name).tolist()) for name in ("Resp Time", "Concurrent"))
    started = table.times("Date & Time").tolist()
    variants = [n for n, text in marks.items() if not text.startswith(_ABORTED)]
    # siege writes this mark below the row of the run that it gave up.
    aborted = {bisect(sheet.positions, n) - 1: marks[n] for n in marks.keys() - variants}
    for row, position in enumerate(sheet.positions):
        counts = int(done[row]), int(good[row]), int(failed[row])
        mean, concurrency = (next(means), next(users)) if done[row] else (0, 0)
        run = _run(_Summary(*counts, rate[row], mean, concurrency)).with_origin(
            started=started[row]
        )
        if above := bisect(variants, position):
            run = run.with_labels({"variant": marks[variants[above - 1]]})
        yield run.with_outcome(succeeded=False, failure=aborted[row]) if row in aborted else run


def _run(summary: _Summary) -> Run:
    done, failed = summary.transactions, summary.failed_transactions
    recorded = {
        "throughput": Measurement(summary.transaction_rate, REQUEST_RATE, _STEP),
        "mean": Measurement(summary.response_time, rounding=_STEP),
    }
    # A 520 is neither OKAY nor Failed, like a 404.
    doubtful = failed + max(done - summary.successful_transactions, 0)
    # In steps of 0.01 MiB, a small total says too little of an answer's size.
    is_sized = done and summary.data_transferred >= 10 * _STEP
    size = summary.data_transferred * 2**20 / done if is_sized else None
    outcome = Outcome(tally=Tally(done + failed, possible_5xx=doubtful), answer_size=size)
    run = summary_run(recorded if done else {}, outcome)
    return run.with_labels({"concurrency": f"{summary.concurrency:.2f}"})


FORMAT = Format("siege", "siege", _recognise, _read)
