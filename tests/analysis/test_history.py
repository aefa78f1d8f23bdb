"""`history`, on simulated suites in the shapes that people keep."""

import csv
import io
import json
import subprocess
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from helpers import codes, table, write
from matplotlib.collections import PathCollection
from repositories import make_repository

import rbstats
from rbstats.show.figures.history_lines import history as draw

COMMITS = [f"{(n + 1) * 2654435761 % 2**28:07x}" for n in range(24)]


def times(seed=1, step=0.2, at=12, count=24):
    """Milliseconds, with noise of 0.5%."""
    noise = np.random.default_rng(seed).uniform(-0.008, 0.008, count)
    return (100 * (1 + noise) * (1 + step * (np.arange(count) >= at))).round(3).tolist()


def day(number):
    return str(date(2024, 1, 1) + timedelta(number))


def long_table(name="nights.csv", heading="time_ms", commits=COMMITS, **series):
    rows = [
        (benchmark, commit, day(n), value)
        for benchmark, values in series.items()
        for n, (commit, value) in enumerate(zip(commits, values, strict=False))
        if value is not None
    ]
    return table(name, f"benchmark,commit,date,{heading}", rows)


def changes(result):
    return {s.name: [(c.after, c.at, c.verdict) for c in s.changes] for s in result.series}


SLOWER = [(COMMITS[11], COMMITS[12], "worse")]


def test_a_long_table_in_every_format(cli):
    path = long_table(a=times(), b=times(2, 0.5), c=times(3, -0.1, 18), d=times(4, 0))
    found = cli.json("history", path, "--over", "commit")
    a, _, c, d = found["series"]
    assert (found["order"], found["ordered_by"], a["points"]) == (COMMITS, "dates", 24)
    (change,) = a["changes"]
    assert (change["after"], change["at"], change["verdict"]) == SLOWER[0]
    assert 1.18 < change["low"] < change["ratio"] < change["high"] < 1.22
    assert (c["changes"][0]["verdict"], d["changes"], d["newest"]["verdict"]) == (
        "better",
        [],
        "usual",
    )
    assert [(m["at"], m["worse"]) for m in found["moves"]] == [
        (COMMITS[12], ["b", "a"]),
        (COMMITS[18], []),
    ]
    assert cli("history", path).out.startswith(f"commit {COMMITS[12]} moved 2 of 4 series: 2 worse")
    assert COMMITS[18] in cli("history", path, "--format", "markdown").out
    rows = list(csv.DictReader(io.StringIO(cli("history", path, "--format", "csv").out)))
    assert [row["finding"] for row in rows] == ["change", "newest"] * 3 + ["newest"]
    assert "<table" in rbstats.history(path)._repr_html_()


def test_a_rate_is_worse_when_it_falls():
    assert changes(rbstats.history(long_table(heading="throughput", a=times(step=-0.2)))) == {
        "a": SLOWER
    }


def test_a_blip_has_the_keys_from_and_to(cli):
    values = [value * (2 if 8 <= n < 12 else 1) for n, value in enumerate(times(step=0))]
    (series,) = cli.json("history", long_table(a=values))["series"]
    assert [(b["from"], b["to"], round(b["ratio"], 1)) for b in series["blips"]] == [
        (COMMITS[8], COMMITS[11], 2)
    ]


def test_benchmarks_come_and_go_and_points_are_missing():
    gappy = [None if n in (11, 12) else value for n, value in enumerate(times())]
    path = long_table(gappy=gappy, retired=times(2, 0)[:15], new=[None] * 20 + [5, 5, 5, 5])
    result = rbstats.history(path, fail_if_worse="5%")
    assert changes(result) == {
        "gappy": [(COMMITS[10], COMMITS[13], "worse")],
        "new": [],
        "retired": [],
    }
    assert (result.series["new"].newest.verdict, result.gate.status) == ("too-few-points", "passed")


def hyperfine(path, **commands):
    results = [
        {"command": name, "times": [ms / 1000 * x for x in (0.999, 1, 3)], "exit_codes": [0] * 3}
        for name, ms in commands.items()
    ]
    write(path, json.dumps({"results": results}))


