"""The one way in which rbstats runs Git, and the commits of a repository."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterable

from rbstats.errors import UsageError

# Set within a Git hook, these would send our commands to the user's own index and files.
REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class Repository:
    """A repository on disk. Names reach Git on its standard input, so none is taken as a flag."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.expanduser(os.fspath(path))

    def resolve(self, names: Iterable[str]) -> dict[str, str]:
        """The full hash of each hash, tag or branch that is there. 1.2 may be the tag v1.2."""
        plain = [name for name in dict.fromkeys(names) if name.isprintable()]
        asked = [(name, f"{prefix}{name}^{{commit}}") for prefix in ("v", "") for name in plain]
        found = self.git("cat-file", "--batch-check=%(objectname)", lines=(q for _, q in asked))
        pairs = zip(asked, found.split("\n"), strict=False)
        return {name: answer for (name, _), answer in pairs if " " not in answer}

    def places(self, commits: Iterable[str]) -> dict[str, int]:
        """A number for each commit that is larger than those of all its ancestors."""
        ancestry = self.git("rev-list", "--date-order", "--reverse", "--stdin", lines=commits)
        return {commit: place for place, commit in enumerate(ancestry.split())}

    def between(self, old: str, new: str) -> list[tuple[str, str]]:
        """The hash and subject of each commit that ``new`` has and ``old`` lacks, oldest first."""
        log = ("log", "--no-show-signature", "--date-order", "--reverse", "--format=%H %s")
        listed = self.git(*log, "--stdin", lines=[new, f"^{old}"])
        readable = os.fsencode(listed).decode(errors="replace")
        return [line.partition(" ")[::2] for line in readable.split("\n") if line]

    def first_parents(self, old: str, new: str) -> list[list[str]]:
        """Each commit on the main line of ``new`` that ``old`` lacks, and then its parents."""
        line = ("rev-list", "--first-parent", "--parents", "--reverse", "--stdin")
        return [each.split() for each in self.git(*line, lines=[new, f"^{old}"]).splitlines()]

    def git(self, *arguments: str, lines: Iterable[str] = (), **env: str) -> str:
        """What a Git command prints, given these lines and environment variables."""
        kept = {name: value for name, value in os.environ.items() if name not in REDIRECTIONS}
        try:
            ended = subprocess.run(
                ["git", "-C", self.path, *arguments],
                input=os.fsencode("".join(f"{line}\n" for line in lines)),
                env=kept | env | {"GIT_OPTIONAL_LOCKS": "0"},  # Or `status` rewrites the index.
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise UsageError(f"could not run git ({error.strerror}). Install it.") from None
        if ended.returncode:
            said = " ".join(os.fsdecode(ended.stderr).split()).removeprefix("fatal: ").rstrip(".")
            raise UsageError(
                f"git {arguments[0]} failed in {self.path}: {said}. Name the folder of a Git "
                "repository, or work in one."
            )
        return os.fsdecode(ended.stdout).rstrip("\n")
