"""The order of commits, nights and versions."""

import hashlib
import random

import pytest
from repositories import make_repository

from rbstats.analysis.order import in_order, order_of
from rbstats.errors import UsageError
from rbstats.model.batch import Batch
from rbstats.model.run import Origin, Run
from rbstats.read.git import Repository

HASHES = [hashlib.sha1(bytes([n])).hexdigest()[:8] for n in range(12)]


def run(name, started=None, source="table.csv", **labels):
    return Run(labels={"commit": name, **labels}, origin=Origin(started=started, source=source))


def ordered(runs, repo=None):
    points = {}
    for each in runs:
        points.setdefault(each.labels["commit"], []).append(each)
    return order_of(points, "commit", runs, repo)


def shuffled(items):
    return random.Random(1).sample(list(items), len(items))


@pytest.mark.parametrize(
    "names",
    [
        "-1 2 10 1042",
        "2.9 2.10 3.0",
        "2.0.0 2.0.0-p648 3.4.0-preview2 3.4.0-rc1 3.4.0 3.4.1 3.4.10 head",
        "3.3.10 3.3.11 3.4.10 3.10.10",
        "2024-01-02-2 2024-01-02-10 2024-01-03-1",
        "v3.4.0-RC1 V3.4.0 v3.5.0 HEAD",
        "ruby-2.7.8 ruby-3.1.2 ruby-head",
        "v1.2 v1.2-3-gabc1234 v1.2-14-g0123abc 1.3",
        "build-9 build-10 build-11",
        "2023-12-31 2024-01-02 2024-01-10",
        "31.12.2023 02.01.2024 10.01.2024",
        "12/31/2023 1/2/2024 1/10/2024",
        "31-Dec-2023 2-Jan-2024 1-Feb-2024",
        "2024-01-02-fff0a12 2024-01-03-0a1b2c3 2024-01-04-9fceb02",
    ],
)
def test_a_label_with_an_order_of_its_own(names):
    order = ordered([run(name) for name in shuffled(names.split())])
    assert (order.names, order.basis, order.findings) == (names.split(), "label", ())


def test_dates_order_hashes():
    assert ordered(shuffled([run(h, day) for day, h in enumerate(HASHES)])).names == HASHES
    labelled = [run(h, source=h, date=f"2024-01-{n + 1:02}") for n, h in enumerate(HASHES)]
    assert ordered(shuffled(labelled)).names == HASHES


def test_rows_settle_a_shared_date_whichever_way_they_run():
    runs = [run(h, index // 2) for index, h in enumerate(HASHES)]
    assert ordered(runs).names == ordered(runs[::-1]).names == HASHES
    assert not ordered(runs).findings
    in_files = [run(h, index // 2, source=h) for index, h in enumerate(HASHES)]
    (tie,) = ordered(in_files).findings
    assert tie.blocks and tie.sentence.startswith("The newest commit is a guess")
    (tie,) = ordered(in_files[:-1]).findings
    assert not tie.blocks and "may blame the wrong commit" in tie.sentence


def test_versions_outrank_the_day_they_were_measured_but_build_numbers_do_not():
    assert ordered([run("3.4", 1), run("2.7", 2), run("3.1", 3)]).names == ["2.7", "3.1", "3.4"]
    order = ordered([run("98", 1), run("99", 2), run("1", 3)])
    assert order.names == ["98", "99", "1"]
    assert [x.sentence for x in order.findings] == [
        "The runs' dates put commit 1 after 99, and were followed."
    ]


def test_dates_of_interleaved_runs_say_nothing():
    runs = [run(name, time) for time, name in enumerate("412241142")]
    assert ordered(runs).names == ["1", "2", "4"]


def test_rows_are_merged_where_the_first_benchmark_lacks_points():
    runs = [run(h, benchmark="new") for h in HASHES[6:]] + [run(h, benchmark="old") for h in HASHES]
    order = ordered(runs)
    assert (order.names, [note.code for note in order.findings]) == (HASHES, ["order-assumed"])


@pytest.mark.parametrize(
    "runs",
    [
        [run(h) for h in sorted(HASHES)],
        [run(h, source=f"{h}.json") for h in sorted(HASHES[:3])],
        [run(h, benchmark="a") for h in HASHES] + [run(h, benchmark="b") for h in HASHES[::-1]],
    ],
    ids=["sorted rows", "a file each", "rows that disagree"],
)
def test_an_order_that_cannot_be_known_is_refused(runs):
    with pytest.raises(UsageError, match=r"cannot be known.*repo="):
        ordered(runs)


def test_benchmarks_that_share_no_point_keep_the_order_of_the_rows():
    runs = [run(h, benchmark="old" if n < 6 else "new") for n, h in enumerate(HASHES)]
    assert ordered(runs).names == HASHES


def test_rows_place_an_undated_point_only_if_they_follow_the_dates():
    runs = [run(h, None if day == 5 else day) for day, h in enumerate(HASHES)]
    (finding,) = ordered(runs[::-1]).findings
    assert not finding.blocks and finding.sentence.startswith("Some runs have no date")
    assert ordered(shuffled(runs)).findings[0].blocks


def test_batches_go_back_into_the_order_of_their_rows():
    runs = [run(h) for h in HASHES]
    batches, _ = in_order(Batch("all", tuple(runs)).split("commit"), "commit", runs=runs)
    assert [batch.name for batch in batches] == HASHES


def test_a_repository_orders_by_ancestry_and_names_the_commits(tmp_path):
    full = make_repository(tmp_path / "app", ["one", "two", "", "four", "five"])
    short = [commit[:7] for commit in full]
    runs = [run(name, started=-index) for index, name in enumerate(short)]
    assert ordered(shuffled(runs), tmp_path / "app").names == short
    between = Repository(tmp_path / "app").between(full[0], full[3])
    assert between == list(zip(full[1:4], ["two", "", "four"], strict=True))
    with pytest.raises(UsageError, match=r"no commit or tag '--all'.*unshallow"):
        ordered([*runs, run("--all")], tmp_path / "app")
    with pytest.raises(UsageError, match="Name the folder of a Git repository"):
        ordered(runs, tmp_path / "absent")
