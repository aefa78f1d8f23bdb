"""Notebook 10 in a real kernel, given what a reader might give it. The runs here are simulated."""

import html
import re

import nbformat
import numpy as np
import pytest
from helpers import ROOT, table, times_ms
from nbclient import NotebookClient

NOTEBOOK = ROOT / "notebooks/10-your-own-data.ipynb"
SLOW, QUICK = [100, 101, 102, 103, 104, 105], [80, 81, 82, 83, 84, 85]


class Reader:
    """Runs the cells one by one, and goes on after an error, as Shift-Enter does."""

    def __init__(self, client):
        self.client = client
        self.cells = [cell.source for cell in client.nb.cells if cell.cell_type == "code"]

    def execute(self, source):
        self.client.nb.cells[0] = cell = nbformat.v4.new_code_cell(source)
        self.client.execute_cell(cell, 0)
        return cell.outputs

    def give(self, inputs, **settings):
        """The outputs of the verdict's cell and of each one after it."""
        first = re.sub(r"^INPUTS = .*", lambda _: f"INPUTS = {inputs}", self.cells[1])
        first = first.replace("\n}\n", f"\n}} | {settings!r}\n")
        return [self.execute(source) for source in (first, *self.cells[2:])]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    client = NotebookClient(nbformat.read(NOTEBOOK, as_version=4), allow_errors=True, timeout=120)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPLBACKEND")  # So that figures are shown.
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        with client.setup_kernel():
            reader = Reader(client)
            assert reader.execute(reader.cells[0]) == []
            yield reader


@pytest.fixture
def reader(kernel, tmp_path):
    kernel.execute(f"import os; os.chdir({str(tmp_path)!r})")
    return kernel


def answer(outputs):
    (shown,) = outputs[-1]
    return html.unescape(re.sub("<.*?>", " ", shown.data["text/html"]))


def requests(name, ms, status):
    """Eight runs of 50 requests, whose statuses come from ``status(run, request)``."""
    rng = np.random.default_rng(ms)
    rows = [(run, rng.normal(ms, 1), status(run, n)) for run in range(8) for n in range(50)]
    return str(table(name, "run,latency_ms,status", rows))


@pytest.mark.parametrize(
    ("inputs", "error"),
    [
        ('["old.csv", "nwe.csv"]', "nwe.csv: no such file"),
        ('["old.csv", "failing.csv"]', "failing.csv: no usable run"),
        ("[old.csv, new.csv]", "'old' is not defined"),
        ('["old.csv", "new.csv]', "unterminated string"),
    ],
)
def test_after_an_error_in_the_inputs_nothing_shows_the_earlier_answer(reader, inputs, error):
    good = [str(times_ms("old.csv", SLOW)), str(times_ms("new.csv", QUICK))]
    assert "new: Check that the gain" in answer(reader.give(good))
    requests("failing.csv", 80, lambda run, n: 200 if n else 500)
    (first,), *later = reader.give(inputs)
    assert error in first.evalue
    assert all(len(each) == 1 and "There is no result" in each[0].evalue for each in later)


def test_a_string_is_one_input(reader):
    rows = [(name, *run) for name, own in (("a", SLOW), ("b", QUICK)) for run in enumerate(own)]
    table("runs.csv", "variant,run,time_ms", rows)
    assert "b against a: better" in answer(reader.give('"runs.csv"'))


@pytest.mark.parametrize(
    ("old", "new", "settings", "trouble"),
    [
        (0, (500, 2, 1), {}, "new: 2 of 8 runs failed"),
        ((500, 2, 1), (500, 2, 1), {}, "old: 2 of 8 runs failed"),
        ((500, 8, 2), (500, 8, 2), {"max_error_rate": 0.1}, "2 failed requests"),
        (0, (302, 8, 50), {}, "302"),
    ],
    ids=["candidate", "both", "tolerated", "other work"],
)
def test_a_quicker_side_is_not_recommended_despite_errors(reader, old, new, settings, trouble):
    def statuses(bad):
        """``bad`` is a status, the runs that have it, and how many of their requests do."""
        return lambda run, n: bad[0] if bad and run < bad[1] and n < bad[2] else 200

    inputs = [requests("old.csv", 100, statuses(old)), requests("new.csv", 80, statuses(new))]
    _, warning, reasons = answer(reader.give(inputs, **settings)).partition("Do not act")
    assert warning and trouble in reasons and "take it" not in reasons


def test_names_stay_text(reader):
    outputs = reader.give([str(times_ms("$a_<i>.csv", SLOW)), str(times_ms("$b.csv", QUICK))])
    assert "$b against $a_<i>: better" in answer(outputs)
    paragraphs = re.findall("<p.*?>", outputs[-1][0].data["text/html"])
    assert paragraphs and all("mathjax_ignore" in each for each in paragraphs)


@pytest.mark.parametrize(
    ("label", "first", "is_drawn"), [("run", 1, False), ("order", 1, False), ("order", 7, True)]
)
def test_runs_are_drawn_in_order_only_if_the_sides_share_one(reader, label, first, is_drawn):
    table("old.csv", f"{label},time_ms", enumerate(SLOW, 1))
    table("new.csv", f"{label},time_ms", enumerate(QUICK, first))
    (drift,) = reader.give(["old.csv", "new.csv"], rows="runs")[4]
    assert "image/png" in drift.data if is_drawn else "do not say when" in drift.text