@pytest.mark.parametrize("shape", ["glob", "folder", "inputs"])
def test_a_folder_for_each_night(shape):
    for n, (a, b) in enumerate(zip(times(), times(2, 0), strict=True)):
        hyperfine(f"results/{day(n)}/out.json", a=a, b=b)
    inputs = {"glob": ["results/{night}/*.json"], "folder": ["results"]}
    result = rbstats.history(*inputs.get(shape, Path("results").iterdir()), over="night")
    assert changes(result) == {"a": [(day(11), day(12), "worse")], "b": []}
    assert "pooled-benchmarks" not in codes(result)


def test_equal_files_on_different_nights_are_not_copies():
    for n in range(12):
        table(f"results/{day(n)}/counts.csv", "run,allocations", [(1, 500), (2, 500)])
    result = rbstats.history("results", fail_if_worse="allocations=1%")
    assert (result.series[0].points, changes(result)) == (12, {"results": []})
    assert "constant-series" in codes(result) and result.gate.status == "passed"


def test_two_machines_stay_apart_but_two_halves_are_joined():
    files = long_table("x86.csv", a=times()), long_table("arm.csv", a=times(2, 0))
    assert changes(rbstats.history(*files)) == {"arm, a": [], "x86, a": SLOWER}
    halves = long_table("2.csv", a=[None] * 9 + times()[9:]), long_table("1.csv", a=times()[:9])
    assert changes(rbstats.history(*halves)) == {"a": SLOWER}


def test_a_repository_gives_the_order_and_the_commits_between(cli, tmp_path):
    commits = make_repository(tmp_path / "app", [f"Subject {n}" for n in range(24)])
    for commit, value in zip(commits[::2], times(at=6, count=12), strict=True):
        hyperfine(f"results/{commit[:9]}/out.json", a=value)
    cli("history", "results/{commit}/out.json").refused("cannot be known", "--repo")
    (change,) = rbstats.history("results/{commit}/out.json", repo="app").series[0].changes
    assert [(c.hash, c.subject) for c in change.commits] == [
        (commits[n], f"Subject {n}") for n in (11, 12)
    ]
    assert "Subject 11" in cli("history", "results", "--over", "commit", "--repo", "app").out


def data_js(name, entries, prefix="window.BENCHMARK_DATA = "):
    suite = [
        {
            "commit": {"id": commit, "message": f"Subject {n}\n\nBody"},
            "date": 1.7e12 + n * 1e6,
            "tool": "customBiggerIsBetter",
            "benches": [dict(zip(("name", "value", "unit"), b, strict=True)) for b in benches],
        }
        for n, (commit, benches) in enumerate(zip(COMMITS, entries, strict=False))
    ]
    return write(name, prefix + json.dumps({"lastUpdate": 1, "entries": {"Suite": suite}}))


@pytest.mark.parametrize("prefix", ["window.BENCHMARK_DATA = ", ""])
def test_data_js_converts_each_point_and_takes_the_direction_from_its_unit(prefix):
    entries = [
        [
            ("rescaled", *((flat * 1e6, "ns/iter") if n < 8 else (flat, "ms"))),
            ("inverted", *((flat * 1e3, "us/op") if n < 8 else (1000 / flat, "ops/sec"))),
            ("slower", rising, "ns/op\t  24 B/op\t 2 allocs/op"),
            ("quicker", rising, "ops/s"),
            ("score", rising, "Points"),
        ]
        for n, (flat, rising) in enumerate(zip(times(2, 0), times(), strict=True))
    ]
    result = rbstats.history(data_js("data.js", entries, prefix))
    better = [(COMMITS[11], COMMITS[12], "better")]
    assert changes(result) == {
        "inverted": [],
        "quicker": better,
        "rescaled": [],
        "score": better,
        "slower": SLOWER,
    }
    assert {each.points for each in result.series} == {24}
    assert result.moves[0].commits[0].subject == "Subject 12"


def test_data_js_keeps_benchmarks_of_one_name_apart():
    entries = [[("a", x, "ms") for x in row] for row in zip(times(), times(2, 0), strict=True)]
    assert changes(rbstats.history(data_js("data.js", entries))) == {"a": SLOWER, "a (2)": []}


def test_a_damaged_data_js_names_the_place(cli):
    path = data_js("data.js", [[("a", "fast", "ms")]])
    cli("history", path).refused("data.js", "[0].benches[0].value")


