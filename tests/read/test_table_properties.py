"""What holds for any table. All figures here are simulated."""

import csv
import gzip
import hashlib
import io
import random
from pathlib import Path

import pytest
from helpers import write

import rbstats
from rbstats.model.metrics import metric_of_heading
from rbstats.read.storage import files

TIMINGS = [
    "latency_ms", "Duration (ms)", "responseTime", "request_time", "time_total", "rt", "took",
    "Antwortzeit", "elapsed", "wall_s", "czas_ms", "czas", "t_ms",
]  # fmt: skip
SUMMARIES = ["p95_ms", "Avg Latency (ms)", "median", "99th percentile", "mean_response_time"]
RATES = ["rps", "Requests/sec", "throughput", "req_per_sec", "ips"]
STATUSES = ["status", "code", "http.status_code", "Response Code", "rc", "kod", "result", "x"]
COUNTS = ["errors", "non_2xx", "Failed requests", "5xx", "timeouts", "numErrors"]
# Each is the same on both sides, and so would pass a gate if it were taken for the timing.
EXTRAS = {
    "duration_s": lambda dice, row: 30,
    "time": lambda dice, row: 1767000000 + 7 * row + dice.randrange(5),
    "date": lambda dice, row: f"2026-03-01 10:{row % 60:02}:{dice.randrange(60):02}",
    "rss_kb": lambda dice, row: dice.randrange(30000, 30100),
    "connect_ms": lambda dice, row: round(dice.uniform(1, 1.01), 4),
    "db_ms": lambda dice, row: round(dice.uniform(2, 2.02), 4),
    "bytes": lambda dice, row: dice.randrange(9000, 9010),
    "cpu": lambda dice, row: dice.randrange(90, 92),
    "host": lambda dice, row: "web-1",
    "note": lambda dice, row: dice.choice(["", "warm, quiet"]),
    "threads": lambda dice, row: 4,
    "id": lambda dice, row: row,
}


def planted(dice):
    """A table whose candidate is half as slow again, or quicker because it serves errors."""
    of_requests, has_errors = dice.random() < 0.5, dice.random() < 0.5
    speed = dice.choice(TIMINGS if of_requests else TIMINGS + SUMMARIES + RATES)
    failure = dice.choice(STATUSES if of_requests else COUNTS)
    extras = dice.sample(sorted(EXTRAS), dice.randrange(6))
    run = dice.choice(["run", "Run ID", "run_number"])
    rows = []
    for variant in ("main", "pr"):
        factor = 1 if variant == "main" else 0.5 if has_errors else 1.5
        for number in range(6):
            for request in range(8 if of_requests else 1):
                value = 100 * dice.uniform(0.99, 1.01) * factor ** (-1 if speed in RATES else 1)
                fails = has_errors and variant == "pr" and request % 3 == 0
                row = {"variant": variant, run: number, speed: f"{value:.2f}"}
                row[failure] = (503 if fails else 200) if of_requests else 37 * fails
                rows.append(row | {name: EXTRAS[name](dice, len(rows)) for name in extras})
    headings = dice.sample(sorted(rows[0]), len(rows[0]))
    if dice.random() < 0.3:
        rows[1:] = dice.sample(rows[1:], len(rows) - 1)
    text = io.StringIO()
    writer = csv.DictWriter(text, headings, delimiter=dice.choice(",,;\t"))
    writer.writeheader()
    writer.writerows(rows)
    return write("planted.csv", text.getvalue()), headings


def unaccounted(batch, headings):
    """The headings that became no label, tag or column, and that no message names."""
    run = batch.members[0]
    told = " ".join([run.origin.read_as, *(note.sentence + note.remedy for note in run.findings)])
    kept = {*run.labels, *run.measured.recorded}
    if run.requests is not None:
        kept |= {*run.requests.tags, *run.requests.columns}
    kept |= {"Run ID", "run_number"} if "run" in kept else set()
    kept |= {"time", "date"} if run.origin.started else set()
    kept |= {"bytes"} if run.outcome.answer_size else set()
    return [h for h in headings if not ({h, metric_of_heading(h)[0]} & kept or h in told)]


