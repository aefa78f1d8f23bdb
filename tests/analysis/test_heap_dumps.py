"""Real dumps, of leaks planted in whichever `ruby` is first on the PATH."""

import functools
import gzip
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from helpers import DATA, ROOT, codes, write
from hypothesis import given
from hypothesis import strategies as st

import rbstats
from rbstats.errors import InputError
from rbstats.read.formats.heap_dump import read_dump

SCRIPT = DATA / "memory/planted.rb"
SECRET = "hunter2"
PLANTED = {
    "constant": ("module Ledger > Hash", "Receipt"),
    "class variable": ("class Audit > Array", "Ticket"),
    "closure": ("class Object > Proc > Array", "Visit"),
    "thread-local": ("Thread > ", "Token"),
    "global": ("global variable > Array", "String"),
}


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    if (ruby := shutil.which("ruby")) is None:
        pytest.skip("needs Ruby")

    @functools.cache
    def take(*options):
        folder = tmp_path_factory.mktemp("dumps")
        command = [ruby, "--disable-gems", SCRIPT, folder / "heap", *options]
        subprocess.run(command, env={}, check=True)
        return sorted(folder.iterdir())

    return take


@pytest.fixture
def study():
    with tarfile.open(ROOT / "data/studies/heap-dumps/dumps.tar") as archive:
        files = (each for each in archive if each.isfile())
        return [write(f"dumps/{Path(f.name).name}", archive.extractfile(f).read()) for f in files]


def line_of(comment):
    lines = SCRIPT.read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if text.endswith(f"# {comment}"))


