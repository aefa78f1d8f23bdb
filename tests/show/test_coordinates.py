"""What is drawn, by its coordinates."""

from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import BASELINE, DATA, JEMALLOC, ROOT, TOOLS, batch_of, batch_of_requests, primary
from matplotlib.text import Text

import rbstats
from rbstats import plot

A, B = rbstats.load(BASELINE), rbstats.load(JEMALLOC)
STUDIES = ROOT / "data" / "studies"
ODD_NAMES = ["_base", "puma-$$", "a|b", "[red]x", "<b>", "=1+1", r"$\frac$"]


def line(ax, name):
    return next(each for each in ax.lines if each.get_label() == name)


def words(ax):
    return " ".join(
        " ".join(t.get_text() for t in ax.figure.findobj(Text) if t.get_visible()).split()
    )


def test_the_cdf_passes_through_the_percentiles():
    ax = plot.cdf(A, B)
    x, y = line(ax, "jemalloc").get_data()
    assert x == pytest.approx(np.percentile(B.requests.latency_s, y) * 1000)
    assert (y[0], y[-1]) == (0, 100)
    assert ax.get_xlabel() == "request time (ms), lower is better"
    assert "12 runs each, none rejected" in words(ax)


def test_the_cdfs_band_holds_the_middle_of_the_runs():
    corners = plot.cdf(A).collections[0].get_paths()[0].vertices
    expected = np.percentile(A.runs.p50, [10, 90]) * 1000
    assert sorted(corners[corners[:, 1] == 50, 0]) == pytest.approx(expected)


def test_a_cdf_of_runs_has_a_step_for_each():
    x, y = line(plot.cdf(batch_of("a", [3, 1, 2, 4])), "a").get_data()
    assert (x.tolist(), y.tolist()) == ([1, 1, 2, 3, 4], [0, 25, 50, 75, 100])


def test_bars_start_at_zero_and_carry_their_change():
    ax = plot.percentiles(A, B, percentiles=[50, 90], of="thread-totals")
    expected = [
        np.percentile(b.requests.groupby(["run", "thread"]).latency_s.sum(), [50, 90])
        for b in (A, B)
    ]
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(np.ravel(expected))
    assert ax.get_ylim()[0] == 0
    changes = [float(text.get_text().rstrip("%")) for text in ax.texts]
    assert changes == pytest.approx((expected[1] / expected[0] - 1) * 100, abs=0.05)


def test_the_tail_stops_where_the_data_does():
    ax = plot.tail(A)
    nines, y = line(ax, "baseline").get_data()
    assert nines[-1] == pytest.approx(np.log10(4800))
    assert y[nines == 2] == pytest.approx(np.percentile(A.requests.latency_s, 99) * 1000)
    assert [t.get_text() for t in ax.get_xticklabels()] == ["50%", "90%", "99%", "99.9%"]


def test_shift_and_forest_show_what_compare_found():
    found = primary(rbstats.compare(A, B, metric="p90"))
    change, *ends = [(found[key] - 1) * 100 for key in ("ratio", "low", "high")]
    ax = plot.shift(A, B)
    assert dict(line(ax, "jemalloc").get_xydata())[90] == pytest.approx(change)
    corners = ax.collections[0].get_paths()[0].vertices
    assert sorted(corners[corners[:, 0] == 90, 1]) == pytest.approx(ends)
    ax = plot.forest(A, B, metric="p90")
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx(ends)
    assert found["verdict"] in words(ax)


def test_runs_marks_the_rejected():
    mixed = rbstats.load([BASELINE, DATA / "redmine/small-pool.csv"], name="mixed")
    ax = plot.runs(mixed)
    assert line(ax, "mixed").get_xdata() == pytest.approx(A.runs.throughput.tolist())
    assert [len(each.get_xdata()) for each in ax.lines if each.get_marker() == "x"] == [1]
    assert "1 rejected (1 of mixed: http-5xx)" in words(ax)


def test_drift_is_in_time_order():
    ax = plot.drift(DATA / "redmine/runs.csv", where={"variant": "jemalloc"}, metric="rss")
    x = ax.lines[0].get_xdata()
    assert x[0] == 0 and (np.diff(x) > 0).all() and "minutes" in ax.get_xlabel()


def test_the_analyses_draw_their_findings():
    ax = plot.warmup(batch_of_requests("a", [[30] * 100 + [10] * 400]))
    assert ax.lines[-1].get_xdata()[0] == 100 and line(ax, "a").get_ydata()[-1] == pytest.approx(
        10, rel=1e-3
    )
    ax = plot.sweep(
        batch_of("a", [10, 19, 30, 33], "throughput", "req/s", n=[1, 2, 4, 8]), over="n"
    )
    assert line(ax, "a").get_xydata().tolist() == [[1, 10], [2, 19], [4, 30], [8, 33]]
    ax = plot.seeds(batch_of("a", [1, 2, 5, 6], seed=[1, 1, 2, 2]))
    assert [each.get_ydata().tolist() for each in ax.lines] == [[1, 2], [5, 6]]
    ax = plot.memory(DATA / "redmine/gc_stat.json")
    assert [bar.get_width() for bar in ax.patches] == [786.147, 785.596]