@pytest.mark.parametrize(
    ("series", "status", "code"),
    [
        ({"a": times()}, 0, "within-limits"),
        ({"a": times(at=23, step=-0.3)}, 0, "within-limits"),
        ({"a": times(at=23, step=0.025)}, 0, "within-limits"),
        ({"a": times(), "new": [None] * 23 + [5]}, 0, "within-limits"),
        ({"a": times(), "b": times(2, at=23)}, 1, "beyond-limit"),
        ({"a": times()[:5]}, 3, "could-not-fail"),
        ({"a": times(), "new": [None] * 21 + [5, 5, 9]}, 3, "could-not-fail"),
        ({"a": times(), "b": times(2)[:23]}, 3, "unmatched-groups"),
        ({"a": [*times()[:23], 0]}, 3, "metric-missing"),
        ({"a": [x * (1 + 2 * (n in (3, 11))) for n, x in enumerate(times(step=1, at=23))]},
         3, "likely-beyond-limit"),
        ({"a": [100, 130, 90, 120] * 6}, 3, "interval-wide"),
        ({"a": [130, 90, 120, 110] * 6}, 3, "interval-wide"),
    ],
)  # fmt: skip
def test_the_gate(cli, series, status, code):
    gate = "history", long_table(**series), "--fail-if-worse", "5%"
    outcome = cli(*gate, "--format", "json")
    assert (outcome.status, json.loads(outcome.out)["gate"]["code"]) == (status, code)
    assert cli(*gate, "--allow-undecided").status == (0 if code == "interval-wide" else status)


def test_a_count_may_rise_from_zero(cli):
    counts = {"a": [0] * 12 + [3] * 12, "b": [0] * 24, "c": [0] * 23 + [1]}
    path = long_table(
        heading="time_ms,queries", **{n: [f"5,{x}" for x in own] for n, own in counts.items()}
    )
    result = rbstats.history(path, metric="queries", fail_if_worse=0.05)
    (change,) = result.series["a"].changes
    assert (change.at, change.ratio, change.old, change.new) == (
        COMMITS[12],
        None,
        0,
        pytest.approx(3),
    )
    assert (result.series["b"].newest.ratio, result.gate.status) == (1, "failed")
    assert "from 0" in cli("history", path, "--metric", "queries").out


def test_the_plainest_nightly_table_can_be_gated(cli):
    path = table("nights.csv", "date,time_ms", [(day(n), ms) for n, ms in enumerate(times(at=23))])
    assert cli("history", path, "--over", "date", "--fail-if-worse", "5%").status == 1


@pytest.mark.parametrize(("label", "names"), [("scenario", "abcde"), ("threads", "12348")])
def test_benchmarks_under_another_heading_are_not_pooled(label, names):
    rows = [
        (n, name, ms)
        for name in names
        for n, ms in enumerate(times(step=0.2 * (name == names[-1])))
    ]
    result = rbstats.history(table("nights.csv", f"build,{label},time_ms", rows), over="build")
    assert [each.name for each in result.series if each.changes] == [names[-1]]


def test_a_scenario_that_is_new_does_not_hide_a_slowdown():
    rows = [(n, "a", ms) for n, ms in enumerate(times(at=23, step=0.5))] + [(23, "b", 50)]
    path = table("nights.csv", "build,scenario,time_ms", rows)
    result = rbstats.history(path, over="build", fail_if_worse=0.1)
    assert ([each.name for each in result.series], result.gate.status) == (["a", "b"], "failed")


def test_the_order_of_files_and_letter_case_change_nothing():
    def found(*files):
        result = rbstats.history(*files, over="build")
        return changes(result), [each.values for each in result.series]

    early = [("Search", n, "a", ms) for n, ms in enumerate(times()[:9])]
    late = [("search", n, x, ms) for x in "ab" for n, ms in list(enumerate(times()))[9:]]
    header = "benchmark,build,scenario,time_ms"
    files = table("1.csv", header, early), table("2.csv", header, late)
    assert repr(found(*files)) == repr(found(*files[::-1]))
    assert list(found(*files)[0]) == ["search, a", "search, b"]


