"""A figure's numbers are its result's, and a report works each result out once."""

import csv
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import BASELINE, JEMALLOC, batch_of, contents
from PIL import Image

import rbstats
from rbstats import plot
from rbstats.analysis.inputs import group
from rbstats.model.batch import Batch
from rbstats.model.numbers import change, percent
from rbstats.model.requests import Column, Requests
from rbstats.model.run import Measured, Outcome, Run
from rbstats.show.figures.files import alt_text


def app(name, endpoints=3, slow=1.0, favourite=0):
    """Six simulated runs. ``slow`` multiplies /page0's time in the database, and its queries."""
    rng = np.random.default_rng(len(name))
    which = np.r_[np.tile(np.arange(endpoints), 30), np.full(favourite, 1)]
    factor, runs = np.where(which == 0, slow, 1.0), []
    for number in range(6):
        db, view, other = rng.lognormal(-5, 0.2, (3, len(which))) * (1 + which)
        requests = Requests(
            db * factor + view + other,
            status=np.full(len(which), 200, np.int16),
            tags={"endpoint": np.array([f"/page{each}" for each in which], dtype=object)},
            columns={
                "db": Column(db * factor),
                "view": Column(view),
                "queries": Column(3 * factor, ""),
            },
        )
        labels = {"block": str(number), "seed": str(number % 2)}
        measured, outcome = Measured(requests=requests), Outcome(succeeded=True)
        runs.append(Run(id=str(number), labels=labels, measured=measured, outcome=outcome))
    return Batch(name, tuple(runs))


MAIN, PR = app("main"), app("pr", slow=10)


def title(ax):
    return " ".join(ax.figure.texts[0].get_text().split())


def bars(ax):
    names = [label.get_text() for label in ax.get_yticklabels()]
    return {names[round(bar.get_center()[1])]: bar.get_width() for (bar,) in ax.containers}


def test_the_figures_show_the_result_they_are_given():
    main = batch_of("main", [100, 140, 90, 200, 120, 160, 110], block=range(7))
    pr = batch_of("pr", [119, 170, 109, 238, 146, 191, 139], block=range(7))
    result, unpaired = rbstats.compare(main, pr, paired_by="block"), rbstats.compare(main, pr)
    assert result.verdict == "worse" != unpaired.verdict
    assert f"pr is worse than main: {percent(result.ratio - 1)} more" in title(plot.runs(result))
    assert change(result.low) in alt_text(plot.runs(result))
    ax = plot.forest(result)
    assert ax.lines[-1].get_xdata() == pytest.approx([100 * (result.ratio - 1)])
    ends = ax.collections[0].get_segments()[0][:, 0]
    assert ends / 100 + 1 == pytest.approx([result.low, result.high])
    assert ax.texts[0].get_text() == f"{change(result.ratio)}  worse"


def test_a_result_brings_its_trimming_pairing_baseline_and_level():
    options = {"warmup": 46, "paired_by": "run", "baseline": "jemalloc", "alpha": 0.2}
    result = rbstats.compare(BASELINE, JEMALLOC, metric="p90", **options)
    ax = plot.shift(result, percentiles=[90])
    assert ax.lines[-1].get_ydata() / 100 + 1 == pytest.approx([result.ratio])
    band = ax.collections[0].get_paths()[0].vertices[:, 1] / 100 + 1
    assert (band.min(), band.max()) == pytest.approx((result.low, result.high))
    assert title(plot.runs(result)) == title(plot.runs(BASELINE, JEMALLOC, metric="p90", **options))
    heights = [
        bar.get_height() / 1000 for bar in plot.percentiles(result, percentiles=[90]).patches
    ]
    assert heights == pytest.approx([each.request_percentiles["90"] for each in result.batches])


