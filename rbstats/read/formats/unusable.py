"""Files that we know but cannot use, and what to record instead."""

from __future__ import annotations

import re

from rbstats.errors import UnknownFormatError

_AS_TABLE = "Save one row for each process as a table, with the columns benchmark, run and time_ms"
_INSTEAD = "Record with `rbstats record`, k6 run --out json=FILE, or oha --output-format json"

# What to look for, what it is, and the remedy.
_UNUSABLE = (
    (
        r"(?s)\A(?=.{0,2000}\0).{0,60}Result.{0,60}Attack",
        "vegeta's binary (gob) output",
        "Convert it: vegeta encode --to json FILE > run.json",
    ),
    (
        r'^ *Requests +\[total, rate|\A\{\s*"latencies": ?\{\s*"total"',
        "a vegeta report",
        "Save the requests instead: vegeta attack ... | vegeta encode --to json > run.json",
    ),
    (
        r"(?s)\A<.{0,200}testResults",
        "JMeter's XML output",
        "Record CSV: jmeter -n -t PLAN -l run.jtl -Jjmeter.save.saveservice.output_format=csv",
    ),
    (
        r"^summary [=+] +\d+ in +[\d:]+ = |\A.{0,20}Label\W+# Samples\W+Average",
        "JMeter's summary, which holds no requests",
        "Record them with jmeter -n -t PLAN -l run.jtl",
    ),
    (
        r"\Acommand\W(mean\Wstddev\Wmedian|\w+_unit\W\w+_mean)",
        "hyperfine's CSV export, which holds no runs",
        "Record it with hyperfine --export-json FILE",
    ),
    (
        r"^ *Time \((mean|abs) .{0,8}\): |^Benchmark 1: .*\n.*\n *Wall Time "
        r"|^ *\| Command \| .{0,30}\[\w+\] \| (Min|Change)",
        "hyperfine's printed summary, which holds no runs",
        "Record it with hyperfine --export-json FILE",
    ),
    (
        r"\A.{0,30}Type\WName\W.{0,300}Request Count|^ *(Type +)?Name +# reqs +# fails",
        "locust's table of statistics, which holds no requests",
        "Register locust.contrib.csv_request_logger in the locustfile, and use its file",
    ),
    (r"^ *Summary:\s+Total:", "hey's printed summary", "Record it with hey -o csv URL > run.csv"),
    (r"^ *Transactions:\s+\d+ hits", "siege's printed summary", "Record it with siege --log=FILE"),
    (
        r"^.{0,12}http_req_duration\.{2,}:",
        "k6's printed summary",
        "Record it with k6 run --out json=run.json SCRIPT",
    ),
    (
        r"Running \S+ test @ \S+\s+\d+ connections|^\W{0,8}Stat\W+2\.5%\W+50%\W+97\.5%",
        "autocannon's printed summary",
        "Record it with autocannon --json URL > run.json",
    ),
    (
        r'^ *Bombarding \S+ (with|for) |^ *Statistics +Avg +Stdev +Max|\A\{"spec":\{"numberOfConn',
        "bombardier's summary",
        _INSTEAD,
    ),
    (
        r"\A(ASSERTION\t.*\n)*RUN\t.*\t\d{13}\t|^-+ Global Information -+",
        "Gatling's output",
        "Save its requests as a table, with the columns start_s, latency_ms and status",
    ),
    (
        r'^# JMH version|^ *Benchmark +.{0,200}Mode +Cnt +Score|"primaryMetric" ?:|"jmhVersion" ?:'
        r'|\A"Benchmark","Mode","Threads"',
        "JMH's output",
        _AS_TABLE,
    ),
    (r"^ *Benchmark\S+\s+\d+\s+[\d.]+ ns/op|\\t +[\d.]+ ns/op", "Go's benchmarks", _AS_TABLE),
    (
        r'\A\{\s*"machine_info":|^-+ benchmark.{0,100}: \d+ tests -+',
        "pytest-benchmark's output",
        "Its rounds share one process: record with pyperf, which starts one for each run",
    ),
    (
        r"^(#+ )?(Iteration per second|benchmark results) \(i/s\):?$",
        "benchmark-driver's simple or Markdown output",
        "Record it with benchmark-driver --output compare",
    ),
    (
        r'^.{1,100}[,:] ?"?(j|truffle)?ruby \d.*\n\s*(-[- ]+\n)?bench[ ,].*\(ms\)',
        "ruby-bench's table of means",
        "Use the JSON file that it wrote beside this one",
    ),
)


def refuse_unusable(opening: str) -> None:
    for pattern, what, remedy in _UNUSABLE:
        if re.search(pattern, opening.lstrip(), re.MULTILINE):
            raise UnknownFormatError(f"this is {what}. {remedy}")
