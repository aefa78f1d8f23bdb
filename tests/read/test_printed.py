"""What tools print, as it stands in READMEs and CI logs; and what we refuse by name."""

import pytest
from helpers import TOOLS, write
from hypothesis import given
from hypothesis import strategies as st
from samples import FAULTS, WRK2

import rbstats

IPS = (TOOLS / "benchmark-ips/ok.txt").read_text()
PRINTOUTS = {
    path.parent.name + "/" + path.name: path.read_text()
    for path in (
        TOOLS / "benchmark-ips/ok.txt", TOOLS / "benchmark-ips/crash.txt",
        TOOLS / "benchmark/bmbm.txt", TOOLS / "ab/5xx.txt", TOOLS / "ab/ok.txt",
        TOOLS / "wrk/5xx.txt", TOOLS / "wrk/drop.txt", FAULTS / "ips-text/before.txt",
        FAULTS / "benchmark-driver/out.txt", FAULTS / "optcarrot.txt", FAULTS / "oha.txt",
        FAULTS / "wrk-urls/before.txt", FAULTS / "ab-no-banner.txt",
    )
} | {"wrk2": WRK2}  # fmt: skip
PREFIXES = [
    "", "    ", "\t", "> ", "# ", "# >> ", "12:00:01 ", "2026-01-05T12:00:01.1234567Z ",
    "[2026-01-05T12:00:01.123Z] ", "bench\tRun it\t2026-01-05T12:00:01.1234567Z ",
    "2026-01-05T12:00:01.123456Z 01O ", "web-1  | ", "12:00:01 web.1  | ", "\x1b[32m", "\x1b[0K",
    "2026-01-05T12:00:01.123456+00:00 app[run.42]: ",
]  # fmt: skip
PROSE = [
    "", "## Results\n\nOn a laptop, with nothing else running:\n", "```console\n$ bin/bench\n",
    "```\n", "Completed 200 OK in 12ms (Views: 9.1ms)\n", "Fetching rake 13.2.1\n" * 4000,
    "It is 3.5 times as fast, at 99% of the memory (or so).\n",
]  # fmt: skip


def facts(text):
    return [
        (dict(run.labels), dict(run.metrics), run.outcome, run.origin.format)
        for run in rbstats.load(write("out.txt", text)).members
    ]


def named(text, metric="throughput", label="variant"):
    runs = rbstats.load(write("out.txt", text)).kept
    return [(run.labels.get(label), run.metrics[metric].value) for run in runs]


@pytest.mark.parametrize("name", PRINTOUTS)
@given(st.sampled_from(PREFIXES), st.sampled_from(PROSE), st.sampled_from(PROSE), st.booleans())
def test_surroundings_change_nothing(name, prefix, above, below, crlf):
    if len(above) > 2**16 and "Completed" in below:
        below = ""  # With nothing but that in sight, the file is a Rails log.
    clean = PRINTOUTS[name]
    lines = [prefix + line + "\x1b[0m" * ("\x1b" in prefix) for line in clean.split("\n")]
    dressed = above + "\n".join(lines) + "\n\n" + below[:200]
    assert facts(dressed.replace("\n", "\r\n") if crlf else dressed) == facts(clean)


def test_powershell_and_mangled_plus_minus_signs():
    for content in (IPS.encode("utf-16"), IPS.encode("latin-1"), IPS.replace("±", "+/-")):
        assert facts(content) == facts(IPS)


def test_headings_and_ruby_versions_become_labels(cli):
    slower = IPS.replace("137.814k", "100.000k")
    text = f"## Before\n```\n{IPS}```\n## After\n```\n{slower}```\n"
    assert named(text, label="section")[::2] == [("Before", 137_814), ("After", 100_000)]
    sides = ("--by", "section", "--baseline", "Before")
    last = cli.json("compare", "out.txt", *sides)["comparisons"][-1]
    assert (last["group"], last["baseline"], last["candidate"]) == ("size 100", "Before", "After")
    assert {name for name, _ in named(f"Run 1:\n{IPS}Run 2:\n{IPS}", label="section")} == {None}
    ruby = "ruby 3.4.2 (2025-02-15 revision d2930f8e7a) +YJIT +PRISM [x86_64-linux]"
    run = rbstats.load(write("a.txt", f"{ruby}\n{IPS}")).kept[0]
    assert (run.labels["ruby_version"], run.origin.ruby) == ("3.4.2 +YJIT", ruby)


@pytest.mark.parametrize(
    "above",
    ["# {}\n\n```\n", "### {}\n\nOn my laptop, at 50% load.\n", "{}:\n", "{}\n$ ruby b.rb\n"],
)
@pytest.mark.parametrize("titles", [("10 items", "100 items"), ("With a cache", "Without one")])
def test_outputs_under_different_prose_are_different_benchmarks(above, titles):
    text = "".join(f"{above.format(title)}{IPS}```\ndone\n" for title in titles * 2)
    assert [name for name, _ in named(text)[::2]] == [f"{each}: size 100" for each in titles * 2]