@pytest.mark.parametrize(
    ("draw", "phrase"),
    [
        (lambda r: plot.forest(r, alpha=0.01), "alpha= cannot change a result"),
        (lambda r: plot.runs(r, warmup=5, metric="p90"), "metric= and warmup= cannot"),
        (lambda r: plot.shift(r, per="endpoint"), "per= cannot"),
        (lambda r: plot.cdf(r, where={"block": 1}), "where= cannot"),
        (lambda r: plot.parts(r, MAIN), "as the only input"),
        (lambda r: plot.warmup(r), "draws a result of warmup"),
        (lambda r: rbstats.report(r, output="out", paired_by="block"), "paired_by= cannot"),
        (lambda r: rbstats.report(r, output="out", warmup=5), "warmup= cannot"),
        (lambda _: rbstats.report(rbstats.summary(MAIN), output="out"), "SummaryResult"),
        (lambda _: plot.parts(batch_of("a", [1, 2]), batch_of("b", [3, 4])), "do not say where"),
    ],
)
def test_what_a_result_cannot_do_is_refused(draw, phrase):
    with pytest.raises(rbstats.RbstatsError, match=phrase):
        draw(rbstats.compare(MAIN, PR))
    assert not Path("out").exists()


def test_the_bars_of_parts_are_the_contributions():
    result = rbstats.compare(MAIN, PR)
    ax = plot.parts(result)
    drawn, total = bars(ax), result.metrics["mean"].difference * 1000
    assert drawn["average request"] == pytest.approx(total)
    assert drawn["/page0"] == pytest.approx(result.endpoints["/page0"].contribution * 1000)
    assert drawn["database"] == pytest.approx(result.parts["db"].contribution * 1000)
    assert sum(drawn.values()) == pytest.approx(3 * total)
    assert title(ax).endswith("ms to the average request, mostly in /page0 and the database")
    assert "queries went from 3 to 12" in alt_text(ax)


def test_parts_blames_no_endpoint_for_another_mix_of_requests():
    result = rbstats.compare(app("main", 2), app("pr", 2, favourite=200))
    ax = plot.parts(result)
    drawn = bars(ax)
    assert drawn["another mix of requests"] == pytest.approx(drawn["average request"], rel=0.1)
    assert "mostly in /page" not in title(ax) and "the endpoints differ" in title(ax)


def test_a_figure_carries_its_comparisons_doubt():
    result = rbstats.compare(app("main", 3), app("pr", 2))
    doubt = result.standing[0].clause
    assert "endpoints" in doubt and doubt in result.headline
    assert title(plot.runs(result)).endswith(doubt) and doubt in alt_text(plot.cdf(result))
    caption = plot.forest(result, title="Mine").figure.texts[1].get_text()
    assert doubt in " ".join(caption.split())


def redirected(batch):
    """The same runs, answered at once with a redirect."""

    def changed(run):
        quick = run.requests.latency / 20
        requests = replace(run.requests, latency=quick, status=np.full(len(quick), 302, np.int16))
        return run.with_measured(requests=requests)

    return batch.with_runs([changed(run) for run in batch.members])


@pytest.mark.parametrize("kind", ["runs", "forest", "parts", "shift", "percentiles", "cdf", "tail"])
def test_no_figure_calls_a_side_that_did_other_work_better(kind):
    ax = getattr(plot, kind)(MAIN, redirected(PR))
    assert "status 302 is 100% of pr" in title(ax) and title(ax).count("302") == 1
    marks = " ".join(text.get_text() for text in ax.texts)
    assert not re.search("better|worse|faster|slower", f"{alt_text(ax)} {marks}")
    assert "302" not in title(getattr(plot, kind)(MAIN, redirected(PR), allow="statuses-differ"))


@pytest.mark.parametrize("options", [{}, {"per": "endpoint"}, {"title": "Mine"}])
def test_the_seeds_figure_says_why_its_sides_cannot_be_compared(options):
    words = plot.seeds(MAIN, redirected(PR), **options).figure.texts[:2]
    assert " ".join(" ".join(x.get_text() for x in words).split()).count("302 is 100% of pr") == 1
    assert "302" not in title(plot.seeds(MAIN, redirected(PR), allow="statuses-differ", **options))


def test_long_names_do_not_crowd_a_doubt_out():
    result = rbstats.compare(MAIN.named("main" * 25), redirected(PR).named("pr" * 50))
    words = "".join(text.get_text() for text in plot.runs(result).figure.texts)
    assert "".join(result.standing[0].clause.split()) in "".join(words.split())