def test_a_variant_keeps_its_colour():
    other = batch_of_requests("yjit", [[0.1, 0.2] * 20])
    figures = (plot.cdf(A, B), plot.cdf(B), plot.tail(other, B, A), plot.runs(B, A))
    assert len({line(ax, "jemalloc").get_color() for ax in figures}) == 1
    assert line(plot.cdf(A, B, colors={"jemalloc": "red"}), "jemalloc").get_color() == "red"


def test_twelve_variants_can_be_told_apart():
    ax = plot.cdf(*(batch_of(f"variant {n}", [n + 1, n + 2]) for n in range(12)))
    assert len({(each.get_color(), each.get_linestyle()) for each in ax.lines}) == 12


@pytest.mark.parametrize("kind", ["cdf", "percentiles", "runs", "forest", "drift"])
def test_odd_names_show_literally(kind):
    ax = getattr(plot, kind)(
        *(batch_of(name, range(1, 6), block=range(5)) for name in ["a", *ODD_NAMES])
    )
    ax.figure.canvas.draw()  # Under the user's settings, which parse mathematics.
    assert {text.get_text() for text in ax.figure.findobj(Text)} >= set(ODD_NAMES)


@pytest.mark.parametrize("variants", [1, 2, 12])
@pytest.mark.parametrize("kind", ["cdf", "tail", "percentiles", "runs", "drift", "warmup"])
def test_long_names_stay_on_the_page(kind, variants):
    batches = [
        A.named(f"ruby-3.4.1-with-yjit-and-jemalloc-preloaded-build-{n}") for n in range(variants)
    ]
    figure = getattr(plot, kind)(*(b.with_runs(b.members[:3]) for b in batches)).figure
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert drawn.x0 >= 0 and drawn.y0 >= 0 and drawn.x1 <= width and drawn.y1 <= height


def test_authors_options_and_panels():
    ax = plot.cdf(A, B, title="Mine", size=(5, 3), xlim=(10, 500), log=False, theme="dark")
    assert (ax.get_xlim(), ax.get_xscale()) == ((10, 500), "linear")
    assert ax.figure.get_size_inches().tolist() == [5, 3] and words(ax).count("Mine") == 1
    ax = plot.sweep(STUDIES / "servers/runs.json.gz", over="concurrency", per="work")
    assert [each.get_title("left").partition(":")[0] for each in ax.figure.axes] == [
        "work cpu",
        "work io",
    ]


def test_the_users_axes_are_used_and_their_settings_left_alone():
    figure, (left, right) = plt.subplots(1, 2)
    before = dict(mpl.rcParams)
    assert plot.cdf(A, ax=right) is right
    plot.save(figure, "both.png")
    assert not left.lines and dict(mpl.rcParams) == before


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (("cdf", TOOLS / "wrk/ok.txt"), "only a summary"),
        (("cdf", TOOLS / "hey/ok.csv", "--of", "thread-totals"), "thread"),
        (("percentiles", TOOLS / "siege/ok.log"), "--of runs"),
        (("percentiles", BASELINE, "--log"), "from zero"),
        (("shift", BASELINE), "needs two"),
        (("cdf", BASELINE, "--over", "x"), "does not apply"),
        (("warmup", BASELINE, "--allow", "sizes-differ"), "does not apply"),
        (("cdf", BASELINE, "--allow", "nothing"), "--allow nothing"),
        (("cdf", BASELINE, "--xlim", "5,1"), "--xlim"),
        (("cdf", DATA / "redmine/small-pool.csv"), "http-5xx"),
        (("sweep", BASELINE), "--over"),
    ],
)
def test_what_cannot_be_drawn_says_why(cli, arguments, phrase):
    cli("plot", *arguments, "-o", "a.png").refused(phrase)


def test_a_file_of_the_users_is_replaced_only_by_force(cli):
    Path("mine.svg").write_text("<svg/>")
    cli("plot", "cdf", BASELINE, "-o", "mine.svg").refused("--force")
    assert Path("mine.svg").read_text() == "<svg/>"
    assert cli("plot", "cdf", BASELINE, "-o", "mine.svg", "--force").status == 0
    assert "Median request time" in Path("mine.svg").read_text()


def test_a_summarys_printed_percentiles_can_be_drawn():
    ax = plot.percentiles(TOOLS / "ab/ok.txt")
    assert [t.get_text() for t in ax.get_xticklabels()] == ["p50", "p90", "p99"]
    assert ax.patches[0].get_height() == pytest.approx(13)
