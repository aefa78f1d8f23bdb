"""What a command printed: whether it complained, and why it failed."""

from __future__ import annotations

import re
from pathlib import Path

from rbstats.phrases import listing, option
from rbstats.recording.commands import without_echoes
from rbstats.recording.workspace import Workspace

_END_BYTES, _LONGEST_QUOTATION = 2**16, 300
_WARNING = re.compile(r"warn|deprecat", re.IGNORECASE)
_ERROR = re.compile(
    r"""\b(?:[A-Z]\w*(?:Error|Exception|NotFound) | Error | Exception | ERROR | FATAL)\b
    | (?i:\b(?:error|fatal|panic|usage):)
    | (?i:\b(?: (?<!\b0\ )failed(?!:?\ +0\b) | aborted | killed | segmentation\ fault | timed\ out
        | could\ not | couldn't | cannot | can't | unable\ to | refused | denied | not\ found
        | no\ such | undefined\ method )\b)""",
    re.VERBOSE,
)
# An exception that ended Ruby, or a program that the shell did not find.
_CRASH = re.compile(r"^(\S+:\d+:in |ruby\S*: ).* \([\w:]+\)$|^\S*sh: .*: (command )?not found$")
# A backtrace, and what a server says when we stop it.
_UNTELLING = re.compile(r"^\s|^\S+:\d+:in [`'][^'`]*'$|SIGTERM|puma shutdown|Gracefully|Goodbye")


def last_lines(path: Path, *, after: int = 0) -> list[str]:
    """The end of a file, and nothing of its first ``after`` bytes."""
    with open(path, "rb") as stream:
        stream.seek(max(after, path.stat().st_size - _END_BYTES))
        return [
            line for line in stream.read().decode(errors="replace").splitlines() if line.strip()
        ]


def complaints(lines: list[str]) -> int:
    """How many different errors were printed. An indented line only continues another."""
    own = [line for line in lines if not (_WARNING.search(line) or line[0].isspace())]
    return len({re.sub(r"\d+", "", line) for line in own if _ERROR.search(line)})


def shows_a_crash(lines: list[str]) -> bool:
    return any(_CRASH.search(line) and not _WARNING.search(line) for line in lines)


def why_it_failed(workspace: Workspace, log: Path) -> str:
    """What a worktree may have lacked, and the last thing in the log that is no backtrace."""
    sentences, variant, revision = [], workspace.variant, workspace.revision
    if revision and (lacking := revision.ignored_files(variant.copy)):
        sentences.append(
            f"A worktree lacks ignored files: {listing(lacking, 8)}. If it needs one, copy it in "
            f"with {option('copy', lacking[0])}."
        )
    sentences.append(f"Its log is {log}.")
    if lines := last_lines(log):
        telling = [line for line in lines if not _UNTELLING.search(line)]
        errors = [line for line in telling if re.search(r"Error|Exception|NotFound", line)]
        said = without_echoes((errors or telling or lines)[-1].strip(), variant.typed())
        cut = "..." if len(said) > _LONGEST_QUOTATION else ""
        sentences.append(f"It said: {cut}{said[-_LONGEST_QUOTATION:]}")
    return " ".join(sentences)
