"""Server logs: streams of lines from many sources, of which some lines are requests.

``scan`` goes through the lines, and gathers the requests of each source. It pairs Rails' own lines
itself, and ``fields`` reads any other. ``reader`` makes a run of one source's requests.
"""

from rbstats.read.formats.logs.reader import FORMATS, LATE, columns_that_would_work

__all__ = ["FORMATS", "LATE", "columns_that_would_work"]
