"""Which runs form which batch, and which batch is the baseline. All are simulated."""

import json

import pytest
from helpers import codes, table, times_ms, write

import rbstats


def hyperfine(path, *commands):
    results = [
        {"command": name, "times": [len(path) + index + n / 100 for n in range(5)]}
        for index, name in enumerate(commands)
    ]
    return write(path, json.dumps({"results": results}))


def messages(result):
    return {note.code: note.message for note in result.notes}


@pytest.mark.parametrize("stray", ["MAIN", "Main", "main."])
def test_a_stray_spelling_is_not_a_variant_of_its_own(stray):
    for n, name in enumerate(["main"] * 4 + [stray] + ["pr"] * 5):
        times_ms(f"results/{n}-{name}-out.csv", [100 + n])
    result = rbstats.compare("results/{n}-{variant}-out.csv")
    assert [(batch.name, batch.kept) for batch in result.batches] == [("main", 5), ("pr", 5)]
    assert f"'main' and '{stray}' were taken as one variant" in messages(result)["names-alike"]


def test_benchmarks_are_matched_whatever_their_case():
    files = hyperfine("a.json", "Parse", "dump"), hyperfine("bb.json", "parse", "dump")
    for given in (files, files[::-1]):
        result = rbstats.compare(*given)
        assert sorted(each.group for each in result.comparisons) == ["dump", "parse"]
        assert "(" in messages(result)["matched-by-name"]


def test_spellings_that_are_meant_to_differ_stay_apart():
    result = rbstats.compare(hyperfine("one.json", "Set", "set"))
    assert [batch.name for batch in result.batches] == ["Set", "set"]
    assert "kept apart" in messages(result)["names-alike"]
    hyperfine("flags/a.json", "ls -R")
    hyperfine("flags/bb.json", "ls -r")
    assert [batch.name for batch in rbstats.compare("flags").batches] == ["ls -R", "ls -r"]


@pytest.mark.parametrize(("days", "asks"), [((1, 2), False), ((2, 1), True), (None, True)], ids=str)
def test_a_hash_that_sorts_first_is_the_baseline_only_if_it_is_the_oldest(days, asks):
    for index, commit in enumerate(["a776cd9", "f00d1e5"]):
        date = f",2026-01-0{days[index]}" if days else ""
        rows = [(n, f"{100 + n + index / 2}{date}") for n in range(5)]
        table(f"results/{commit}.csv", "run,time_ms" + ",date" * bool(days), rows)
    result = rbstats.compare("results/{commit}.csv", by="commit")
    assert ("baseline-assumed" in codes(result)) == asks


@pytest.mark.parametrize(("folder", "remedy"), [(".", "each glob."), ("old", "folders: old.")])
def test_a_glob_that_the_shell_expanded_is_named(folder, remedy):
    files = [str(times_ms(f"{folder}/{n}.csv", [100 + n])) for n in range(3)]
    assert messages(rbstats.summary(*files))["shell-expanded"].endswith(remedy)