@pytest.mark.parametrize(
    "seeds", [range(start, start + 50) for start in range(0, 150, 50)], ids=str
)
def test_a_gate_never_passes_a_planted_fault_and_no_column_is_lost(cli, seeds):
    statuses = []
    for seed in seeds:
        path, headings = planted(random.Random(seed))
        outcome = cli("compare", path, "--fail-if-worse", "5%", "--unit", "ms")
        statuses.append(outcome.status)
        assert outcome.status != 0, (seed, headings, outcome.out)
        if outcome.status == 2:
            assert "--column" in outcome.err or "--metric" in outcome.err or "--rows" in outcome.err
        else:
            assert not unaccounted(rbstats.load(path), headings), (seed, headings)
    assert statuses.count(1) > len(seeds) / 2  # Refusing everything would never pass, either.


def requests_text(rows=3000):
    dice = random.Random(1)
    return "variant,run,start_s,latency_ms,status,endpoint,build\n" + "".join(
        f'{"ab"[n % 2]},{n % 6},{n / 7:.4f},{dice.uniform(1, 99):.3f},200,"/p,{n % 3}",0{n}.10\n'
        for n in range(rows)
    )


def with_line(text, line):
    lines = text.split("\n")
    return "\n".join([*lines[:2500], line, *lines[2500:]])


HARMLESS = {
    "a title and empty lines at the end": lambda text: f"Our timings\n\n{text}\n\n",
    "CRLF and a BOM": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";").replace("/p;", "/p,"),
    "a separator after each row": lambda text: text.replace("0\n", "0,\n"),
    "no end to the last line": str.rstrip,
    **{
        line or "an empty line": lambda text, line=line: with_line(text, line)
        for line in (
            "", "# a comment, of two cells", "a,total,,5,,,",
            "variant,run,start_s,latency_ms,status,endpoint,build",
        )
    },
}  # fmt: skip


@pytest.mark.parametrize("change", HARMLESS)
def test_a_large_table_reads_alike_however_it_is_saved(change):
    clean = rbstats.load(write("a.csv", requests_text()))
    changed = rbstats.load(write("b.csv", HARMLESS[change](requests_text())))
    assert changed.requests.round(9).equals(clean.requests.round(9))
    assert changed.kept[0].requests.tags["build"][0] == "00.10"


@pytest.mark.parametrize(
    "line",
    [
        "a,0,999,NaN,200,/,1", "a,0,999,-1,200,/,1", "a,0,999,inf,200,/,1", "a,0,999,1,200",
        "a,0,999", "a,0,999,1,200,/,1,9", "a,0,999,1,oops,/,1", "a,0,999,1\x002,200,/,1",
    ],
)  # fmt: skip
def test_a_bad_row_deep_in_a_large_table_is_named(cli, line):
    text = with_line(requests_text(), line).replace('"/p,0"', '"/p\n0"', 1)
    cli("summary", write("a.csv", text)).refused("line 2502")


def test_a_last_line_that_was_cut_is_refused(cli):
    cli("summary", write("a.csv", requests_text() + "a,0,999,1")).refused("line 3002", "7 cells")
    cli("summary", write("a.csv", 'run,time_s\n1,"5\n')).refused("quotation mark")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_is_hashed_and_read_at_once(monkeypatch, pack):
    data = pack(requests_text().encode())
    Path("a.csv").write_bytes(data)
    held_whole = rbstats.load("a.csv")
    monkeypatch.setattr(files, "_HELD_WHOLE", 64)
    monkeypatch.setattr(files, "_BUFFER", 64)
    streamed = rbstats.load("a.csv")
    assert {run.origin.sha256 for run in streamed.members} == {hashlib.sha256(data).hexdigest()}
    assert streamed.requests.equals(held_whole.requests)