@pytest.mark.parametrize("which", [(0, 1), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize("options", [(), ("compact",), ("no-gc",)])
def test_each_planted_leak_leads_to_its_line_and_holder(dumps, options, which):
    files = [dumps("leak", *options)[at] for at in which]
    result = rbstats.memory(*files)
    growth, count = result.heap_growth, 500 * which[1]
    assert codes(result) <= {"two-dumps", "lines-lost"}
    sites = {site.line: site for site in growth.sites}
    assert len(growth.sites) == len(PLANTED)
    for comment, (holder, name) in PLANTED.items():
        site = sites[line_of(comment)]
        close = pytest.approx(count, rel=0.05 if "compact" in options else 0.01)
        assert (site.file, site.objects) == (str(SCRIPT), close)
        assert site.held_by.startswith(holder) and site.held_by.endswith(f" > {name}")
        assert site.still_growing is (True if len(which) == 3 else None)
    assert {each.name for each in growth.classes} == {name for _, name in PLANTED.values()}
    assert growth.classes["Receipt"].bytes == 40 * count


def test_a_holder_has_its_line_if_it_was_made_while_tracing(dumps):
    sites = {site.line: site for site in rbstats.memory(*dumps("leak")).heap_growth.sites}
    for comment in PLANTED:
        site, is_traced = sites[line_of(comment)], comment in ("thread-local", "global")
        made_at = (str(SCRIPT), site.line) if is_traced else (None, None)
        assert (site.holder_file, site.holder_line) == made_at


@pytest.mark.parametrize("options", [(), ("compact",), ("no-gc",), ("untraced",)])
def test_a_process_with_no_leak_shows_none(dumps, cli, options):
    files = dumps(*options)
    for chosen in (files, files[:2], files[::2]):
        growth = cli.json("memory", *chosen)["heap_growth"]
        assert (growth["classes"], growth["sites"]) == ([], [])
    assert cli("memory", *files).out.startswith("nothing piles up")


def test_without_tracing_there_are_classes_and_holders(dumps):
    result = rbstats.memory(*dumps("leak", "untraced"))
    sites = {site.kind: site for site in result.heap_growth.sites}
    assert len(result.heap_growth.sites) == len(PLANTED)
    for holder, name in PLANTED.values():
        assert (sites[name].file, sites[name].objects) == (None, pytest.approx(500, abs=5))
        assert sites[name].held_by.startswith(holder)
    assert "trace_object_allocations_start" in result.notes[0].message


def test_a_cache_that_filled_once_has_stopped(dumps):
    result = rbstats.memory(*dumps("once"))
    assert [site.still_growing for site in result.heap_growth.sites] == [False] * len(PLANTED)
    assert result.headline.startswith("nothing keeps growing")


def test_a_linked_list_and_a_string_that_only_swells(dumps):
    swollen, chain = rbstats.memory(*dumps("chain", "append")[::2]).heap_growth.sites
    assert (swollen.objects, swollen.held_by) == (0, "module Journal > String")
    assert swollen.bytes >= 500_000
    assert (chain.objects, chain.held_by) == (1000, "global variable > Node > Node")


def test_the_headline_counts_only_the_class_that_it_names(dumps):
    result = rbstats.memory(*dumps("nested")[:2])
    assert [site.objects for site in result.heap_growth.sites] == [1500]
    assert result.headline.startswith("500 more Array objects")


def test_dumps_that_do_not_belong_together(dumps, cli):
    first, second, third = dumps("leak")
    cli("memory", third, first, second).refused("out of order", f"{first} {second} {third}")
    cli("memory", first, dumps("once")[1]).refused("different processes")
    cli("memory", *dumps("leak", "fork")).refused("different processes")
    cli("memory", first, shutil.copy(first, "copy.json")).refused("the same dump")
    cli("memory", first).refused("one heap dump")
    cli("memory", first, write("empty.json", "")).refused("empty.json", "empty")
    cli("memory", first, write("two.json", second.read_bytes() + third.read_bytes())).refused(
        "several dumps"
    )
    backwards = rbstats.memory(*dumps("leak", "untraced")[::-2])
    assert "heap-shrank" in codes(backwards) and backwards.headline.startswith("the heap shrank")


def damaged(whole):
    inside = whole.index(SECRET.encode()) + len(SECRET)
    return {
        "in-a-string.json": whole[:inside],
        "at-a-line.json": whole[: whole.index(b"\n", len(whole) // 2) + 1],
        "packed.json.gz": gzip.compress(whole, 1)[:-2000],
        "headless.json": whole[inside - len(SECRET) :],
    }


def test_a_dump_cut_short_is_refused(dumps, cli):
    first, second, _ = dumps("leak")
    for name, content in damaged(second.read_bytes()).items():
        cause = "lost its first lines" if name == "headless.json" else "cut short"
        cli("memory", first, write(name, content)).refused(name, cause)


def test_no_command_shows_what_is_in_a_string(dumps, cli):
    first, second, _ = dumps("leak")
    whole = second.read_bytes()
    start = whole.rindex(b"\n", 0, whole.index(SECRET.encode())) + 1
    row = whole[start : whole.index(b"\n", start)]
    bad = {**damaged(whole), "row.json": row, "half-row.json": row[: row.index(b"hunter2") + 8]}
    rows = map(json.loads, whole[start:].splitlines()[:50])
    bad["sorted.json"] = "\n".join(json.dumps(each, sort_keys=True) for each in rows)
    paths = [second, *(write(f"bad/{name}", content) for name, content in bad.items()), "bad"]
    outcomes = [cli("memory", first, second, "--format", each) for each in ("json", "csv", "text")]
    for path in paths:
        outcomes += [cli("memory", first, path), cli("compare", path, first), cli("summary", path)]
        outcomes.append(cli("convert", path, "-o", "out.json"))
    assert not any(SECRET in each.out + each.err for each in outcomes)
    assert not Path("out.json").exists()
    for path in (second, "bad/sorted.json"):
        cli("summary", path).refused("heap dump", "rbstats memory")


def test_a_few_damaged_rows_are_skipped(dumps):
    first, second, _ = dumps("leak")
    result = rbstats.memory(first, write("odd.json", second.read_bytes() + b'{"file":"a"b"}\n'))
    assert len(result.heap_growth.sites) == len(PLANTED)
    assert [note.code for note in result.notes] == ["rows-skipped", "two-dumps"]


def test_the_study_and_its_figure(study):
    write("dumps/notes.txt", "taken on Tuesday")
    for path in study:
        content = gzip.decompress(path.read_bytes())
        assert b'"value":' not in content and b'"file":"/' not in content
    result = rbstats.memory("dumps")
    (site,) = result.heap_growth.sites
    assert (site.file, site.objects, site.held_by) == ("(ERB)", 1000, "class App > Array > String")
    source = (ROOT / "data/lab" / site.holder_file).read_text().splitlines()
    assert source[site.holder_line - 1].strip() == "LEAKED = []"
    assert codes(result) == {"files-skipped"}
    bars = [bar.get_width() * 2**20 for (bar,) in rbstats.plot.memory(result).containers]
    assert bars == pytest.approx([site.bytes, result.heap_growth.classes["String"].bytes])


def test_dumps_have_a_limit_of_their_own(cli, study, monkeypatch):
    monkeypatch.setenv("RBSTATS_MAX_FILE_MIB", "1")
    assert cli("memory", *study[:2]).status == 0
    monkeypatch.setenv("RBSTATS_MAX_DUMP_MIB", "1")
    cli("memory", *study[:2]).refused("RBSTATS_MAX_DUMP_MIB")


@given(st.lists(st.integers(1, 2**56), min_size=1, max_size=30, unique=True), st.randoms())
def test_addresses_of_any_width_lead_to_their_rows(addresses, random):
    held = [random.choices(range(len(addresses)), k=random.randrange(4)) for _ in addresses]
    rows = ['{"type":"ROOT", "root":"vm"}']
    for address, own in zip(addresses, held, strict=True):
        references = ", ".join(f'"{addresses[each]:#x}"' for each in own)
        rows.append(f'{{"address":"{address:#x}", "type":"ARRAY", "references":[{references}]}}')
    dump = read_dump(write("dump.json", "\n".join(rows)))
    assert dump.address.tolist() == [0, *addresses]
    assert dump.reference_counts.tolist() == [0, *map(len, held)]
    assert dump.references.tolist() == [each + 1 for own in held for each in own]


@given(st.integers(0, 150), st.binary(max_size=6))
def test_a_damaged_row_is_read_or_refused_without_being_quoted(at, noise):
    row = b'{"address":"0x28", "type":"STRING", "class":"0x28", "value":"hunter2", '
    row += b'"references":["0x28", "0x28"], "line":3, "memsize":40}\n'
    try:
        dump = read_dump(
            write("d.json", b'{"type":"ROOT", "root":"vm"}\n' + row[:at] + noise + row[at + 2 :])
        )
        assert SECRET not in repr(dump)
    except InputError as error:
        assert SECRET not in str(error)


def test_a_dump_whose_first_row_is_damaged_is_not_quoted_by_another_command(cli):
    rows = (
        f'{{"address":"0x28", "type":"STRING", "value":{SECRET}}}\n{{"type":"ROOT", "root":"vm"}}\n'
    )
    outcome = cli("summary", write("d.json", rows))
    assert outcome.status == 2 and SECRET not in outcome.err
