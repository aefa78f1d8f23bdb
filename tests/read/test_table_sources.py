"""Workbooks, aligned text, units, limits, and what reaches a run. All figures are simulated."""

import io
import json
import zipfile
from datetime import datetime, time

import openpyxl
import pytest
from helpers import table, write

import rbstats
from rbstats.read.formats.timed import as_requests

GATE = ("--fail-if-worse", "5%")
ROWS = [(v, n, ms + n / 10) for v, ms in (("main", 100), ("pr", 150)) for n in range(1, 7)]
MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'


def by_hand(rows, extra=""):
    """A workbook as Ruby's axlsx lays one out: inline strings, and `true` for a switch."""

    def cell(value):
        if isinstance(value, str):
            return f't="inlineStr"><is><t>{value}</t></is>'
        return 't="b"><v>true</v>' if value is True else f't="n"><v>{value}</v>'

    data = "".join(
        f'<row r="{r}" >'
        + "".join(f'<c r="{c}{r}" s="0" {cell(v)}</c>' for c, v in zip("ABCD", row, strict=False))
        + "</row>"
        for r, row in enumerate(rows, 1)
    )
    parts = {
        "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="urn:r"><workbookPr date1904="false"/>'
        '<sheets><sheet sheetId="1" name="Runs" r:id="rId4"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": "<Relationships>"
        '<Relationship Target="worksheets/sheet1.xml" Id="rId4"/></Relationships>',
        "xl/styles.xml": f'<styleSheet {MAIN}><fonts><font><u val="true"/></font></fonts>'
        '<cellXfs><xf numFmtId="0"/></cellXfs></styleSheet>',
        "xl/worksheets/sheet1.xml": f'<worksheet {MAIN} xml:space="preserve">'
        f'<dimension ref="A1:AA200"/><sheetData>{data}{extra}</sheetData></worksheet>',
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return write("book.xlsx", buffer.getvalue())


def test_a_workbook_that_only_excel_would_accept():
    path = by_hand([("variant", "run", "time_ms", "ok"), *((*row, True) for row in ROWS)])
    assert rbstats.load(path).runs.time.tolist() == [ms / 1000 for _, _, ms in ROWS]


def test_a_workbooks_dates_and_stopwatch_times():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["run", "started", "elapsed"])
    book.active.append([1, datetime(2026, 1, 31, 9), time(0, 1, 2, 500_000)])
    book.save(buffer)
    [run] = rbstats.load(write("a.xlsx", buffer.getvalue())).kept
    assert (run.origin.started, run.metrics["time"].value) == (1769850000, 62.5)


def test_a_far_cell_is_refused_but_a_far_style_is_nothing(cli):
    rows, far = [("variant", "run", "time_ms"), *ROWS], '<row r="1048576"><c r="XFD1048576"'
    cli("summary", by_hand(rows, f"{far}><v>1</v></c></row>")).refused("1,000 columns")
    assert len(rbstats.load(by_hand(rows, f'{far} s="0"/></row>')).kept) == 12
    cli("summary", write("cut.xlsx", b"PK\x03\x04xl/")).refused("damaged")


def test_the_limits_on_a_tables_columns(cli):
    lines = (json.dumps({"run": n, "time_ms": 5, f"key{n}": 1}) for n in range(2000))
    cli("summary", write("a.jsonl", "\n".join(lines))).refused("1,000 columns")
    names = ",".join(f"c{n}" for n in range(999))
    cli("summary", write("a.csv", f"run,time_s,{names}\n")).refused("1,000 columns")
    cli("summary", write("b.csv", f"time_s,{names}" + "\n" * 20_000)).refused("10,000,000 cells")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("variant   run   time_ms", "{:<8}{:>5}{:>10}"),
        ("variant run time_ms", "{} {} {}"),
        (
            "Results\n\n  Variant  Run  Wall time\n  -------  ---  ---------",
            "  {:<7}  {:>3}  {} ms",
        ),
    ],
)
def test_a_table_that_spaces_line_up(cli, header, line):
    text = "\n".join([header, *(line.format(*row) for row in ROWS)])
    assert rbstats.compare(write("a.txt", text)).ratio == pytest.approx(1.498, abs=0.001)
    cli("summary", write("b.txt", f"{text}\npr      150.0\n")).refused("3 cells")


@pytest.mark.parametrize(
    ("header", "before", "after"),
    [
        ("value,unit", "1.20{},GB/s", "600.{},MB/s"),
        ("value,unit", "1.20{},GB/s", "4800.{},Mb/s"),
        ("score,unit", "1.20{},GB/s", "600.{},MB/s"),
        ("mean,unit", "1.20{},kops/s", "600.{},ops/s"),
        ("throughput", "1.20{} GB/s", "600.{} MB/s"),
        ("transfer_mb_s", "120{}", "600.{}"),
        ("Transfer (MiB/sec)", "120{}", "600.{}"),
    ],
)
def test_half_the_bytes_a_second_is_half(cli, header, before, after):
    rows = [(v, n, (before if v == "main" else after).format(n)) for v, n, _ in ROWS]
    path = table("a.csv", f"variant,run,{header}", rows)
    result = rbstats.compare(path)
    assert (result.verdict, result.ratio) == ("worse", pytest.approx(0.5, abs=0.005))
    assert cli("compare", path, *GATE).status == 1


