"""A report replaces what an earlier report wrote, and nothing else."""

import shutil
from hashlib import sha256
from pathlib import Path

import pytest
from helpers import DATA, batch_of, contents, times_ms, write

import rbstats
from rbstats.read.storage import outputs
from rbstats.show.report.folder import SUMS, Folder

FIRST = {"report.md": b"one", "report.html": b"one", "figures/seeds.png": b"one"}
SECOND = {"report.md": b"two", "report.html": b"two", "tables/runs.csv": b"two"}


def put(files, force=False):
    Folder("out", [], force, "light").write(files)


def held():
    return {path.as_posix(): data for path, data in contents("out").items() if path.name != SUMS}


def test_a_second_report_leaves_only_its_own_files_and_the_users():
    sides = [batch_of(name, range(n, n + 6)) for n, name in enumerate("abc", 1)]
    rbstats.report(*sides, output="out")
    assert "figures/forest.png" in held()
    write("out/figures/mine.png", "mine")
    for output in ("out", "fresh"):
        rbstats.report(sides[0], output=output)
    assert contents("out") == contents("fresh") | {Path("figures/mine.png"): b"mine"}


def test_a_hand_written_report_is_kept_unless_forced(cli):
    write("out/report.md", "My own words.")
    times_ms("a.csv", [1, 2, 3])
    cli("report", "a.csv", "-o", "out").refused("report.md", "--force")
    assert held() == {"report.md": b"My own words."}
    assert cli("report", "a.csv", "-o", "out", "--force").status == 0
    text = Path("out/report.md").read_text()
    assert "3 runs" in text and "--force" not in text


@pytest.mark.parametrize("name", ["report.md", "report.html", "tables/runs.csv"])
def test_a_file_edited_since_is_the_users(name):
    put(SECOND)
    write(f"out/{name}", "edited")
    before = contents("out")
    with pytest.raises(rbstats.RbstatsError, match=f"{name}.*force=True"):
        put(SECOND)
    assert contents("out") == before
    put(SECOND, force=True)
    assert held() == SECOND


def test_an_edited_figure_that_is_not_in_the_way_stays_even_when_forced():
    put(FIRST)
    write("out/figures/seeds.png", "retouched")
    put(SECOND, force=True)
    assert held() == SECOND | {"figures/seeds.png": b"retouched"}


def test_an_interrupted_report_can_be_made_again(monkeypatch):
    def interrupted(path, data):
        if path.name == "report.html":
            raise KeyboardInterrupt
        write(path, data)

    put(FIRST)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs, "write_file", interrupted)
        put(SECOND)
    put(SECOND)
    assert held() == SECOND


def test_the_sums_cannot_name_a_file_outside_the_report():
    put(FIRST)
    outside = write("notes.txt", b"one")
    sums = Path("out", SUMS)
    sums.write_bytes(sums.read_bytes().replace(b"figures/seeds.png", b"../notes.txt"))
    put(SECOND)
    assert outside.exists()


def test_a_report_is_known_by_its_sums_on_another_machine():
    for name, data in FIRST.items():
        write(f"out/{name}", data)
    write(f"out/{SUMS}", "".join(f"{sha256(b'one').hexdigest()}  {name}\n" for name in FIRST))
    write("out/tables/seeds.csv", "my,own\n")
    put(SECOND)
    assert held() == SECOND | {"tables/seeds.csv": b"my,own\n"}


def test_a_report_is_not_written_among_its_inputs(cli):
    shutil.copytree(DATA / "rrb/v2", "runs")
    cli("report", "runs", "-o", "runs/report").refused("inside the input")


def test_a_report_never_replaces_an_input_under_another_name(cli):
    before = times_ms("a.csv", [1, 2]).read_bytes()
    Path("out/tables").mkdir(parents=True)
    Path("out/tables/runs.csv").symlink_to("../../a.csv")
    cli("report", "a.csv", "-o", "out").refused("runs.csv", "one of the inputs")
    assert Path("a.csv").read_bytes() == before and not Path("out/report.md").exists()
