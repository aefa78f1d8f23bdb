"""A zip or tar file is read as a folder; and what else a folder may hold."""

import io
import os
import shutil
import tarfile
import tempfile
import zipfile

import pytest
from helpers import codes, times_ms, write

import rbstats

RESULTS = {
    f"{side}/{n}.txt": f"{base + n}\n" for side, base in (("a", 10), ("b", 20)) for n in (1, 2)
}
MARKDOWN = "| run | time_ms |\n|--|--|\n| 1 | 5 |\n| 2 | 6 |\n"


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not list(scratch.iterdir())


def zipped(path, files):
    with zipfile.ZipFile(write(path, b""), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def seen(source):
    return [(r.labels.get("folder"), r.metrics["time"].value) for r in rbstats.load(source).kept]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize("top", [".", "results"])
def test_an_archive_gives_what_its_folder_gives(kind, top):
    for name, content in {**RESULTS, "README.md": MARKDOWN, ".git/1.txt": "7\n"}.items():
        write(f"results/{name}", content)
    archive = shutil.make_archive("ci", kind, "results" if top == "." else ".", top)
    assert seen(archive) == seen("results") == [("a", 11), ("a", 12), ("b", 21), ("b", 22)]
    assert rbstats.load(archive).name == "ci"


def test_a_tar_file_inside_a_zip_file():
    for name, content in RESULTS.items():
        write(f"results/{name}", content)
    with open(shutil.make_archive("inner", "gztar", "results"), "rb") as inner:
        outer = zipped("CI.ZIP", {"inner.tgz": inner.read(), "__MACOSX/._inner.tgz": "x"})
    assert seen(outer) == seen("results")


def test_archives_that_a_pattern_matches_are_its_subfolders():
    for side in "ab":
        zipped(f"ci/{side}.zip", {"1.txt": RESULTS[f"{side}/1.txt"]})
    assert seen("ci/*.zip") == seen("ci") == [("a", 11), ("b", 21)]


def test_a_backup_among_results_is_skipped():
    times_ms("results/new.csv", [1, 2])
    write("old/1.log", "Completed 200 OK in 5ms\n")
    shutil.make_archive("results/old", "tar", "old")
    result = rbstats.summary("results")
    assert len(rbstats.load("results").members) == 2 and "files-skipped" in codes(result)


def test_an_archive_under_another_name_is_not_read_as_one_text(cli):
    write("old/1.log", "Completed 200 OK in 5ms\n")
    os.rename(shutil.make_archive("old", "gztar", "old"), "download")
    cli("summary", "download").refused("archive", ".tar.gz")


def test_a_damaged_file_is_named_within_its_archive(cli):
    cli("summary", zipped("a.zip", {"x/1.json": '{"requests": [['})).refused(
        "a.zip/x/1.json: line 1"
    )


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_a_damaged_archive(cli, name):
    cli("summary", write(name, "1\n2\n")).refused(name, "cannot be unpacked")


def test_an_empty_archive(cli):
    cli("summary", zipped("a.zip", {})).refused("a.zip", "no files")


def test_nothing_is_written_outside(cli):
    cli("summary", zipped("a.zip", {"../out.txt": "1\n"})).refused("outside")
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, os.getcwd()
    with tarfile.open("a.tar", "w") as archive:
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/out.txt"), io.BytesIO())
    cli("summary", "a.tar").refused("link")
    assert sorted(os.listdir()) == ["a.tar", "a.zip"]


@pytest.mark.parametrize(("count", "size"), [(3, 2**19), (300, 0)])
def test_the_limit_holds_for_all_the_files_together(cli, monkeypatch, count, size):
    monkeypatch.setenv("RBSTATS_MAX_FILE_MIB", "1")
    archive = zipped("a.zip", {f"{n}.txt": " " * size for n in range(count)})
    cli("summary", archive).refused("a.zip", "RBSTATS_MAX_FILE_MIB")


def test_an_archive_is_an_input_and_is_never_overwritten(cli):
    cli("convert", zipped("a.zip", RESULTS), "-o", "a.zip", "--force").refused("one of the inputs")


def test_markdown_is_read_only_where_it_is_asked_for():
    times_ms("results/a.csv", [1, 2, 3])
    write("results/README.md", MARKDOWN.replace("5", "9"))
    write("results/b.md", MARKDOWN)
    counts = [
        len(rbstats.load(f"results{end}").members) for end in ("", "/*", "/*.md", "/README.md")
    ]
    assert counts == [3, 3, 2, 2]
