"""Write findings.md from the catalogue: `make findings`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from rbstats.model.findings import Kind, catalogue

PAGE = Path(__file__).with_name("findings.md")
OPENING = """\
# Findings

<!-- Written by docs/write_findings.py from rbstats/model/catalogue.toml. Edit that, not this. -->

Everything that rbstats finds has a stable code and an effect. The first three effects are those of
a result's `notes`, whose messages give the figures and the remedy. One that blocks contradicts
[a claim of the gate](comparison.md#the-gate), and `--allow CODE` waives it."""
SECTIONS = {
    "blocks-verdict": "The sides cannot be compared: the verdict is `not-comparable`, and no gate "
    "passes.",
    "blocks-pass": "The figures stand, but no gate passes. For the first claim, a gate exits 2 and "
    "asks.",
    "informs": "These are worth knowing, and change no verdict or gate.",
    "rejects-run": "The `reason` of a rejected run, which is in no figure.",
    "settles-gate": "The `code` of a gate, unless a finding above settled it.",
}
CLAIMS = {
    "read": "Claim 1: read in one way",
    "accounted": "Claim 2: all runs accounted for",
    "distinct": "Claim 3: different runs",
    "same-work": "Claim 4: the same work",
    "within-limits": "Claim 5: within the limits",
}


def table(kinds: dict[str, Kind]) -> str:
    rows = (f"| `{code}` | {' '.join(kind.when.split())} |" for code, kind in kinds.items())
    return "\n".join(["| Code | When |", "|---|---|", *rows])


def section(effect: str) -> Iterator[str]:
    own = {code: kind for code, kind in sorted(catalogue().items()) if kind.effect == effect}
    if effect.startswith("blocks"):
        for claim, title in CLAIMS.items():
            if against := {code: kind for code, kind in own.items() if kind.claim == claim}:
                yield from (f"### {title}", table(against))
    else:
        yield table(own)


def page() -> str:
    parts = [OPENING]
    for effect, meaning in SECTIONS.items():
        parts += [f"## `{effect}`", meaning, *section(effect)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
