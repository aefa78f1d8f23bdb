"""Tables as people save them."""

import io

import openpyxl
import pandas as pd
import pytest
from helpers import codes, write

import rbstats

CLEAN = "run,latency_ms,status\n1,12.5,200\n1,1300.25,200\n2,14.75,200\n2,15.5,200\n"
SECONDS = [0.0125, 1.30025, 0.01475, 0.0155]


def workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Our timings"])
    book.active.append(["run", "latency_ms", "status"])
    for row in pd.read_csv(io.StringIO(CLEAN)).itertuples(index=False):
        book.active.append(list(row))
    book.save(buffer)
    return buffer.getvalue()


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1300", "1.300"),
    "quoted thousands": CLEAN.replace("1300.25", '"1,300.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.upper(),
    "a title": "Timings, second try\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n\n,,\n2"),
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "spaces": CLEAN.replace(",", " , "),
    "a unit in brackets": CLEAN.replace("latency_ms", "Duration (ms)"),
    "units in the cells": "run,latency\n1,12.5 ms\n1,1.30025s\n2,14750 us\n2,15.5ms\n",
    "a row of units": CLEAN.replace("latency_ms,status", "latency,status\n-,ms,"),
    "a row of totals": CLEAN + "Total,1343,\n",
    "JSON Lines": pd.read_csv(io.StringIO(CLEAN)).to_json(orient="records", lines=True),
    "JSON with quoted numbers": pd.read_csv(io.StringIO(CLEAN), dtype=str).to_json(
        orient="records"
    ),
    "a workbook": workbook(),
}


@pytest.mark.parametrize("how", SAVED)
def test_each_gives_the_clean_files_result(how):
    requests = rbstats.load(write("saved", SAVED[how])).requests
    assert requests.latency_s.tolist() == pytest.approx(SECONDS)
    assert requests.run.tolist() == list("1122")


def test_a_dataframe():
    assert rbstats.load(pd.read_csv(io.StringIO(CLEAN))).requests.latency_s.tolist() == SECONDS


@pytest.mark.parametrize(
    "date",
    [
        "2026-01-31T09:00:00Z",
        "31/01/2026 09:00",
        "1/31/2026 9:00 AM",
        "Jan 31 2026 09:00",
        "1769850000",
    ],
)
def test_dates(date):
    batch = rbstats.load(write("a.csv", f"run,started,time_s\n1,{date},5\n"))
    assert batch.kept[0].origin.started == 1769850000


def test_what_is_truly_ambiguous_names_its_cause(cli):
    path = write("a.tsv", "run\ttime_ms\n1\t1,234\n2\t2,345\n")
    cli("summary", path).refused("line 2", "ambiguous", "--decimal")
    assert rbstats.load(path, decimal=",").runs.time.tolist() == pytest.approx([0.001234, 0.002345])
    dates = write("b.csv", "run,started,time_s\n1,01/02/2026,5\n2,02/01/2026,5\n")
    assert "dates-unread" in codes(cli.json("summary", dates))


@pytest.mark.parametrize("bad", ["NaN", "inf", "-1", "null", "slow"])
def test_a_bad_timing_is_an_error_that_names_its_place(cli, bad):
    good = write("good.csv", CLEAN)
    cli("compare", write("a.csv", CLEAN.replace("14.75", bad)), good).refused("a.csv", "line 4")
    cli("compare", write("a.txt", f"1\n2\n{bad}\n"), good).refused("a.txt", "line 3")
    cli("compare", write("a.json", f"[1, 2, {bad}]"), good).refused("a.json: ")


@pytest.mark.parametrize("content", ["", "[]", "run,latency_ms\n"])
def test_an_empty_file_is_an_error(cli, content):
    cli("summary", write("a.csv", content)).refused("a.csv")


def test_what_was_assumed_or_skipped_is_noted(cli):
    result = cli.json("summary", write("a.csv", "run,latency\n1,2\n1,\n1,3\n"))
    assert {"unit-assumed", "empty-cells", "errors-unchecked"} <= codes(result)


def test_one_row_for_each_run_gives_metrics_in_base_units():
    runs = rbstats.load(write("a.csv", "run,seed,rss_kb,startup_ms\n1,7,2,1500\n2,7,4,500\n")).runs
    assert (runs.rss.tolist(), runs.startup.tolist(), runs.seed[0]) == (
        [2048, 4096],
        [1.5, 0.5],
        "7",
    )


def test_runs_whose_ids_repeat_are_not_silently_taken_for_requests(cli):
    path = write("a.csv", "run,time_s,rss_kb\n1,5,900\n1,4,800\n2,5,900\n2,4,850\n")
    assert "rows-assumed" in codes(cli.json("summary", path))
