"""The way in to the formats. They are imported on first use, as a batch file needs none of them."""

from __future__ import annotations

from rbstats.read.formats import batch_json
from rbstats.read.formats.content import Content, Format


def recognise(content: Content) -> Format:
    """The format of a file."""
    if batch_json.MARK in content.head[:4096] and batch_json.FORMAT.recognise(content):
        return batch_json.FORMAT
    from rbstats.read.formats import recognition

    return recognition.recognise(content)


def title_of(format_name: str) -> str:
    """What people call the format that a run was read from."""
    if format_name == "rbstats-record":
        return "rbstats recording"
    return known.title if (known := _named(format_name)) else format_name


def how_to_record_requests(format_name: str) -> str:
    """The remedy for a run that holds too little for an analysis."""
    advice = known.for_requests if (known := _named(format_name)) else ""
    return advice or "Record each request, as a table with start_s and latency_s columns."


def _named(format_name: str) -> Format | None:
    from rbstats.read.formats.recognition import FORMATS

    return next((each for each in FORMATS if each.name == format_name), None)
