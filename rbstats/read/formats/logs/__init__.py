"""Server logs: streams of lines from many sources, of which some lines are requests.

``reader`` goes through the lines. Rails' own go to ``rails``; ``records`` turns any other into
fields, and ``layouts`` says what those mean. Each source fills a ``collector`` of its own, and
``accounting`` says what became of everything that the chosen one lacks.
"""

from rbstats.read.formats.logs.reader import FORMATS, LATE, columns_that_would_work

__all__ = ["FORMATS", "LATE", "columns_that_would_work"]
