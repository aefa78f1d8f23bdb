"""Git revisions: finding them, and checking them out beside the user's work."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.model.findings import Finding, Note
from rbstats.phrases import listing
from rbstats.recording.process import running, temporary_folder

WORKING_TREE = "."
_CHECKOUT_SECONDS = 1800
# Set within a Git hook, these would send our commands to the user's own index and files.
_REDIRECTIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_NEVER_NEEDED = re.compile(r"(^|/)(log|tmp|coverage|\.DS_Store|__pycache__|\.idea|\.vscode)(/|$)")
# With a fixed author and date, the same files give the same snapshot, so a recording can resume.
_SNAPSHOT_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "rbstats"), ("EMAIL", ""), ("DATE", "2000-01-01T00:00:00Z"))
}


@dataclass(frozen=True)
class Revision:
    """``hash`` is what gets checked out; ``commit`` is how runs name it."""

    folder: Path  # In the user's own working tree.
    hash: str
    commit: str
    subject: str

    @property
    def in_words(self) -> str:
        dirty = ", with uncommitted changes" if self.commit != self.hash else ""
        return f"{self.commit[:10]} ({self.subject}){dirty}"


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    return kept | {"GIT_OPTIONAL_LOCKS": "0"}  # Or `git status` would rewrite the index.


def _git(folder: Path, *arguments: str, **env: str) -> str:
    try:
        ended = subprocess.run(
            ["git", "-C", folder, *arguments],
            env=_environment() | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise UsageError(f"could not run git ({error.strerror}). Install it.") from None
    if ended.returncode:
        said = " ".join(os.fsdecode(ended.stderr).split()).removeprefix("fatal: ").rstrip(".")
        raise UsageError(f"git {arguments[0]} failed in {folder}: {said}. Use a sound repository.")
    return os.fsdecode(ended.stdout).rstrip("\n")


def commit_at(folder: Path) -> str:
    """What is checked out there, with ``-dirty`` if tracked files differ; empty if unknown."""
    with suppress(UsageError):
        dirty = _git(folder, "status", "--porcelain", "--untracked-files=no")
        return _git(folder, "rev-parse", "HEAD") + ("-dirty" if dirty else "")
    return ""


def revisions_in_words(revisions: Mapping[str, Revision]) -> Iterator[str]:
    yield from (f"{name} is {revision.in_words}" for name, revision in revisions.items())
    commits = {each.commit for each in revisions.values()}
    here = {commit_at(each.folder) for each in revisions.values()} - commits
    if any(f"{commit}-dirty" in here for commit in commits):
        yield f"Your uncommitted changes are left out. To measure them, name `{WORKING_TREE}`."


def resolve(ref: str, folder: Path, *, leaving_out: Path) -> Revision:
    """``leaving_out`` is the folder of the runs, which is no part of the working tree."""
    top = Path(_git(folder, "rev-parse", "--show-toplevel"))
    name = "HEAD" if ref == WORKING_TREE else ref
    if not (commit := _commit_named(name, folder)):
        raise UsageError(f"git has no revision {ref!r} in {top}. {_how_to_get(name, folder)}")
    subject = _git(folder, "log", "-1", "--no-show-signature", "--format=%s", commit)[:60]
    if ref == WORKING_TREE and (snapshot := _snapshot(top, commit, leaving_out)):
        return Revision(folder, snapshot, f"{commit}-dirty", subject)
    return Revision(folder, commit, commit, subject)


def _commit_named(ref: str, folder: Path) -> str:
    with suppress(UsageError):
        return _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return ""


def _how_to_get(ref: str, folder: Path) -> str:
    if _commit_named(f"origin/{ref}", folder):
        return f"Use origin/{ref}."
    if _git(folder, "rev-parse", "--is-shallow-repository") != "true":
        return "Check its name, or fetch it."
    branch = ref.removeprefix("origin/")
    if re.search(r"[~^]", ref):
        fetch = "--unshallow"
    elif re.fullmatch(r"[0-9a-f]{40,64}", ref):
        fetch = f"--depth=1 origin {ref}"
    else:
        target = ref if ref == branch else f"refs/remotes/{ref}"
        fetch = f"--depth=1 origin {shlex.quote(f'{branch}:{target}')}"
    return f"This clone is shallow: run `git fetch {fetch}`."


def _snapshot(top: Path, head: str, leaving_out: Path) -> str:
    """A commit on no branch, of every file that is not ignored; empty if that is just ``head``."""
    with temporary_folder() as scratch:
        index = {"GIT_INDEX_FILE": str(scratch / "index")}
        with suppress(FileNotFoundError):  # A copy knows of files added by force, and is quicker.
            shutil.copy2(top / _git(top, "rev-parse", "--git-path", "index"), scratch / "index")
        _git(top, "add", "--all", **index)
        if (runs := leaving_out.resolve()).is_relative_to(top) and runs != top:
            _git(top, "reset", "--quiet", head, "--", f":(literal){runs.relative_to(top)}", **index)
        tree = _git(top, "write-tree", **index)
    if tree == _git(top, "rev-parse", f"{head}^{{tree}}"):
        return ""
    arguments = ("commit-tree", "--no-gpg-sign", "-p", head, "-m", "Uncommitted work", tree)
    return _git(top, *arguments, **_SNAPSHOT_AUTHOR)


@contextmanager
def checked_out(revision: Revision, copy: Sequence[str], log: Path) -> Iterator[Path]:
    """The revision's folder in a temporary worktree, with copies of the user's own ``copy``."""
    git = ["git", "-C", str(revision.folder)]
    unset = [word for name in _REDIRECTIONS for word in ("-u", name)]
    with temporary_folder(["env", *unset, *git, "worktree", "remove", "-ff"]) as tree:
        add = [*git, "-c", f"core.hooksPath={os.devnull}", "worktree", "add", "--quiet", "--detach"]
        log.parent.mkdir(parents=True, exist_ok=True)
        command = shlex.join([*add, str(tree), revision.hash])
        with running(command, cwd=tree, env=_environment(), log=log.absolute()) as process:
            if (ending := process.wait(_CHECKOUT_SECONDS)) is None or ending.status:
                raise UsageError(f"could not check out {revision.in_words}. See {log}.")
        folder = tree / _git(revision.folder, "rev-parse", "--show-prefix")
        for name in copy:
            _copy(revision.folder, name, folder, tree)
        yield folder


def _copy(source: Path, name: str, target: Path, tree: Path) -> None:
    original, place = source / name, Path(os.path.realpath(target / name))
    if not original.exists():
        raise UsageError(f"there is no {original} to copy. Correct its name.")
    if os.path.samefile(original, source) or tree not in place.parents:
        raise UsageError(f"cannot copy {name}. Name a file or folder inside the repository.")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        if original.is_dir():
            shutil.copytree(original, place, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy2(original, place)
    except OSError as error:
        raise UsageError(f"cannot copy {original} ({error}). Leave it out.") from None


def ignored_files(revision: Revision, copied: Sequence[str]) -> list[str]:
    """What the user's working tree has and a worktree lacks. Small files come first."""
    listed = _git(revision.folder, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    have = tuple(f"{os.path.normpath(name)}/" for name in copied)
    names = [name for name in listed.split("\0") if name and not _NEVER_NEEDED.search(name)]
    lacking = [name for name in names if not f"{name}/".startswith(have)]
    return sorted(lacking, key=lambda name: name.endswith("/"))


def revision_notes(
    names: tuple[str, str], baseline: Revision, candidate: Revision, command: str
) -> Iterator[Finding]:
    """What would make a comparison of two revisions mean something else than it seems to."""
    if baseline.folder != candidate.folder:
        return
    hashes = (baseline.hash, candidate.hash)
    if len({_git(baseline.folder, "rev-parse", f"{each}^{{tree}}") for each in hashes}) == 1:
        yield Note(
            "same-revision",
            f"{listing(names)} hold the same code, so any difference is noise.",
            f"To measure uncommitted work, name `{WORKING_TREE}` as the revision.",
        )
    differing = _git(baseline.folder, "diff", "-z", "--name-only", "--relative", *hashes, "--")
    words = {os.path.normpath(word) for word in re.findall(r"""[^\s'"=;&|<>()]+""", command)}
    if scripts := sorted(words & set(differing.split("\0"))):
        yield Note(
            "benchmark-differs",
            f"The command names {listing(scripts)}, which {listing(names)} do not have alike, so "
            "they may not do the same work.",
            "If that is the benchmark itself, give both the same copy.",
        )
