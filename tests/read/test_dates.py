"""The one date parser."""

from __future__ import annotations

import math

import pytest

from rbstats.read.dates import AmbiguousDatesError, is_ambiguous, moment, moment_in, moments

NOON = 1_769_860_800.0  # 2026-01-31T12:00:00Z


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-31T12:00:00Z",
        "2026-01-31 12:00:00",
        "2026-01-31 12:00:00 UTC",
        "2026-01-31 13:00:00 +0100",
        "2026-01-31T13:00:00.000000000+01:00",
        "2026-01-31T12:00",
        "31/Jan/2026:07:00:00 -0500",
        "Sat, 31 Jan 2026 12:00:00 GMT",
        "31.01.2026 12:00",
        "1/31/2026 12:00 PM",
        "20260131120000",
        "1769860800",
        "1769860800000",
        "1769860800000000000",
    ],
)
def test_spellings_of_one_moment(text):
    assert moment(text) == NOON
    assert moments([text]).tolist() == [NOON]


@pytest.mark.parametrize(
    "text", ["", "12", "3.4", "main", "2026-13-45T00:00:00", "01/02/2026", "2026-01-31 12:00 IST"]
)
def test_what_is_no_certain_moment(text):
    assert moment(text) is None


def test_a_time_of_day_is_put_on_the_given_day():
    assert moment("13:00:05", day=NOON) == NOON + 3605


def test_a_stamp_is_found_in_a_line():
    assert moment_in("I, [2026-01-31T12:00:00.500000 #12]  INFO -- :") == NOON + 0.5
    assert moment_in("::1 - - [31/Jan/2026:12:00:00 +0000] GET") == NOON
    assert moment_in("Completed 200 OK") is None


def test_one_date_shows_that_a_column_has_the_day_first():
    first, empty, second = moments(["31/01/2026 12:00", "", "01/02/2026 12:00"])
    assert (first, second) == (NOON, NOON + 86_400)
    assert math.isnan(empty)


def test_day_and_month_are_not_guessed_where_the_order_depends_on_it():
    assert is_ambiguous("01/02/2026")
    assert not is_ambiguous("2026-01-02")
    with pytest.raises(AmbiguousDatesError):
        moments(["01/02/2026", "02/01/2026"])


def test_a_column_names_the_cell_that_is_no_date():
    with pytest.raises(ValueError, match="soon"):
        moments(["2026-01-31", "soon"])
