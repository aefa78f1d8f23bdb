"""The gate of every command. A pass is a claim, and it needs evidence."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from rbstats.analysis import evidence
from rbstats.analysis.compare.sides import Sides
from rbstats.analysis.inputs import ALPHA, check_share
from rbstats.analysis.quality import findings_of
from rbstats.analysis.result import Entry, key
from rbstats.errors import UsageError
from rbstats.model.findings import Finding, catalogue, in_words, most_important_first
from rbstats.model.metrics import Metric
from rbstats.phrases import listing, option, share_in

# A gate passes only when all five claims hold. Beside each is what tests it on two sides. A reader
# or the recorder may contradict one too: the catalogue names the claim of each such finding.
CLAIMS = {
    # 1. Every input was read in the only way that it can be, and its unit and direction are known.
    "read": (evidence.guessed_units,),
    # 2. Every run that was started is accounted for, and the candidate lost no more of them.
    "accounted": (evidence.rejections, evidence.missing_runs, evidence.missing_metrics),
    # 3. The sides are different runs, of different code or settings.
    "distinct": (evidence.shared_runs, evidence.slices),
    # 4. They did the same work, as far as the input can show.
    "same-work": (
        evidence.statuses,
        evidence.only_redirects,
        evidence.endpoints,
        evidence.sizes,
        evidence.content_types,
        evidence.twins,
        evidence.checksums,
        evidence.load,
        evidence.lengths,
        evidence.conditions,
        evidence.competing_boots,
        evidence.provenance,
        evidence.unknown_counts,
        evidence.plausible_gain,
    ),
    # 5. Each required interval is inside its limit (`apply_gate`), and hides no `slow_runs`.
    "within-limits": (),
}

Limits: TypeAlias = "float | str | Sequence[float | str] | Mapping[str, float | str]"
ANY = "any"
_ROUNDING = 1e-9


def doubts_about(
    sides: Sides, meant: Collection[str] = (), metrics: Sequence[Metric] = (), alpha: float = ALPHA
) -> Iterator[Finding]:
    """What speaks against the first four claims.

    ``meant`` holds the labels in which the sides are meant to differ, and ``metrics`` will decide.
    """
    yield from (each for each in findings_of(sides.both) if each.blocks)
    every = [test for tests in CLAIMS.values() for test in tests]
    asked, given = evidence.Asked(meant, metrics, alpha), set[str]()
    for test in every if sides.usable else [evidence.rejections]:
        yield from (found := [each for each in test(sides, asked) if each.code not in given])
        given |= {each.code for each in found}


@dataclass(frozen=True, eq=False)
class Check:
    """One metric of one benchmark, endpoint or series, against its limit.

    Changes are shares, and positive is worse. ``most`` is the worse end of the interval.
    """

    subject: str
    metric: Metric
    limit: float
    worse_by: float | None = None  # None where it could not be measured.
    most: float = math.inf
    could_fail: bool = False  # Whether there is data enough for a large change to be sure.
    surely_worse: bool = False
    surely_beyond: bool = False  # Allowing for the number of checks.
    required: bool = True  # Whether a pass must prove it. Any check can fail the gate.

    @property
    def excess(self) -> float:
        return math.inf if self.worse_by is None else self.worse_by - self.limit

    @property
    def is_proved(self) -> bool:
        return self.could_fail and self.most <= self.limit + _ROUNDING


@dataclass(frozen=True, eq=False, repr=False)
class Gate(Entry):
    """``status`` is passed, failed or undecided; ``threshold`` is the share that settled it."""

    threshold: float
    status: Literal["passed", "failed", "undecided"]
    findings: Sequence[Finding] = field(repr=False)
    checks: Sequence[Check] = field(repr=False, default=())

    @key
    def code(self) -> str:
        """The finding that settled it."""
        return self.findings[0].code

    @property
    def is_only_wide(self) -> bool:
        """Whether all else holds, and more runs would settle it: all that may be waived at once."""
        return self.code == "interval-wide"

    @key
    def reason(self) -> str:
        first = self.findings[0]
        place = f"{first.place}: " if first.place else ""
        waiver = f". If that is intended, pass {option('allow', first.code)}"
        is_waivable = first.blocks and self.status == "undecided"
        return place + "; ".join(each.clause for each in self.findings) + waiver * is_waivable


def apply_gate(checks: Sequence[Check], doubts: Sequence[Finding], threshold: float) -> Gate:
    """``doubts`` are the findings against the first four claims, less those that were waived."""
    return replace(_settled(checks, doubts, threshold), checks=checks)


def _settled(checks: Sequence[Check], doubts: Sequence[Finding], threshold: float) -> Gate:
    if guesses := in_words(each for each in doubts if each.kind.claim == "read"):
        raise UsageError(f"the gate will not guess. {' '.join(each.message for each in guesses)}")
    if errors := [each for each in doubts if each.key == "unequal-rejections/surely"]:
        return Gate(threshold, "failed", errors[:1])
    worst_first = sorted(checks, key=lambda check: -check.excess)
    if failing := next((check for check in worst_first if check.surely_beyond), None):
        key = "beyond-limit/zero" if math.isinf(failing.excess) else "beyond-limit/share"
        return Gate(failing.limit, "failed", [_about(failing, key)])
    if doubts:
        return Gate(threshold, "undecided", doubts[:1])
    if not any(check.required for check in checks):
        return Gate(threshold, "undecided", [Finding("could-not-fail/nothing")])
    for objection in (_could_not_fail, _likely_beyond, _too_wide):
        for check in worst_first:
            if finding := objection(check):
                return Gate(check.limit, "undecided", [finding])
    return Gate(threshold, "passed", _what_was_proved(checks))


def _could_not_fail(check: Check) -> Finding | None:
    if not check.required:
        return None
    if check.worse_by is None:
        return _about(check, "could-not-fail/untested")
    if check.metric.direction == "higher" and check.limit >= 1:
        return _about(check, "could-not-fail/limit")
    return None if check.could_fail else _about(check, "could-not-fail/few")


def _likely_beyond(check: Check) -> Finding | None:
    is_likely = check.required and check.surely_worse and check.excess > _ROUNDING
    return _about(check, "likely-beyond-limit") if is_likely else None


def _too_wide(check: Check) -> Finding | None:
    return _about(check, "interval-wide") if check.required and not check.is_proved else None


def _about(check: Check, key: str) -> Finding:
    return Finding(
        key, subject=check.subject, limit=check.limit, worse_by=check.worse_by, most=check.most
    )


def _what_was_proved(checks: Sequence[Check]) -> list[Finding]:
    proved = [check for check in checks if check.is_proved]
    if len(proved) == 1:
        passed = _about(proved[0], "within-limits/one")
    elif len({check.limit for check in proved}) == 1:
        passed = Finding("within-limits/alike", count=len(proved), limit=proved[0].limit)
    else:
        passed = Finding("within-limits/various", count=len(proved))
    unproved = [check.subject for check in checks if not check.is_proved]
    return [passed, Finding("not-proved", subjects=unproved)] if unproved else [passed]


def standing_doubts(findings: Iterable[Finding], allow: Sequence[str]) -> list[Finding]:
    """The findings that block a pass, the gravest first, less those whose codes are allowed."""
    allowed = check_allowed(allow)
    return most_important_first(f for f in findings if f.blocks and f.code not in allowed)


def check_allowed(allow: Sequence[str]) -> set[str]:
    allowed = {code.strip() for text in allow for code in text.split(",")}
    blocking = [code for code, kind in catalogue().items() if kind.claim]
    if unknown := allowed - set(blocking):
        raise UsageError(
            f"{option('allow', min(unknown))} is not a doubt that holds a gate back. "
            f"Choose from {listing(sorted(blocking), len(blocking))}."
        )
    return allowed


@dataclass(frozen=True)
class Limit:
    """How much worse a metric may be. None stands for the primary one."""

    metric: str | None
    share: float


def limits_in(given: Limits | None) -> list[Limit]:
    """From ``0.05``, ``"p99=20%"``, ``{"rss": 0.1}``, or a list of the first two."""
    if isinstance(given, Mapping):
        return [_limit(str(name), share) for name, share in given.items()]
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    parted = (each.rpartition("=")[::2] if isinstance(each, str) else ("", each) for each in listed)
    return [_limit(name, share) for name, share in parted]


def _limit(name: str, written: object) -> Limit:
    try:
        share = share_in(written) if isinstance(written, str) else written
    except ValueError as error:
        raise UsageError(f"{option('fail_if_worse')}: {error}.") from None
    if share != 0:
        check_share("fail_if_worse", share, 0.03, below=100)
    return Limit(name.strip() or None, float(str(share)))
