"""Findings: what a reader should know, as values. ``catalogue.toml`` says what each one means."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Literal, NamedTuple

import msgspec

from rbstats.model import numbers
from rbstats.phrases import counted, excerpt, listing, option

Effect = Literal["blocks-verdict", "blocks-pass", "informs", "rejects-run", "settles-gate"]
Claim = Literal["read", "accounted", "distinct", "same-work", "within-limits"]

_MOST_SENTENCES = 3


class Kind(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One code's entry in the catalogue, which explains these fields."""

    effect: Effect
    when: str
    says: str | dict[str, str]
    remedy: str | dict[str, str] = ""
    claim: Claim | None = None
    matters: Literal["most", "usual", "least"] = "usual"


@cache
def catalogue() -> Mapping[str, Kind]:
    written = Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(written), dict[str, Kind])


class Finding:
    """A code and its facts, as in ``Finding("sizes-differ", before=6000, after=2)``.

    Facts are numbers and names, or lists of them, and never sentences. A code that has several
    wordings is given with its case, as in ``rows-assumed/runs``. Decide by the code, the case or
    the effect, and never by the words.
    """

    __slots__ = ("case", "code", "facts", "place", "stored")

    def __init__(self, key: str, /, **facts: Any) -> None:
        self.code, _, self.case = key.partition("/")
        self.facts: Mapping[str, Any] = facts
        self.place = ""
        self.stored: tuple[str, str] | None = None

    @classmethod
    def as_stored(cls, key: str, sentence: str, remedy: str = "") -> Finding:
        """One from a batch file. It keeps its words, so the catalogue is free to change its own."""
        finding = cls(key)
        finding.stored = sentence, remedy
        return finding

    def at(self, place: str) -> Finding:
        """The same finding, said of a batch, a comparison or a file."""
        placed = copy(self)
        placed.place = ", ".join(filter(None, (place, self.place)))
        return placed

    @property
    def key(self) -> str:
        return f"{self.code}/{self.case}" if self.case else self.code

    @property
    def kind(self) -> Kind:
        """A stored finding may have a code that this release does not know. It informs."""
        if self.stored and self.code not in catalogue():
            return Kind("informs", "", "")
        return catalogue()[self.code]

    @property
    def effect(self) -> Effect:
        return self.kind.effect

    @property
    def blocks(self) -> bool:
        """Whether no gate can pass while it stands."""
        return self.effect in ("blocks-verdict", "blocks-pass")

    @property
    def sentence(self) -> str:
        text = self.stored[0] if self.stored else self._worded(self._template(self.kind.says))
        return f"{self.place}: {self.clause}." if self.place else text

    @property
    def clause(self) -> str:
        """The sentence without its place, its capital and its stop, to go inside another."""
        text = self.stored[0] if self.stored else self._template(self.kind.says)
        if text[1:2].islower() or text[1:2] == " ":
            text = text[0].lower() + text[1:]
        return (text if self.stored else self._worded(text)).removesuffix(".")

    @property
    def remedy(self) -> str:
        return self.stored[1] if self.stored else self._worded(self._template(self.kind.remedy))

    def _template(self, written: str | dict[str, str]) -> str:
        return written if isinstance(written, str) else written.get(self.case, "")

    def _worded(self, template: str) -> str:
        return _Wording().vformat(" ".join(template.split()), (), self.facts)

    def __repr__(self) -> str:
        return f"Finding({self.key!r}, {self.stored or self.facts!r}, at={self.place!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Finding) and (self is other or repr(self) == repr(other))

    def __hash__(self) -> int:
        return hash((self.code, self.case, self.place))


class _Wording(Formatter):
    """The placeholders that the head of the catalogue lists."""

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if field_name.startswith("--"):
            return _option(field_name), field_name
        return super().get_field(field_name, args, kwargs)

    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, detail = format_spec.partition(" ")
        if style.startswith("--"):
            return _option(style, value)
        if style == "list":
            return listing(value, int(detail or 6))
        if style == "count":
            return counted(value, detail)
        if style == "quantity":
            return numbers.quantity(value, detail)
        if "/" in format_spec:
            one, many = format_spec.split("/")
            return one if (value if isinstance(value, int) else len(value)) == 1 else many
        return _STYLES[style](value) if style in _STYLES else format(value, format_spec)


_STYLES: Mapping[str, Any] = {
    "percent": numbers.percent,
    "change": numbers.change,
    "p": numbers.p_is,
    "quote": excerpt,
    "quotes": lambda values: listing(map(excerpt, values)),
    "tally": lambda counts: listing(f"{count:,} x {name}" for name, count in counts.items()),
}


def _option(written: str, value: object = None) -> str:
    keyword, _, fixed = written.removeprefix("--").partition("=")
    if fixed:
        value = fixed if value is None else {fixed: value}
    return option(keyword.replace("-", "_"), value)


class Worded(NamedTuple):
    """Findings of one code and remedy, in words."""

    code: str
    effect: Effect
    message: str


def most_important_first(findings: Iterable[Finding]) -> list[Finding]:
    """Without repeats. Those that matter equally keep their order."""
    order = ("blocks-verdict", "blocks-pass", "informs", "most", "usual", "least")
    return sorted(
        dict.fromkeys(findings), key=lambda f: (order.index(f.effect), order.index(f.kind.matters))
    )


def in_words(findings: Iterable[Finding]) -> list[Worded]:
    """One message for all the findings that share a code and a remedy."""
    alike: dict[tuple[str, Effect, str], dict[str, None]] = {}
    for each in most_important_first(findings):
        alike.setdefault((each.code, each.effect, each.remedy), {})[each.sentence] = None
    worded = []
    for (code, effect, remedy), distinct in alike.items():
        sentences = list(distinct)
        if (more := len(sentences) - _MOST_SENTENCES) > 1:
            sentences = [*sentences[:_MOST_SENTENCES], f"({more:,} more like this.)"]
        worded.append(Worded(code, effect, " ".join([*sentences, remedy]).strip()))
    return worded
