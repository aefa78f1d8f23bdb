"""One sample of every format: real files where there are some, else simulated ones."""

import gzip
import json

from helpers import DATA, TOOLS

FAULTS = DATA / "faults/tools"


def opening(path):
    return b"".join(gzip.decompress(path.read_bytes()).splitlines(keepends=True)[:60])


def rsb(latencies=(25_000, 40, 30_000, 9, 90_000, 1), **errors):
    counts = {"connect": 0, "read": 0, "write": 0, "status": 0, "timeout": 0} | errors
    phase = {"latencies": latencies, "req_per_sec": [5, 10], "errors": counts}
    return json.dumps(
        {
            "version": "wrk:2",
            "settings": {"benchmark_seconds": 10, "url": "/static"},
            "environment": {"RUBY_VERSION": "2.6.0"},
            "requests": {"warmup": {}, "benchmark": phase},
        }
    )


def collector(*changes):
    results = [
        {
            "rep_num": rep, "preamble": "true", "benchmark": name, "workers": 5, "messages": 100,
            "result_status": True, "whole_process_time": time + rep / 10 + 0.4,
            "result_data": {"time": time + rep / 10, "success": True, "digest": "abc"},
        }
        for rep in range(5)
        for name, time in (("fork_test.rb", 16), ("ractor_test.rb", 24))
    ]  # fmt: skip
    for result, change in zip(results, changes, strict=False):
        result.update(change)
    return json.dumps({"reps_per_config": 5, "summary": {}, "results": results})


def ruby_bench(warmup=(0.9, 0.5)):
    entry = {"warmup": warmup, "bench": [0.25, 0.26, 0.24], "rss": 10**8}
    data = {ruby: {"erb": entry, "json": entry} for ruby in ("interp", "yjit")}
    return json.dumps({"metadata": {"interp": "ruby 3.3"}, "raw_data": data})


WRK2 = """\
Running 30s test @ http://127.0.0.1:3000/
  2 threads and 10 connections
  Thread calibration: mean lat.: 9.747ms, rate sampling interval: 21ms
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     6.46ms    1.93ms   1.20s    67.66%
    Req/Sec     1.05k     1.12k    2.50k    64.84%
  Latency Distribution (HdrHistogram - Recorded Latency)
 50.000%    6.67ms
 90.000%    9.14ms
 99.000%   11.18ms
 99.900%   12.50ms
100.000%    1.20s

  Detailed Percentile spectrum:
       Value   Percentile   TotalCount 1/(1-Percentile)

       0.921     0.000000            1         1.00
#[Mean    =        6.602, StdDeviation   =        1.919]
----------------------------------------------------------
  Latency Distribution (HdrHistogram - Uncorrected Latency)
 50.000%  400.00us
----------------------------------------------------------
  60018 requests in 30.00s, 19.81MB read
Requests/sec:   2000.28
Transfer/sec:    676.18KB
"""

DRIVER = """\
Warming up --------------------------------------
                join     2.509M i/s -      2.592M times in 1.032618s (398.38ns/i)
Calculating -------------------------------------
                          3.3.0  3.4.0 --yjit
                join     2.661M        2.863G i/s -      7.527M times in 2.828771s 0.002629s
a label of more than twenty characters
                        189.500         ERROR i/s -     500.000 times in 2.638522s 0.000000s

Comparison:
                             join
        3.4.0 --yjit: 2862755100.0 i/s
               3.3.0:   2660777.4 i/s - 1075.91x  slower
"""

ACTION_DATA = "window.BENCHMARK_DATA = " + json.dumps(
    {
        "lastUpdate": 1700000090000,
        "entries": {
            "Benchmark": [
                {
                    "commit": {"id": commit, "message": "Change the cache"},
                    "date": date,
                    "tool": "cargo",
                    "benches": [{"name": "render", "value": value, "unit": unit}],
                }
                for commit, date, value, unit in (
                    ("9fceb02d", 1700000000000, 255, "ns/iter"),
                    ("1a2b3c4d", 1700000090000, 0.31, "us/iter"),
                )
            ]
        },
    }
)

