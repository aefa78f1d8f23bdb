"""What ``rbstats_trace.rb`` writes: each endpoint's tree of calls, its queries and its lines."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rbstats.model.units import Floats

ENTRIES, CALLS, SECONDS, ALLOCATIONS, QUERIES = range(5)  # The columns of a node's costs.
BLOCK = "a block"

_IN_SECONDS = np.array([1, 1, 1e-9, 1, 1])
_VALUES = re.compile(
    r"""(?P<kept>"\w+"|`\w+`) | "[^"]*" | /\*.*?\*/ | \b[xXeEbBnN]'(?:[^']|'')*' | '(?:[^']|'')*'
    | \$(?P<tag>[A-Za-z_]*)\$.*?\$(?P=tag)\$ | \$\d+ | (?<![\w.])-?\d[\w.]*""",
    re.VERBOSE,
)
# MySQL and SQLite also take text in double quotes. A column there has its table before it.
_QUOTED_VALUES = re.compile(
    r'(?i)((?:[=<>]|\b(?:LIKE|IN|VALUES))\s*\(?\s*)"\w+"(?!\.)(?:, ?"\w+")*'
)
_LONGEST_SQL = 300


class Frame(NamedTuple):
    """A method, template or block, as both sides know it. ``mark`` tells a file's blocks apart."""

    file: str
    name: str
    mark: str = ""


class Query(NamedTuple):
    sql: str
    file: str
    within: str  # The name of its frame, which stays the same when lines move.


# An endpoint's name, and then the frames that lead to a node.
Calls = tuple[str | Frame, ...]


@dataclass
class Trace:
    """One side's traced run. Costs are for the average request."""

    shares: Mapping[str, float]  # Each endpoint's, of the requests.
    root: Path = Path()  # The app's folder.
    nodes: dict[Calls, Floats] = field(default_factory=lambda: defaultdict(lambda: np.zeros(5)))
    # A count and its seconds, by endpoint.
    queries: dict[tuple[Query, str], Floats] = field(
        default_factory=lambda: defaultdict(lambda: np.zeros(2))
    )
    query_lines: dict[Query, int] = field(default_factory=dict)
    lines: dict[tuple[Frame, int], float] = field(default_factory=lambda: defaultdict(float))
    extents: dict[Frame, tuple[int, int]] = field(default_factory=dict)
    typed_names: dict[Frame, str] = field(default_factory=dict)  # As the tracer knows each.
    sources: dict[str, list[str]] = field(default_factory=dict)

    def source(self, file: str) -> list[str]:
        """Its lines; none for a gem's."""
        if file not in self.sources:
            path = self.root / file
            self.sources[file] = (
                path.read_text(errors="replace").split("\n") if path.is_file() else []
            )
        return self.sources[file]

    def line(self, file: str, counted: str) -> int:
        """Rails loses a line of a template after each ``<%= ... -%>``, in its backtraces too."""
        line = int(counted)
        if file.endswith(".erb") and "app/views/" in file:
            text = "\n".join(self.source(file))
            for found in re.finditer(r"(?s)<%=(?:(?!%>).)*[-=]%>[ \t\r]*\n", text):
                line += text.count("\n", 0, found.end()) < line
        return line

    def text_of(self, frame: Frame) -> list[str]:
        first, last = self.extents.get(frame, (1, 0))
        if frame.name == frame.file:  # A template is the whole of its file.
            last = len(self.source(frame.file))
        return [line.strip() for line in self.source(frame.file)[first - 1 : last]]

    def frame(self, file: str, name: str, first: str, last: str) -> Frame:
        found = Frame(file, name)
        if name.startswith("block:"):  # Its line may have moved, so it is known by its text.
            found = Frame(
                file, BLOCK, "".join(self.source(file)[int(first) - 1 : int(first)]).strip()
            )
        self.extents[found], self.typed_names[found] = (int(first), int(last)), name
        return found


def read_trace(folder: Path, requests: Mapping[str, int]) -> Trace:
    """``requests`` holds each endpoint's count, in the order in which they were numbered."""
    names, total = list(requests), sum(requests.values())
    trace = Trace({name: count / total for name, count in requests.items()})
    for path in folder.glob("*.trace"):
        endpoint, paths = names[int(path.name.partition("-")[0])], list[Calls]()
        for row in path.read_text(errors="replace").split("\n")[:-1]:
            kind, *cells = row.split("\t")
            if kind == "R":
                trace.root = Path(cells[0])
            elif kind == "N":
                parent = int(cells[0])
                paths.append((*paths[parent], trace.frame(*cells[1:5])) if paths else (endpoint,))
                trace.nodes[paths[-1]] += np.array(cells[5:], float) * _IN_SECONDS / total
            elif kind == "Q":
                sql, file, line, within, count, nanoseconds = cells
                query = Query(without_values(sql), file, within.partition("block:")[0])
                trace.queries[query, endpoint] += (
                    np.array([int(count), int(nanoseconds) / 1e9]) / total
                )
                trace.query_lines.setdefault(query, trace.line(file, line))
            else:
                trace.lines[trace.frame(*cells[:4]), trace.line(cells[0], cells[4])] += (
                    int(cells[5]) / 1e9 / total
                )
    return trace


def without_values(sql: str) -> str:
    """
    >>> without_values("SELECT 1 FROM t2 WHERE \\"a\\" IN (3, 4) AND b = 'it''s' /*id:7*/")
    'SELECT ? FROM t2 WHERE "a" IN (?) AND b = ?'
    """
    if "\\" in sql:  # Databases disagree on whether it escapes a quote, and so on where text ends.
        sql = sql.partition("'")[0] + "..." * ("'" in sql)
    sql = _VALUES.sub(lambda found: found["kept"] or "?" * (found[0][0] != "/"), sql)
    sql = _QUOTED_VALUES.sub(r"\1?", sql)
    sql = re.sub(
        r"\(\?\)(?:, ?\(\?\))+", "(?)", re.sub(r"\?(?:, ?\?)+", "?", sql.partition("'")[0])
    )
    return sql.strip() if len(sql) <= _LONGEST_SQL else f"{sql[:_LONGEST_SQL]}..."
