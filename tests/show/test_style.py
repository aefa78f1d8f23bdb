"""Colours as colour-blind readers see them, and curves that round alike on every processor."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from helpers import batch_of
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb

from rbstats import plot
from rbstats.show.figures.axis import rounded
from rbstats.show.figures.style import THEMES, pens_for

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHTS = {
    "usual": np.eye(3),
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
}
# Ottosson's Oklab, times 100, in which a difference of 2 can just be noticed.
CONES = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
OKLAB = [[21.05, 79.36, -0.41], [197.80, -242.86, 45.06], [2.59, 78.28, -80.87]]

every_reader = pytest.mark.parametrize("sight", SIGHTS)
both_themes = pytest.mark.parametrize("theme", THEMES.values(), ids=THEMES)


def seen(color, sight):
    rgb = np.array(to_rgb(color))
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return np.dot(OKLAB, np.cbrt(np.dot(CONES, np.clip(np.dot(SIGHTS[sight], linear), 0, 1))))


def closest(colors, sight):
    return min(np.linalg.norm(seen(a, sight) - seen(b, sight)) for a, b in combinations(colors, 2))


def test_the_simulation_confuses_red_with_green():
    assert closest(["#d62728", "#2ca02c"], "deuteranopia") < 5
    assert closest(["#d62728", "#2ca02c"], "usual") > 30


@every_reader
@both_themes
def test_any_two_colours_of_a_palette_stay_apart(theme, sight):
    assert closest(theme.palette[:4], sight) > 15
    assert closest([*theme.palette, theme.paper], sight) > 10


@every_reader
@both_themes
def test_ordered_variants_step_away_from_the_paper(theme, sight):
    pens = pens_for(["Ruby 3.10", "Ruby 2.7", "Ruby 4.0", "Ruby 3.4.1", "Ruby 3.1"], theme, {})
    colors = [pens[f"Ruby {version}"].color for version in ("2.7", "3.1", "3.4.1", "3.10", "4.0")]
    contrast = [abs(seen(color, sight)[0] - seen(theme.paper, sight)[0]) for color in colors]
    assert contrast[0] > 15 and all(b - a > 5 for a, b in pairwise(contrast))
    assert closest(colors, sight) > 10


@given(st.lists(st.text("abc12", min_size=1, max_size=4), min_size=1, max_size=24, unique=True))
def test_no_two_variants_share_a_pen_whatever_their_order(names):
    pens = pens_for(names, THEMES["light"], {})
    assert len({(pen.color, pen.dashes) for pen in pens.values()}) == len(names)
    assert len(names) > 6 or len({pen.color for pen in pens.values()}) == len(names)
    assert pens == pens_for(names[::-1], THEMES["light"], {})


def test_numbered_variants_are_drawn_in_shades():
    ax = plot.cdf(*(batch_of(f"{n} threads", [n, n + 1]) for n in (16, 2, 4)))
    shades = THEMES["light"].shades
    assert [line.get_color() for line in ax.lines][:2] == [shades[-1], shades[0]]


@pytest.mark.parametrize(("level", "rise"), [(300, 10), (1e-3, 5), (7.3, 0), (-1, 2), (0, 0)])
def test_rounding_hides_a_fits_last_digits_and_nothing_visible(level, rise):
    curve = level + rise * (1 - np.exp(-np.linspace(0, 5, 400)))
    elsewhere = curve * (1 + np.random.default_rng(0).normal(0, 1e-13, len(curve)))
    assert rounded(curve).tobytes() == rounded(elsewhere).tobytes()
    error = np.abs(rounded(curve) - curve)
    assert (error <= np.abs(curve) / 4000).all() and (not rise or error.max() < rise / 2000)
