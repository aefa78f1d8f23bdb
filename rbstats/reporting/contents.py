"""What a report says, and the figures and tables beside it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from matplotlib.axes import Axes

from rbstats import __version__, plot
from rbstats.analysis.compare.result import CompareResult
from rbstats.analysis.inputs import Arranged, Selection, split_per
from rbstats.analysis.options import PERCENTILES
from rbstats.analysis.percentiles import request_profile
from rbstats.analysis.result import Result, rejected_table
from rbstats.analysis.seeds.api import seeds
from rbstats.analysis.summary import summary
from rbstats.analysis.warmup.api import warmup
from rbstats.errors import RbstatsError
from rbstats.model.batch import kept_runs
from rbstats.model.notes import Note, merge_notes
from rbstats.phrases import counted
from rbstats.plot import files, page
from rbstats.render.csv import to_csv
from rbstats.render.document import Block, Code, Document, Heading, Image, Table
from rbstats.render.numbers import percent


class Contents:
    """``files`` fills with figures and tables as the document is put together."""

    def __init__(
        self,
        arranged: Arranged,
        result: Result,
        options: Mapping[str, Any],
        selection: Selection,
        theme: str,
    ) -> None:
        self.files: dict[str, bytes] = {}
        self._arranged, self._result, self._theme = arranged, result, theme
        self._options, self._selection = options, selection
        self._notes: list[Note] = list(result.notes)

    def document(self, title: str | None, command: str | None) -> Document:
        result = self._result
        self._tables()
        blocks: list[Block] = [result.headline] if title else []
        blocks += [
            *self._verdict(),
            *self._distribution(),
            Heading("Rejected runs"),
            *(rejected_table(result.batches, title="") or ["No run was rejected."]),
            *self._check("Seeds", seeds, plot.seeds, "metric", "baseline", "paired_by"),
            *self._check("Warmup", warmup, plot.warmup),
            Heading("Method"),
            self._method(),
            *self._reproduction(command),
        ]
        return Document(title or result.headline, blocks, merge_notes(self._notes))

    def _own(self, *names: str) -> dict[str, Any]:
        return {name: self._options[name] for name in names if self._options.get(name) is not None}

    def _figure(self, draw: Callable[..., Axes], *names: str) -> Iterator[Block]:
        """Nothing, where the data cannot feed that kind."""
        options = {**self._own(*names), **self._selection, "theme": self._theme}
        try:
            with page.offscreen():
                drawn = draw(self._arranged, **options)
        except RbstatsError:
            return
        name = f"figures/{draw.__name__}"
        self.files |= {
            f"{name}.{suffix}": files.as_bytes(drawn, suffix) for suffix in ("png", "svg")
        }
        yield Image(f"{name}.png", files.alt_text(drawn), self.files[f"{name}.svg"])

    def _verdict(self) -> Iterator[Block]:
        result = self._result
        if isinstance(result, CompareResult):
            yield from result.verdict_blocks()
            if len(result.comparisons) > 1:
                names = ("metric", "baseline", "paired_by", "alpha", "margin", "per")
                yield from self._figure(plot.forest, *names)
        else:
            yield from result.blocks()
        if result.notes:
            yield "Before you quote this, read the notes at the end."
        # Its title gives a verdict of its own, which must not differ from the one above.
        if len(result.batches) != 2 or not self._own("alpha", "margin", "baseline"):
            yield from self._figure(plot.runs, "metric", "paired_by", "per")
        else:
            yield from self._figure(
                plot.forest, "metric", "baseline", "paired_by", "alpha", "margin"
            )

    def _distribution(self) -> Iterator[Block]:
        blocks = self._result.percentile_table() if isinstance(self._result, CompareResult) else []
        baseline = () if self._options.get("baseline") == "previous" else ("baseline",)
        blocks += self._figure(plot.percentiles, "per", "percentiles", *baseline)
        blocks += self._figure(plot.cdf, "per")
        blocks += self._figure(plot.shift, "per", "baseline", "paired_by", "alpha")
        if blocks:
            yield from (Heading("Percentiles"), *blocks)

    def _check(
        self, heading: str, analysis: Callable[..., Result], draw: Callable[..., Axes], *names: str
    ) -> Iterator[Block]:
        yield Heading(heading)
        if analysis is seeds:
            if len({run.labels.get("seed") for run in kept_runs(self._result.batches)}) < 2:
                yield "Not checked: the runs were not made under several seeds."
                return
            if getattr(self._result, "per", None):
                yield "Not checked: run `rbstats seeds` on each group, with --where."
                return
        own = self._own(*names, *(("alpha", "effect") if analysis is seeds else ("per",)))
        try:
            found = analysis(self._arranged, **own)
        except RbstatsError as error:
            yield f"Not checked: {error}"
            return
        self.files[f"tables/{draw.__name__}.csv"] = found.as_csv().encode()
        self._notes += found.notes
        yield from (f"{found.headline}.", *found.blocks())
        if "alpha" not in own and "effect" not in own:
            yield from self._figure(draw, *names, "per")

    def _tables(self) -> None:
        batches = split_per(self._result.batches, self._options.get("per"))
        levels = self._options.get("percentiles", PERCENTILES)
        profiles = [request_profile(batch, levels) for batch in batches]
        rows = [
            {"batch": p.name, **{f"p{k}_s": v for k, v in p.as_dict().items()}} for p in profiles
        ]
        self.files["tables/percentiles.csv"] = to_csv(rows).encode()
        runs = summary(self._arranged).records()
        rows = [{key: value for key, value in run.items() if key != "source"} for run in runs]
        self.files["tables/runs.csv"] = to_csv(rows).encode()
        if isinstance(self._result, CompareResult):
            self.files["tables/comparisons.csv"] = self._result.as_csv().encode()

    def _method(self) -> str:
        text = (
            "A run is one lifetime of a fresh process. Its requests are not independent, so each "
            "run counts as one number, and pooled percentiles only describe. Runs with failed "
            "requests are rejected; slow runs never are."
        )
        if not isinstance(self._result, CompareResult):
            return text
        standard = self._result.standard
        paired = self._result.comparisons[0].sides.paired
        test = "Wilcoxon signed-rank test of paired" if paired else "Mann-Whitney test of the"
        return (
            f"{text} The verdict comes from a two-sided {test} runs at a level of "
            f"{standard.alpha:g}, with Holm's adjustment when there are several. The change is the "
            f"Hodges-Lehmann ratio. Equivalent means that its interval lies within "
            f"{percent(standard.margin)}; inconclusive, that the runs cannot tell."
        )

    def _reproduction(self, command: str | None) -> Iterator[Block]:
        yield Heading("Reproduce")
        if command:
            yield from (f"With rbstats {__version__}:", Code([command]))
        else:
            yield f"Made in Python by rbstats.report, version {__version__}."
        rows = []
        for batch in self._result.batches:
            sums = sorted({run.sha256 for run in batch.members} - {""})
            listed = "".join(f"{each}\n" for each in sums).encode()
            digest = sums[0] if len(sums) == 1 else hashlib.sha256(listed).hexdigest()
            rows.append([batch.name, counted(len(sums), "file"), digest[:16]])
        footer = (
            "The first 16 digits. Of several files: the SHA-256 of their sorted sums, one a line."
        )
        yield Table(["input", "", "SHA-256"], rows, footer=footer, words=(0, 1, 2))