def test_units_that_are_not_known_are_never_compared_with_each_other(cli):
    rows = [(v, n, ms, "pages" if v == "main" else "kpages") for v, n, ms in ROWS]
    cli("compare", table("a.csv", "variant,run,value,unit", rows)).refused("line 2", "'pages'")
    rows = [(v, n, ms, "objects") for v, n, ms in ROWS]
    result = rbstats.compare(table("b.csv", "variant,run,value,unit", rows), metric="value:lower")
    assert result.verdict == "worse"


def test_a_row_that_names_its_metric_and_unit_is_no_header():
    rows = [(n, "latency", "duration", "ms", 5 + n) for n in range(3)]
    path = table("a.csv", "commit,kind,of,unit,value", rows)
    assert rbstats.load(path).runs.time.tolist() == [0.005, 0.006, 0.007]


def test_only_the_deciding_number_needs_a_unit_for_a_gate(cli):
    rows = [(v, n, 100 + n / 10 + (v == "pr") / 20, 3.5 + n, 9000 + n) for v, n, _ in ROWS]
    assert cli("compare", table("a.csv", "variant,run,time_ms,db,rss", rows), *GATE).status == 0
    cli("compare", table("b.csv", "variant,run,time,db_ms,rss", rows), *GATE).refused("--unit")


def test_what_a_run_used_casts_no_doubt_on_a_time_near_a_usual_length(cli):
    rows = [(v, n, 10.2 + n % 3 / 20 + ms / 1e5, ms + n, 40 * ms + n) for v, n, ms in ROWS]
    path = table("a.csv", "variant,run,time_s,cpu,allocations", rows)
    assert cli("compare", path, *GATE).status == 0


@pytest.mark.parametrize("requests", [1, 3])
def test_checksums_machines_and_rubies_reach_the_runs(requests):
    rows = [(n, 5 + k, "9f2c", "ci-1", "3.10") for n in range(2) for k in range(requests)]
    runs = rbstats.load(table("a.csv", "run,latency_ms,checksum,Host,ruby_version", rows)).kept
    facts = {(run.outcome.checksum, run.origin.machine, run.origin.ruby) for run in runs}
    assert (len(runs), facts) == (2, {("9f2c", "ci-1", "3.10")})


def test_100_numbers_beside_101_are_requests_too():
    few, many = (
        rbstats.load([20 + n % 7 for n in range(count)], unit="ms") for count in (100, 101)
    )
    for batches, runs in (([few, few], 100), ([few, many], 1)):
        found = rbstats.summary(*batches).to_dict()["batches"]
        assert [len(each["runs"]) for each in found] == [runs, runs]
    [[one], [other]] = (as_requests(batch).kept for batch in (few, many))
    assert one.requests.latency.tolist() == other.requests.latency[:100].tolist()


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("Czas odpowiedzi\n5\n6\n7\n", "latency=Czas_odpowiedzi"),
        ("run,time_s,build time\n1,5,2\n2,6,soon\n", "label=build_time"),
        ("run,time,unit\n1,5,billing\n2,6,billing\n", "label=unit"),
        ("run,run_id,time_s\n1,7,5\n2,8,6\n", "run=run"),
        ("before_ms,after_ms,before_rps,after_rps\n5,6,7,8\n", "variant=before_ms,after_ms"),
    ],
)
def test_a_refusal_prints_a_flag_that_works(cli, text, flag):
    path = write("a.csv", text)
    cli("summary", path).refused(f"--column {flag}")
    assert cli("summary", path, "--column", flag).status == 0


@pytest.mark.parametrize(
    ("text", "key", "words"),
    [
        ("run,rps,2xx\n1,5,900\n2,6,950", "reading-ambiguous/successes", "'2xx' counts"),
        ("run,czas_ms\n1,5\n1,4\n1,6", "reading-ambiguous/part", "only a part"),
        ("variant,objects\na,5\na,6", "rows-ambiguous/unshown", "nothing shows"),
        ("date,rps\n2026-01-01,5\n2026-01-02,6", "rows-ambiguous/daily", "Each day's"),
        ("rps" + "\n5" * 101, "rows-ambiguous/many", "over 100"),
        ("minute,rps,note\n1,5,a\n2,6,b", "rows-assumed/stretches", "averaged"),
        ("minute,rps,note\n1,5,a\n2,6,b", "column-unused/varies", "'note' varies"),
        ("run,start,latency_ms\n1,0,5\n1,1,4", "start-unused", "start_ms"),
        ("run,latency_ms,total_ms\n1,5,9\n1,4,8", "timing-column", "total_ms"),
        ("run,time_s\n1,5\nrun,time_s\n2,6", "row-skipped/header", "line 3"),
        ("run,time_s\n1,5\nMean,5", "row-skipped/total", "'Mean'"),
        ("run,time_s,rss\n1,5,9", "column-unit-assumed", "'rss' has no unit"),
        ("run,time_ms\n1,5", "unit-ignored", "its own unit"),
        ("run|rps\n-|-\n1|5\n\n# Box\ncpu|cores\n-|-\nxeon|8", "sheets-skipped", "table Box"),
        ("variant,time_s\na,1\na,2\nA,3", "names-joined", "'A' were read as those of 'a'"),
    ],
)
def test_what_was_decided_is_said(text, key, words):
    run = rbstats.load(write("a.txt", text), unit="s").members[0]
    [finding] = (each for each in run.findings if each.key == key)
    assert words in f"{finding.sentence} {finding.remedy}"
    assert finding.blocks == ("ambiguous" in key)


def test_a_summary_calls_a_csv_a_table(cli):
    assert "as: a table;" in cli("summary", table("a.csv", "variant,run,time_ms", ROWS)).words
