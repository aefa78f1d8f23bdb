"""Write findings.md from the catalogue: `make findings`."""

from __future__ import annotations

from pathlib import Path

from rbstats.model.findings import Kind, catalogue

PAGE = Path(__file__).with_name("findings.md")
OPENING = """\
# Findings

<!-- Written by docs/write_findings.py from rbstats/model/catalogue.toml. Edit that, not this. -->

Everything that rbstats finds has a stable code and an effect. The first three effects are those of
a result's `notes`, whose messages give the figures and the remedy. `--allow CODE` waives one that
blocks. [The gate](comparison.md#the-gate) explains the claims."""
SECTIONS = {
    "blocks-verdict": "The sides cannot be compared: the verdict is `not-comparable`, and no gate "
    "passes.",
    "blocks-pass": "The figures stand, but no gate passes. Where the claim is that the input was "
    "read in the only possible way, a gate exits 2 and asks.",
    "informs": "Worth knowing. Text shows the three that matter most, and `--all-notes` the rest.",
    "rejects-run": "The `reason` of a rejected run, which is in no figure.",
    "settles-gate": "The `code` of a gate, unless a finding above settled it.",
}
CLAIMS = {
    "read": "1. Read in one way",
    "accounted": "2. All runs accounted for",
    "distinct": "3. Different runs",
    "same-work": "4. The same work",
    "within-limits": "5. Within the limits",
}


def row(code: str, kind: Kind) -> str:
    cells = [
        f"`{code}`",
        *([CLAIMS[kind.claim]] if kind.claim else []),
        " ".join(kind.when.split()),
    ]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    parts = [OPENING]
    for effect, meaning in SECTIONS.items():
        own = {code: kind for code, kind in catalogue().items() if kind.effect == effect}
        header = ["Code", *["Claim"] * effect.startswith("blocks"), "When"]
        rows = (
            row(*each)
            for each in sorted(own.items(), key=lambda x: (CLAIMS.get(x[1].claim, ""), x[0]))
        )
        table = [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *rows]
        parts += [f"## `{effect}`", meaning, "\n".join(table)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