def test_no_report_calls_a_side_that_did_other_work_better(monkeypatch):
    monkeypatch.setattr("rbstats.show.figures.files.as_bytes", lambda *_: b"")
    assert rbstats.report(MAIN, redirected(PR), output="out").verdict == "not-comparable"
    text = Path("out/report.md").read_text()
    assert text.splitlines()[2] == "> **Doubts**" and not re.search("better|worse|faster", text)
    rbstats.report(MAIN, redirected(PR), allow="statuses-differ", output="out")
    assert "not-comparable" not in Path("out/report.md").read_text()


def test_a_title_claims_no_test_that_was_not_made():
    scores = [batch_of(name, range(n, n + 5), "score", "") for name, n in (("a", 8), ("b", 18))]
    assert title(plot.runs(*scores)) == "b against a: 100% more score"
    assert title(plot.forest(MAIN, PR, metric="p99.9")).endswith("from main could not be tested")


def calls_during(work, *functions):
    """By a profiler, which sees a function under whatever name it was imported."""
    names, calls = {each.__code__: each.__name__ for each in functions}, Counter()

    def count(frame, event, _):
        if event == "call" and frame.f_code in names:
            calls[names[frame.f_code]] += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls


def test_a_report_works_each_thing_out_once(monkeypatch):
    monkeypatch.setattr(
        "rbstats.show.figures.files.as_bytes", lambda *_: b""
    )  # Slow under a profiler.
    steps = (group, rbstats.compare, rbstats.summary, rbstats.seeds, rbstats.warmup, Batch._pool)
    main, pr = app("main"), app("pr")
    calls = calls_during(lambda: rbstats.report(main, pr, output="out"), *steps)
    assert calls == {"group": 1, "compare": 1, "summary": 1, "seeds": 1, "warmup": 1, "_pool": 2}
    assert len(list(Path("out/figures").glob("*.png"))) == 7


def test_a_report_of_a_result_is_the_report_of_its_runs(monkeypatch):
    options = {"paired_by": "block", "metric": "mean", "warmup": 10}
    result = rbstats.compare(MAIN, PR, **options)
    assert rbstats.report(result, output="one") is result
    monkeypatch.setattr("rbstats.show.report.checks._WORTH_A_WORKER", 0)  # It changes nothing.
    rbstats.report(MAIN, PR, output="two", **options)
    assert contents("one") == contents("two")
    assert (
        f"## pr against main: worse by {percent(result.ratio - 1)}"
        in Path("one/report.md").read_text()
    )


def test_a_report_on_many_endpoints_draws_those_that_moved():
    rbstats.report(app("main", 8), app("pr", 8, slow=10), per="endpoint", output="out")
    for name in ("forest", "parts", "runs", "percentiles", "cdf", "shift"):
        with Image.open(f"out/figures/{name}.png") as image:
            assert "/page0" in image.info["Title"], name
    with open("out/tables/percentiles.csv") as table:
        assert len(list(csv.DictReader(table))) == 16


@pytest.mark.parametrize("inputs", [[BASELINE], [BASELINE, JEMALLOC]])
def test_the_runs_of_each_endpoint_have_their_dots(inputs):
    for ax in plot.runs(*inputs, per="endpoint").figure.axes:
        dots = np.array([line.get_xdata() for line in ax.lines])
        assert dots.shape == (len(inputs), 12) and np.isfinite(dots).all()


def test_a_forest_of_hundreds_keeps_the_worst_at_its_top():
    names = np.repeat([f"b{n}" for n in range(120)], 4)
    old = np.tile([10, 11, 12, 13], 120)
    sides = [("a", old), ("b", old * np.where(names == "b77", 3, 1))]
    ax = plot.forest(*(batch_of(name, values, benchmark=names) for name, values in sides))
    rows = [label.get_text() for label in ax.get_yticklabels()]
    assert (len(rows), rows[0]) == (100, "b77") and "100 of 120" in " ".join(
        ax.figure.texts[1].get_text().split()
    )
