"""Reading a Git repository's commits. Nothing here changes it."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable

from rbstats.errors import UsageError
from rbstats.phrases import option


class Repository:
    """A repository on disk. Names reach Git on its standard input, so none is taken as a flag."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.expanduser(os.fspath(path))

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The full hash of each hash, tag or branch that is there. 1.2 may be the tag v1.2."""
        plain = [name for name in dict.fromkeys(names) if name.isprintable()]
        asked = [(name, f"{prefix}{name}^{{commit}}") for prefix in ("v", "") for name in plain]
        answers = self._git(["cat-file", "--batch-check=%(objectname)"], (q for _, q in asked))
        pairs = zip(asked, answers, strict=True)
        return {name: answer for (name, _), answer in pairs if " " not in answer}

    def places(self, commits: Iterable[str]) -> dict[str, int]:
        """A number for each commit that is larger than those of all its ancestors."""
        ancestry = self._git(["rev-list", "--date-order", "--reverse", "--stdin"], commits)
        return {commit: place for place, commit in enumerate(ancestry)}

    def between(self, old: str, new: str) -> list[tuple[str, str]]:
        """The hash and subject of each commit that ``new`` has and ``old`` lacks, oldest first."""
        listing = ["rev-list", "--date-order", "--reverse", "--format=%s", "--stdin"]
        lines = self._git(listing, [new, f"^{old}"])
        commits: list[tuple[str, str]] = []
        for line in lines:
            if line.startswith("commit ") and len(line) == len("commit ") + len(new):
                commits.append((line.removeprefix("commit "), ""))
            else:
                commits[-1] = commits[-1][0], line
        return commits

    def _git(self, arguments: list[str], lines: Iterable[str]) -> list[str]:
        try:
            done = subprocess.run(
                ["git", "-C", self.path, *arguments],
                input="".join(f"{line}\n" for line in lines),
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except FileNotFoundError:
            raise UsageError(f"{option('repo')} needs Git. Install it.") from None
        if done.returncode:
            why = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ").rstrip(".")
            raise UsageError(
                f"{option('repo', self.path)}: {why}. Name the folder of a Git repository."
            )
        return done.stdout.split("\n")[:-1]