def test_what_may_mislead_is_named(tmp_path):
    one, two, three = make_repository(tmp_path / "app", ["one", "two", "three"])
    for n, ms in enumerate(times()):
        row = [1, ms, one if n < 3 else two if n < 20 else three, "old" if n < 12 else "new"]
        for name in ("cold", "warm"):
            table(f"results/{n}/{name}.csv", "run,time_ms,commit,machine", [row])
            row[1] += 0.01
    notes = {x.code: x.message for x in rbstats.history("results", over="n", repo="app").notes}
    assert notes["same-commit"].startswith("11 and 12 measured the same commit")
    assert notes["machine-changed"].startswith("The machine changed at 12")
    assert notes["points-assumed"] == "No run has the label n, so each folder was taken as one n."
    assert notes["mixed-batch"].endswith("'results/{n}/{benchmark}.json'.")


def test_a_change_across_branches_is_named(tmp_path):
    first, second = make_repository(tmp_path / "app", ["one", "two"])
    git = ["git", "-C", "app", "-c", "user.name=A", "-c", "user.email=a@example.test"]
    made = [*git, "commit-tree", "-p", first, "-m", "aside", f"{first}^{{tree}}"]
    aside = subprocess.check_output(made, text=True).strip()
    rows = [(n, second if n < 12 else aside, ms) for n, ms in enumerate(times())]
    result = rbstats.history(table("a.csv", "build,commit,time_ms", rows), over="build", repo="app")
    assert "11 is not an ancestor of 12" in " ".join(note.message for note in result.notes)


def test_the_page_gives_the_gate_first(cli):
    gate = "--over", "commit", "--fail-if-worse", "5%", "--allow", "sizes-differ"
    assert cli("report", long_table(a=times(at=23)), *gate, "-o", "page").status == 1
    page = Path("page/report.md").read_text()
    assert page.index(f"Gate failed at {COMMITS[23]}") < page.index("1 series of time")


def test_the_releases_of_ruby_are_judged_by_the_spread_of_their_runs():
    study = Path(rbstats.__file__).parents[1] / "data/studies/ruby-history/runs.json.gz"
    result = rbstats.history(study, over="ruby")
    assert changes(result)["calls"] == [("3.2.2", "3.3.3", "worse")]
    (change,) = result.series["keywords"].changes
    assert (change.at, change.ratio) == ("2.6.3", pytest.approx(0.57, abs=0.03))


def test_six_points_are_searched_if_they_have_many_runs():
    rng = np.random.default_rng(1)
    rows = [(n, run, rng.normal(144 if n > 2 else 100, 5)) for n in range(6) for run in range(9)]
    result = rbstats.history(table("a.csv", "build,run,time_ms", rows), over="build")
    assert result.headline.startswith("a got worse at build 3: 4")


def test_too_few_points_say_so(cli):
    assert cli("history", long_table(a=times()[:4])).out.startswith("Too few points to tell")


def test_a_spell_on_the_slow_kind_of_machine_is_doubted():
    rng = np.random.default_rng(3)
    slow = (rng.random(120) < 0.3) | ((np.arange(120) >= 50) & (np.arange(120) < 75))
    suite = {f"b{n}": (100 + 50 * slow) * rng.normal(1, 0.01, 120) for n in range(6)}
    result = rbstats.history(long_table(commits=range(120), **suite))
    assert "may be the machine" in result.headline and "shared-noise" in codes(result)


def test_the_figure_of_a_series_has_its_levels_and_changes():
    result = rbstats.history(long_table(a=times(), b=times(2, 0)))
    lines = draw(result, series="a").get_lines()
    levels, rules = ([x for x in lines if x.get_label() == name] for name in ("level", "change"))
    assert [line.get_ydata()[0] for line in levels] == pytest.approx([100, 120], rel=0.01)
    assert [rule.get_xdata()[0] for rule in rules] == [11.5]
    with pytest.raises(rbstats.RbstatsError, match="Choose from a and b"):
        draw(result, series="c")


def test_a_suite_gets_an_overview_and_a_page(cli):
    path = long_table(**{f"b{n}": times(n, 0.2 * (n < 3)) for n in range(7)})
    worse, better = draw(path).findobj(PathCollection)
    assert worse.get_offsets().tolist() == [[12, 0], [12, 1], [12, 2]]
    assert not len(better.get_offsets())
    assert cli("report", path, "--over", "commit", "-o", "page").status == 0
    page = Path("page/report.md").read_text()
    assert "moved 3 of 7 series" in page and "figures/series-1.png" in page
    assert len(Path("page/tables/points.csv").read_text().splitlines()) == 1 + 7 * 24
