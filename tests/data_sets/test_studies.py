"""The studies that ship in data/, and what its README says of them."""

import gzip
import re

import pytest
from helpers import ROOT

import rbstats

STUDIES = ROOT / "data/studies"
CONTROLS = {
    "allocators": ("allocators", "glibc", {}),
    "warmup-counts": ("warmup-counts", "yjit", {"warmup_iterations": 0}),
    "seeds": ("seeds", "glibc", {}),
    "ruby-versions": ("ruby-versions", "Ruby 2.5", {}),
    "pull-request": ("pull-request-control", "main", {}),
}


@pytest.mark.parametrize("study", CONTROLS)
def test_the_readme_reports_each_control(study):
    folder, baseline, where = CONTROLS[study]
    where = {"variant": [baseline, "control"], **where}
    result = rbstats.compare(STUDIES / folder / "runs.json.gz", where=where)
    change, low, high = (f"{x - 1:+z.1%}" for x in (result.ratio, result.low, result.high))
    row = re.search(rf"^\| `{study}` .*", (ROOT / "data/README.md").read_text(), re.MULTILINE)[0]
    assert f"| {result.batches[0].kept} | {change} ({low} to {high}) |" in row


@pytest.mark.parametrize("path", sorted(STUDIES.glob("*/*.json.gz")), ids=lambda p: p.parent.name)
def test_a_study_holds_no_path_of_its_machine(path):
    assert not re.search(rb"/(tmp|home|root|work|Users)/", gzip.decompress(path.read_bytes()))
