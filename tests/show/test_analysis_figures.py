"""The figures of seeds, warmup and sweep draw their results' own numbers."""

import numpy as np
import pytest
from helpers import DATA, ROOT, batch_of, batch_of_requests
from matplotlib.colors import to_rgb

import rbstats
from rbstats import plot
from rbstats.show.figures.files import alt_text

STUDIES = ROOT / "data" / "studies"


def curve(ax, name):
    return next(each for each in ax.lines if each.get_label() == name)


def cold_start(name, tau, runs=4):
    noise = np.random.default_rng(0).lognormal(0, 0.03, (runs, 600))
    return batch_of_requests(name, 0.01 * (1 + 2 * np.exp(-np.arange(600) / tau)) * noise)


def test_a_warmup_result_is_drawn_without_another_fit(monkeypatch):
    result = rbstats.warmup(cold_start("a", 10))
    monkeypatch.setattr("rbstats.analysis.warmup.Timelines", pytest.fail)
    ax, (batch,) = plot.warmup(result), result.batches
    bracket, onset = ax.lines[-2:]
    assert list(bracket.get_xdata()) == [batch.onset_low, batch.onset_high]
    assert onset.get_xdata()[0] == batch.onset
    assert curve(ax, "a").get_ydata()[-1] == pytest.approx(batch.steady * 1000, rel=1e-3)
    assert f"ends at request {batch.onset}" in alt_text(ax)
    assert f"settles at {batch.steady * 1000:.2f} ms" in alt_text(ax)


def test_only_an_early_onset_gets_a_logarithmic_axis():
    scales = [plot.warmup(cold_start("a", tau, runs=2)).get_xscale() for tau in (10, 60)]
    assert scales == ["symlog", "linear"]


def test_a_fits_last_digits_do_not_reach_the_figure():
    batch = cold_start("a", 10, runs=2)
    nudged = batch_of_requests("a", [run.requests.latency * (1 + 1e-12) for run in batch.kept])
    first, second = (
        [x.get_xydata().tolist() for x in plot.warmup(b).lines] for b in (batch, nudged)
    )
    assert first == second


def test_a_sweep_in_groups_gets_a_panel_for_each():
    result = rbstats.sweep(STUDIES / "servers/runs.json.gz", over="concurrency", per="work")
    cpu, io = plot.sweep(result).figure.axes
    for ax, group in ((cpu, "cpu"), (io, "io")):
        medians = [each.median for each in result.batches[f"puma: {group}"].settings]
        assert curve(ax, "puma").get_ydata().tolist() == medians
    assert result.batches["unicorn: io"].message in alt_text(io)


def test_settings_that_are_ruled_out_are_hollow():
    values = np.repeat([10, 30, 20, 30.1], 6) + np.tile(range(6), 4)
    batch = batch_of("a", values, "throughput", "req/s", server=np.repeat(list("abcd"), 6))
    ax = plot.sweep(rbstats.sweep(batch, over="server"))
    assert [each.get_text() for each in ax.get_yticklabels()] == list("dbca")
    assert ax.lines[-1].get_xdata().tolist() == [12.5, 22.5]


def test_the_changes_under_the_seeds_are_the_results():
    sides = {"variant": ["glibc", "jemalloc"]}
    result = rbstats.seeds(STUDIES / "seeds/runs.json.gz", where=sides, paired_by="block")
    ax = plot.seeds(result)
    shown = [float(each.get_text().split()[1][:-1]) for each in ax.get_xticklabels()]
    assert shown == pytest.approx([100 * (each.ratio - 1) for each in result.per_seed], abs=0.05)
    assert result.message in alt_text(ax)


def test_a_vast_interval_runs_off_the_panel():
    batch = batch_of("a", [1, 500, 10, 600, 100, 700], n=[1, 2] * 3)
    result = rbstats.sweep(batch, over="n")
    ax, best = plot.sweep(result), result.batches[0].settings[0]
    assert ax.collections[0].get_segments()[0][1, 1] == pytest.approx(best.high, rel=1e-3)
    assert 700 < ax.get_ylim()[1] < 1000 < best.high


def test_ordered_settings_get_the_steps_of_one_scale():
    batch = batch_of("a", range(1, 7), workers=[10, 10, 1, 1, 2, 2], threads=[1, 4] * 3)
    ax = plot.sweep(rbstats.sweep(batch, over="threads", by="workers"))
    brightness = [sum(to_rgb(curve(ax, name).get_color())) for name in ("1", "2", "10")]
    assert brightness == sorted(brightness, reverse=True)


def test_a_variant_whose_runs_all_failed_does_not_stop_the_figure():
    failed = rbstats.load(DATA / "redmine/small-pool.csv")
    swept = batch_of("a", [10, 19, 30, 33], n=[1, 2, 4, 8])
    for ax in (plot.warmup(cold_start("a", 10, 2), failed), plot.sweep(swept, failed, over="n")):
        assert curve(ax, "a") and "1 of small-pool: http-5xx" in alt_text(ax)
