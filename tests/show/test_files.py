"""Saved figures."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import (
    BASELINE,
    JEMALLOC,
    batch_of,
    batch_of_requests,
    contents,
    write,
)
from PIL import Image

from rbstats import RbstatsError, plot

DRAW = """
import sys
from rbstats.cli.main import main
for suffix in ("png", "svg", "pdf"):
    for kind in ("cdf", "percentiles"):
        assert not main(["plot", kind, *sys.argv[1:], "-o", f"out/{kind}.{suffix}"])
"""
ODD_SETTINGS = (
    "font.size: 20\nlines.linewidth: 9\nsavefig.bbox: tight\nsvg.fonttype: none\nfigure.dpi: 50\n"
)


def test_two_unlike_processes_write_the_same_bytes():
    for folder, zone, seed, epoch in (
        ("one", "UTC", "1", "1"),
        ("two/deeper", "Asia/Tokyo", "2", "99999"),
    ):
        write(f"{folder}/matplotlibrc", ODD_SETTINGS if seed == "2" else "")
        inputs = [os.path.abspath(shutil.copy(path, folder)) for path in (BASELINE, JEMALLOC)]
        env = os.environ | {"TZ": zone, "PYTHONHASHSEED": seed, "SOURCE_DATE_EPOCH": epoch}
        subprocess.run([sys.executable, "-c", DRAW, *inputs], cwd=folder, env=env, check=True)
    first = contents("one/out")
    assert len(first) == 6 and first == contents("two/deeper/out")
    assert not any(os.getcwd().encode() in data for data in first.values())
    plot.save(plot.cdf(BASELINE, JEMALLOC), "python.svg")
    assert Path("python.svg").read_bytes() == first[Path("cdf.svg")]


def test_a_file_carries_its_inputs_and_options():
    drawn = plot.cdf(BASELINE, of="thread-totals", warmup=10)
    digest = hashlib.sha256(BASELINE.read_bytes()).hexdigest()
    for suffix in ("png", "svg", "pdf"):
        plot.save(drawn, f"a.{suffix}")
        assert digest.encode() in Path(f"a.{suffix}").read_bytes()
    with Image.open("a.png") as image:
        (facts,) = json.loads(image.info["Description"])["figures"]
    assert (facts["kind"], facts["options"]) == ("cdf", {"of": "thread-totals", "warmup": 10})


def test_two_svgs_share_no_id_and_each_finds_its_own():
    found = []
    for kind in (plot.cdf, plot.percentiles):
        plot.save(kind(*(batch_of(f"<v{n}>", [n + 1, n + 2]) for n in range(10))), "a.svg")
        ids = {node.get("id") for node in ElementTree.parse("a.svg").iter()} - {None}
        assert set(re.findall(r'(?:href="|url\()#([^")]+)', Path("a.svg").read_text())) <= ids
        found.append(ids)
    assert not found[0] & found[1]


def test_a_million_requests_make_a_small_svg_with_its_tail():
    timings = np.random.default_rng(0).lognormal(1, 1, (10, 100_000))
    ax = plot.cdf(batch_of_requests("a", timings))
    plot.save(ax, "a.svg")
    assert Path("a.svg").stat().st_size < 300_000
    assert ax.lines[0].get_xdata()[-5:] == pytest.approx(np.sort(timings, axis=None)[-5:])


def test_a_figure_replaces_only_an_untouched_figure_unless_forced():
    first, second = (plot.cdf(batch_of(name, [1, 2, 3])) for name in "ab")
    path = write("a.svg", "my drawing")
    for _ in ("someone else's", "edited"):
        before = path.read_bytes()
        with pytest.raises(RbstatsError, match=r"a\.svg.*force=True"):
            plot.save(first, path)
        assert path.read_bytes() == before
        plot.save(first, path, force=True)
        plot.save(second, path)
        write(path, path.read_bytes() + b"<!-- retouched -->")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_an_svg_is_valid_whatever_its_labels_hold():
    plot.save(plot.cdf(batch_of("a\ufffe\uffff--b", [1, 2, 3]), title="c\x01\ufffe"), "a.svg")
    assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


def test_an_unknown_suffix_is_refused(cli):
    cli("plot", "cdf", BASELINE, "-o", "a.gif").refused(".png, .svg or .pdf")