RAILS_LOG = """\
I, [2026-01-01T10:00:00.1 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000001] Started GET "/" for 127.0.0.1
I, [2026-01-01T10:00:00.2 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000001] Processing by HomeController#index as HTML
I, [2026-01-01T10:00:00.3 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000002] Processing by IssuesController#show as HTML
I, [2026-01-01T10:00:00.3 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000002]   Parameters: {"q"=>"Completed 500 Oops in 1ms"}
I, [2026-01-01T10:00:00.4 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000002] Completed 302 Found in 7ms (ActiveRecord: 1.8ms)
I, [2026-01-01T10:00:00.5 #11]  INFO -- : [aaaaaaaa-0000-0000-0000-000000000001] Completed 200 OK in 25ms (Views: 21.9ms)
"""  # noqa: E501

LOGRAGE = """\
method=GET path=/ format=html controller=HomeController action=index status=200 duration=25.5 db=1.2
method=GET path=/ format=html controller=HomeController action=index status=200 duration=30.25 db=1
"""

SAMPLES = {
    "rsb.json": rsb().encode(),
    "collector.json": collector().encode(),
    "ruby-bench.json": ruby_bench().encode(),
    "wrk2.txt": WRK2.encode(),
    "data.js": ACTION_DATA.encode(),
    "driver.txt": DRIVER.encode(),
    "k6.json": opening(TOOLS / "k6/rate.json.gz"),
    "k6.csv": opening(TOOLS / "k6/nano.csv.gz"),
    "oha.csv": opening(FAULTS / "oha-csv/before.csv.gz"),
    **{
        name.replace("/", "-"): (FAULTS / name).read_bytes()
        for name in (
            "oha.json", "oha.txt", "optcarrot.txt", "hyperfine-2.json", "yjit-metrics.json",
            "rsb-v1.json", "pyperf-v6.json", "ruby-bench-single.json", "ips-save/saved.json",
            "collector-bad-digest.json", "autocannon/before/1.json",
        )
    },
    "rails.log": RAILS_LOG.encode(),
    "lograge.log": LOGRAGE.encode(),
    "numbers.txt": b"1.5\n2.5\n3.5\n4.5\n",
    "lists.json": b"[[1.5, 2.5], [3.5, 4.5]]",
    "objects.jsonl": b'{"run": 1, "latency_ms": 5}\n{"run": 1, "latency_ms": 6}\n',
    "benchmark.txt": b"  9.55   0.79  10.39 ( 11.30)\n  9.52   0.80  10.36 ( 11.31)\n",
    "rss.csv": ("time_s,rss_kb\n" + "".join(f"{t},{9000 + t}\n" for t in range(20))).encode(),
    "mem-over-time.txt": (DATA / "memory/mem-over-time.txt").read_bytes(),
    "rrb-v1.json": min((DATA / "rrb/v1").iterdir()).read_bytes(),
    "rrb-v3.json": min((DATA / "rrb/v3").iterdir()).read_bytes(),
    **{
        name: (DATA / "redmine" / name).read_bytes()
        for name in ("runs.csv", "small-pool.csv", "gc_stat.json", "gc_stat_inspect.txt")
    },
    **{
        name.replace("/", "-"): (TOOLS / name).read_bytes()
        for name in (
            "ab/ok.txt", "ab/drop.txt", "ab/ok.tsv", "ab/ok.csv", "wrk/ok.txt",
            "siege/appended.log",
            "hey/ok.csv", "vegeta/ok.json", "vegeta/ok.csv", "jmeter/ok.jtl", "locust/ok.csv",
            "jmeter/5xx_transaction.jtl", "jmeter/subresults.jtl",
            "hyperfine/failures.json", "pyperf/suite.json",
            "pyperf/gz.json.gz", "pyperf/memory.json",
            "benchmark-ips/ok.txt", "benchmark-ips/ok.json", "benchmark/bmbm.txt",
            "k6/ok-summary.json",
        )
    },
}  # fmt: skip