def test_a_gate_sees_one_size_of_several_slow_down(cli):
    def printed(rate):
        return f"Calculating -----\n map {rate}.0 (± 1.0%) i/s\n each {rate}.5 (± 1.0%) i/s\n"

    for side, large in (("a", 900), ("b", 600)):
        for n in range(8):
            text = f"# 10 items\n{printed(9000 + n + large % 7)}# 100 items\n{printed(large + n)}"
            write(f"{side}/{n}.txt", text)
    found = {c["group"]: c["verdict"] for c in cli.json("compare", "a", "b")["comparisons"]}
    assert (found["10 items: map"], found["100 items: map"]) == ("equivalent", "worse")
    assert cli("compare", "a", "b", "--fail-if-worse", "5%").status == 1


@pytest.mark.parametrize(
    "between",
    [
        "Starting run {} of 3\n",
        "{}/3\n",
        "seed: 48{}\n",
        "Mon 10:00:0{}\n",
        "Benchmarking...\n",
        "-- create_table(:users)\n   -> 0.010{}s\n",
    ],
)
@pytest.mark.parametrize("footer", ["", "done\n", "Peak memory: 20{} MB\n"])
def test_what_a_loop_prints_between_its_runs_makes_no_sections(between, footer):
    text = "Booting\n" + "".join(between.format(n) + IPS + footer.format(n) for n in range(3))
    assert {name for name, _ in named(text, label="section")} == {None}


def test_load_tests_under_different_prose_are_variants_unless_their_settings_differ():
    assert named(f"Puma\n{WRK2}\nFalcon\n{WRK2}") == [("Puma", 2000.28), ("Falcon", 2000.28)]
    more = WRK2.replace("10 connections", "20 connections")
    assert {name for name, _ in named(f"c=10\n{WRK2}\nc=20\n{more}")} == {None}


def test_captions_of_benchmark_under_different_prose():
    table = (TOOLS / "benchmark/bmbm.txt").read_text()
    found = named(f"Small\n{table}\nLarge\n{table}", "time")
    assert [name for name, _ in found] == [
        "Small: sort!",
        "Small: sort",
        "Large: sort!",
        "Large: sort",
    ]


def test_a_result_that_was_commented_out_stays_out():
    text = "  1.00 0.00 1.00 (  1.01)\n#  9.00 0.00 9.00 (  9.01)\n  1.00 0.00 1.00 (  1.02)\n"
    assert named(text, "time") == [(None, 1.01), (None, 1.02)]


def test_a_second_tools_output_keeps_a_gate_from_passing(cli):
    bm = "  user system total real\nparse 1.00 0.00 1.00 (  1.01)\n"
    for side in "ab":
        write(f"{side}.txt", (FAULTS / "optcarrot.txt").read_text() + bm + side)
    outcome = cli("compare", "a.txt", "b.txt", "--fail-if-worse", "5%")
    assert outcome.status == 2 and "a file of its own" in outcome.words + outcome.err


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ((TOOLS / "k6/ok.txt").read_text(), ("k6's printed", "--out json")),
        ((TOOLS / "autocannon/printed.txt").read_text(), ("autocannon's printed", "--json")),
        ("Bombarding http://h:1 with 100 request(s) using 2 connection(s)\n", ("bombardier",)),
        ('{"spec":{"numberOfConnections":2},"result":{"req2xx":9}}', ("bombardier",)),
        ("RUN\tBasic\tbasic\t1798195424219\t \t3.9.5\n", ("Gatling",)),
        ("---- Global Information --------\n> request count  10 (OK=10 KO=0)\n", ("Gatling",)),
        ("Benchmark  Mode  Cnt  Score   Error  Units\nA.b  avgt  5  1.2 ± 0.1  ms/op\n", ("JMH",)),
        ('[{"jmhVersion" : "1.37", "primaryMetric" : {"score": 1}}]', ("JMH",)),
        ("goos: linux\nBenchmarkSum-8   \t 1000000\t      1053 ns/op\n", ("Go's", "table")),
        ('{"machine_info": {}, "benchmarks": [{"stats": {}}], "version": "4"}', ("pytest-b",)),
        ("------ benchmark: 2 tests ------\nName (time in us)  Min  Max\n", ("pytest-benchmark",)),
        ("Benchmark 1: ls\n  Time (mean ± σ):  1.1 ms ±  0.1 ms\n", ("--export-json",)),  # noqa: RUF001
        ("command,time_wall_clock_unit,time_wall_clock_mean\nls,s,1\n", ("hyperfine's CSV",)),
        ("summary =    200 in 00:00:02 =   99.0/s Avg: 12\n", ("JMeter's summary",)),
        ("benchmark results (i/s):\nempty  153.380M\n", ("--output compare",)),
        ((FAULTS / "ruby-bench-folder/output_001.csv").read_text(), ("ruby-bench's", "JSON")),
        ((FAULTS / "ruby-bench-folder/output_001.txt").read_text(), ("ruby-bench's", "JSON")),
    ],
    ids=range(17),
)  # fmt: skip
def test_a_known_tool_is_refused_by_name_in_few_words(cli, text, phrases):
    outcome = cli("summary", write("file", text))
    outcome.refused("file: this is ", *phrases)
    assert len(outcome.err) < 200


def test_a_table_of_ones_own_is_not_taken_for_ruby_benchs():
    path = write("a.csv", "bench,run,time (ms)\nerb,1,5\nerb,2,6\n")
    assert rbstats.load(path).runs.time.tolist() == [0.005, 0.006]
