"""benchmark-ips, Benchmark, benchmark-driver, OptCarrot, hyperfine and the Ruby harnesses."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import DATA, TOOLS, codes, write
from hypothesis import given
from hypothesis import strategies as st
from samples import DRIVER, FAULTS, rsb

import rbstats

IPS = TOOLS / "benchmark-ips"
LONG = "a label of more than twenty characters"
GATE = ("--fail-if-worse", "5%")


def values(source, metric="throughput"):
    path = write("out.txt", source) if isinstance(source, str) else source
    return [(r.labels.get("variant"), r.metrics[metric].value) for r in rbstats.load(path).kept]


def verdicts(cli, *arguments):
    return {c["group"]: c["verdict"] for c in cli.json("compare", *arguments)["comparisons"]}


def sides(folder, pattern="{}"):
    return [next((FAULTS / folder).glob(pattern.format(s) + "*")) for s in ("before", "after")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ok.txt", [("size 100", 137_814), (LONG, 68_804)]),
        ("twice.txt", [("size 100", 58_337), (LONG, 62_695)]),
        ("hold.txt", [("size 100", 93_225), (LONG, 80_102)]),
        ("held.jsonl", [("size 100", pytest.approx(93_225, abs=0.05))]),
    ],
)
def test_one_process_is_one_run_of_each_report(name, expected):
    assert values(IPS / name) == expected


def test_the_text_and_json_of_the_same_processes_agree_and_count_once():
    printed, stored = values(FAULTS / "ips-text/before.txt"), values(FAULTS / "ips-json/before")
    assert printed == [(name, pytest.approx(rate, rel=1e-4)) for name, rate in stored]
    shutil.copytree(FAULTS / "ips-json/before", "runs")
    shutil.copy(FAULTS / "ips-text/before.txt", "runs/log.txt")
    assert len(rbstats.load("runs").members) == 10


def test_a_report_that_crashed_is_a_failed_run():
    batch = rbstats.load(IPS / "crash.txt")
    assert [(run.labels["variant"], why.code) for run, why in batch.rejections] == [
        (LONG, "failed")
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"Calculating ------\n  a  8.035k i/100ms\n{LONG}\n  73.000  i/100ms\n----------\n"
            f"{LONG}\n    726.229  (± 3.7%) i/s -  7.300k\n  a  88.547k (± 2.3%) i/s -  885.206k\n",
            [(LONG, 726.229), ("a", 88_547)],
        ),
        ("  add 2  4955278.9 (±8.7%) i/s -   24155364 in   5.011624s\n", [("add 2", 4955278.9)]),
        ("a 1.5B (± 1.0%) i/s\nb 2.0 (± 0.0%) i/s\na 1.6B (± 1.0%) i/s\n\nComparison:\n"
         "a: 1600000000.0 i/s\n", [("a", 1.5e9), ("b", 2), ("a", 1.6e9)]),
        ("Comparison:\n  A::b:  20.5 i/s\n  c:  10.0 i/s - 2.05x  slower\n\nSo: 3.0 i/s\n",
         [("A::b", 20.5), ("c", 10)]),
        ("Calculating ------\n   a\nhello\n  1.000k (± 1.0%) i/s\n   b\nhello\n"
         "  2.000k (± 1.0%) i/s\n", [("a", 1000), ("b", 2000)]),
        ("Calculating ------\n a 9 i/100ms\n------\n a 90.5 (±1.0%) i/s\n\n"
         " a 9 i/100ms\n------\n a 91.5 (±1.0%) i/s\n a 9 i/100ms\n------\n a 92.5 (±1.0%) i/s\n",
         [("a", 90.5), ("a", 91.5), ("a", 92.5)]),
        ("Calculating ------\n a 1.5k (±1.0%) i/s\n\n b 2.0 (±1.0%) i/s\n\n a 1.6k (±1.0%) i/s\n",
         [("a", 1500), ("b", 2), ("a", 1600)]),
        (f"{LONG}\n  1.5k (±1.0%) i/s\n\nComparison:\n{LONG}: 1500.0 i/s\n\n" * 2,
         [(LONG, 1500)] * 2),
    ],
    ids=["before-2.4", "raw", "grepped", "comparison-alone", "code-that-prints",
         "headers-left-out", "one-header", "rates-and-comparisons"],
)  # fmt: skip
def test_other_layouts_of_benchmark_ips(text, expected):
    assert values(text) == expected


@pytest.mark.parametrize("header", ["Calculating -----------\n", ""])
@pytest.mark.parametrize("warmed", ["234.000  i/100ms", "234 i/100ms"])
def test_a_gate_can_use_the_layout_of_2014(cli, header, warmed):
    for side, rate in (("a", 2000), ("b", 1000)):
        printouts = (
            f"{header}   parse   {warmed}\n-----------\n   parse   {rate + n}.0 (±3.0%) i/s - 9\n"
            for n in range(6)
        )
        write(f"{side}.txt", "".join(printouts))
    assert [rate for _, rate in values(Path("a.txt"))] == list(range(2000, 2006))
    assert cli("compare", "a.txt", "b.txt", *GATE).status == 1


LABELS = st.text("ab1#.?=+() -", max_size=40).map("x{}z".format)


@given(st.dictionaries(LABELS, st.floats(1, 1e11), min_size=1, max_size=5).map(dict.items))
def test_any_labels_and_rates_are_read_back(reports):
    def line(label, rate):
        power = (len(str(int(rate))) - 1) // 3
        left = f"{label}\n{'':20}" if len(label) > 20 else f"{label:>20}"
        return f"{left} {rate / 1000**power:10.3f}{' kMB'[power]} (± 1.0%) i/s - 1.000k in 5.0s\n"

    text = "Calculating -------\n" + "".join(line(*report) for report in reports)
    assert values(text) == [(label, pytest.approx(rate, rel=6e-4)) for label, rate in reports]


def test_reports_are_matched_by_name_across_inputs(cli):
    result = cli.json("compare", *sides("ips-json"))
    found = {c["group"]: c["metrics"][0] for c in result["comparisons"]}
    assert found["sum"]["verdict"] == "worse" and found["noop"]["verdict"] != "worse"
    assert found["sum"]["ratio"] == pytest.approx(0.31, abs=0.01)
    assert verdicts(cli, *sides("ips-text"))["sum"] == "worse"
    assert verdicts(cli, *sides("ips-one-process")) == dict.fromkeys("abcde", "too-few-runs")


def test_one_file_of_reports_compares_them_with_each_other(cli):
    (comparison,) = cli.json("compare", FAULTS / "ips-text/before.txt")["comparisons"]
    assert [comparison[k] for k in ("baseline", "candidate", "verdict")] == [
        "sum",
        "noop",
        "better",
    ]


def test_the_rate_that_save_stores_decides_and_not_the_measuring_time(cli):
    before, after = sides("ips-save")
    assert values(before)[0] == ("parse", pytest.approx(40_000, rel=0.02))
    assert values(after)[0] == ("parse", pytest.approx(10_000, rel=0.02))
    assert cli("compare", before, after, *GATE).status == 1


def test_keys_added_to_the_json_are_labels():
    report = json.loads((IPS / "ok.json").read_text())[0] | {"variant": "pr", "commit": "abc"}
    (run,) = rbstats.load(write("a.json", json.dumps([report]))).kept
    assert run.labels == {"benchmark": "size 100", "variant": "pr", "commit": "abc"}


def test_json_appended_to_one_file():
    text = "\n".join(path.read_text() for path in sorted((FAULTS / "ips-json/before").iterdir()))
    assert values(text) == values(FAULTS / "ips-json/before")


def test_benchmark_lines_amid_other_text():
    assert values(FAULTS / "bm/with-version-line.txt", "time") == [
        ("each", 0.002879),
        ("map", 0.006451),
    ]
    assert values(TOOLS / "benchmark/bmbm.txt", "time") == [("sort!", 0.052067), ("sort", 0.068622)]


def test_a_line_of_benchmark_measure_is_named_by_the_line_above():
    def line(seconds):
        return f"  0.100000   0.000000   0.100000 (  {seconds:.6f})\n"

    assert values(f"parse:\n{line(1)}dump:\n{line(2)}", "time") == [("parse", 1), ("dump", 2)]
    for text in ("Run 1\n{}Run 2\n{}", "# Mon 10:00:01\n{}# Mon 10:00:09\n{}", "{}done\n{}"):
        assert values(text.format(line(1), line(2)), "time") == [(None, 1), (None, 2)]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("b  0.100000   0.000000   0.100000 (  0.10", "no readable times"),
        ("b  bench.rb:3:in 'block in <main>': boom (RuntimeError)", "stopped with RuntimeError"),
    ],
)
def test_a_benchmark_that_stopped_short_is_an_error(cli, line, phrase):
    text = f"   user system total real\na  0.100000   0.000000   0.100000 (  0.100000)\n{line}\n"
    cli("summary", write("a.txt", text)).refused("line 3", phrase)


def test_a_label_without_times_is_a_failed_run():
    died = "       user system total real\nparse  0.10 0.00 0.10 (  0.100000)\ndump   "
    batch = rbstats.load(write("a.txt", died + died))
    assert [run.labels["variant"] for run, _ in batch.rejections] == ["dump", "dump"]
    assert len(batch.kept) == 2


def test_labels_and_commands_are_matched_by_name(cli):
    found = verdicts(cli, *sides("bm", "two-labels-{}"))
    assert found["parse"] == "worse" and found["dump"] != "worse"
    assert cli("compare", *sides("bm", "two-labels-{}"), *GATE).status == 1
    assert set(verdicts(cli, *sides("hyperfine-suite"))) == {"parse", "dump"}
    assert cli("compare", *sides("hyperfine-suite"), *GATE).status == 0


def test_one_label_at_several_sizes_is_not_several_runs(cli):
    outcome = cli("compare", *sides("bm", "sizes-{}"), *GATE)
    assert outcome.status == 2 and "different sizes" in outcome.words + outcome.err
    assert rbstats.load(FAULTS / "bm/five-sizes.txt").kept[0].has_finding("reading-ambiguous")
    disturbed = "".join(f"1.0 0.0 1.0 ({time})\n" for time in (1.0, 1.1, 9.0))
    assert not rbstats.load(write("a.txt", disturbed)).kept[0].has_finding("reading-ambiguous")


def test_benchmark_driver():
    assert values(FAULTS / "benchmark-driver/out.txt") == [("plus", 97_778_000), ("str", 8_006_000)]
    batch = rbstats.load(write("a.txt", DRIVER))
    assert batch.runs[["variant", "benchmark", "throughput"]].to_numpy().tolist() == [
        ["3.3.0", "join", 2_661_000],
        ["3.4.0 --yjit", "join", 2.863e9],
        ["3.3.0", LONG, 189.5],
    ]
    assert batch.rejected.reason.tolist() == ["failed"]


@pytest.mark.parametrize(
    ("row", "metric", "value", "unit"),
    [
        ("0.087 s -     20.000M times", "time", 0.087, "s"),
        ("9.192M bytes -     20.000M times", "peak_rss", 9_192_000, "B"),
        ("51.866 fps", "throughput", 51.866, "fps"),
        ("12.000 objects", "objects", 12, ""),
    ],
)
def test_benchmark_drivers_other_runners(row, metric, value, unit):
    (run,) = rbstats.load(write("a.txt", f"Calculating -------\n   empty   {row}\n")).kept
    assert (run.metrics[metric].value, run.metrics[metric].unit) == (value, unit)


def test_optcarrots_checksum_must_agree():
    text = (FAULTS / "optcarrot.txt").read_text() + "p95 fps: 3.5\nfps: 99.5\nchecksum: 1\n"
    batch = rbstats.load(write("a.txt", text))
    assert batch.runs.throughput.tolist() == pytest.approx([26 + n / 7 for n in range(5)])
    assert batch.rejected.reason.tolist() == ["wrong-checksum"]


def test_hyperfine_2():
    path = FAULTS / "hyperfine-2.json"
    assert values(path, "time") == [("a", 1.0), ("a", 1.1), ("B", 2.0), ("B", 2.1)]
    run = rbstats.load(path).kept[-1]
    assert (run.labels["n"], run.origin.command) == ("1", "b")
    document = json.loads(path.read_text())
    first, second = document["results"][0]["measurements"]
    first["memory_peak_resident"], second["exit_code"] = {"value": 4096.0, "unit": "byte"}, 3
    batch = rbstats.load(write("a.json", json.dumps(document)))
    assert batch.kept[0].metrics["peak_rss"].value == 4096
    assert batch.rejected.detail.tolist() == ["exit status 3"]


def test_hyperfines_running_maximum_gives_no_memory_verdict():
    path = FAULTS / "hyperfine-1.20-memory.json"
    batch = rbstats.load(path)
    assert "peak_rss" not in batch.runs and batch.kept[0].findings[0].code == "memory-unusable"
    alone = {"results": json.loads(path.read_text())["results"][:1]}
    assert rbstats.load(write("a.json", json.dumps(alone))).runs.peak_rss[0] == 208_863_232


def test_pyperfs_format_6_has_totals_for_warmups():
    (run,) = rbstats.load(FAULTS / "pyperf-v6.json").kept
    assert run.measured.warmup.latency.tolist() == [0.001]


def test_ruby_benchs_folder_is_its_json_files():
    batch = rbstats.load(FAULTS / "ruby-bench-folder")
    assert [run.origin.format for run in batch.members] == ["ruby-bench"] * 10
    assert [note.code for note in batch.findings] == ["files-skipped"]
    assert batch.kept[1].metrics["mean"].value == pytest.approx(0.0282, abs=5e-5)  # As its CSV.
    assert batch.kept[1].origin.ruby.startswith("ruby 3.4.2")


def test_ruby_benchs_file_of_one_benchmark():
    (run,) = rbstats.load(FAULTS / "ruby-bench-single.json").kept
    assert (len(run.requests), len(run.measured.warmup)) == (5, 2)
    assert run.metrics["p50"].value == pytest.approx(0.04475479)


def test_each_number_of_ractors_is_a_benchmark(cli):
    found = verdicts(cli, FAULTS / "ruby-bench-ractors")
    assert [name for name, verdict in found.items() if verdict == "worse"] == ["spin ractors=8"]
    assert cli("compare", FAULTS / "ruby-bench-ractors", *GATE).status == 1


def test_yjit_metrics():
    runs = rbstats.load(FAULTS / "yjit-metrics.json").runs
    assert runs["mean"].tolist() == pytest.approx([0.251, 0.2512])
    assert (runs.benchmark[0], runs.peak_rss[0]) == ("fib", 15_089_664)


def test_the_results_that_the_collector_deleted_are_reported():
    batch = rbstats.load(FAULTS / "collector-bad-digest.json")
    (finding,) = {finding for run in batch.kept for finding in run.findings}
    assert len(batch.kept) == 31 and finding.blocks
    assert finding.sentence == "The collector deleted 1 result with a wrong checksum."


def test_rails_simpler_benchs_first_layout_and_its_memory():
    assert rbstats.load(FAULTS / "rsb-v1.json").requests.latency_s.tolist() == [0.001, 0.001, 0.002]
    document = json.loads(rsb()) | {"mem": {"final bytes": 52_000_000}}
    (run,) = rbstats.load(write("a.json", json.dumps(document))).kept
    assert (run.metrics["rss"].value, run.origin.ruby) == (52_000_000, "2.6.0")


def test_rails_ruby_benchs_rss_is_said_to_be_the_masters(cli):
    result = cli.json("compare", DATA / "rrb/v3", "--by", "env-LD_PRELOAD", "--metric", "rss")
    assert "rss-of-master" in codes(result)
