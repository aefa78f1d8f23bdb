"""Git revisions: finding them, and checking them out beside the user's work."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rbstats.errors import UsageError
from rbstats.model.secrets import command_without_secrets
from rbstats.read.git import REDIRECTIONS, Repository
from rbstats.recording.process import running, temporary_folder

WORKING_TREE = "."
_CHECKOUT_SECONDS = 1800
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

    def files_unlike(self, other: Revision) -> set[str]:
        """The files that differ in another revision, by their paths from ``folder``."""
        repository = Repository(self.folder)
        listed = repository.git("diff-tree", "-r", "-z", "--name-only", self.hash, other.hash)
        here = repository.git("rev-parse", "--show-prefix") or "."
        return {os.path.relpath(name, here) for name in listed.split("\0") if name}

    def ignored_files(self, copied: Sequence[str]) -> list[str]:
        """What the user's working tree has and a worktree lacks. Files come before folders."""
        ignored = ("ls-files", "-z", "-oi", "--exclude-standard", "--directory")
        names = Repository(self.folder).git(*ignored).split("\0")
        have = tuple(f"{os.path.normpath(name)}/" for name in copied)
        needed = [name for name in names if name and not _NEVER_NEEDED.search(name)]
        lacking = [name for name in needed if not f"{name}/".startswith(have)]
        return sorted(lacking, key=lambda name: name.endswith("/"))


def commit_at(folder: Path) -> str:
    """What is checked out there, with ``-dirty`` if tracked files differ; empty if unknown."""
    git = Repository(folder).git
    with suppress(UsageError):
        dirty = git("status", "--porcelain", "--untracked-files=no")
        return git("rev-parse", "HEAD") + ("-dirty" if dirty else "")
    return ""


def revisions_in_words(revisions: Mapping[str, Revision]) -> Iterator[str]:
    yield from (f"{name} is {revision.in_words}" for name, revision in revisions.items())
    commits = {each.commit for each in revisions.values()}
    here = {commit_at(each.folder) for each in revisions.values()} - commits
    if any(f"{commit}-dirty" in here for commit in commits):
        yield f"Your uncommitted changes are left out. To measure them, name `{WORKING_TREE}`."


def resolve(ref: str, folder: Path, *, leaving_out: Path) -> Revision:
    """``leaving_out`` is the folder of the runs, which is no part of the working tree."""
    repository = Repository(folder)
    top = Path(repository.git("rev-parse", "--show-toplevel"))
    name = "HEAD" if ref == WORKING_TREE else ref
    if not (commit := repository.resolve([name]).get(name)):
        shown = command_without_secrets(ref)  # It may be a command, given by mistake.
        raise UsageError(
            f"git has no revision {shown!r} in {top}. {_how_to_get(shown, repository)}"
        )
    subject = repository.git("log", "-1", "--no-show-signature", "--format=%s", commit)[:60]
    if ref == WORKING_TREE and (snapshot := _snapshot(top, commit, leaving_out)):
        return Revision(folder, snapshot, f"{commit}-dirty", subject)
    return Revision(folder, commit, commit, subject)


def _how_to_get(ref: str, repository: Repository) -> str:
    if repository.resolve([f"origin/{ref}"]):
        return f"Use origin/{ref}."
    if repository.git("rev-parse", "--is-shallow-repository") != "true":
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
    git = Repository(top).git
    with temporary_folder() as scratch:
        index = str(scratch / "index")
        with suppress(FileNotFoundError):  # A copy knows of files added by force, and is quicker.
            shutil.copy2(top / git("rev-parse", "--git-path", "index"), index)
        git("add", "--all", GIT_INDEX_FILE=index)
        if (runs := leaving_out.resolve()).is_relative_to(top) and runs != top:
            git("reset", head, "--", f":(literal){runs.relative_to(top)}", GIT_INDEX_FILE=index)
        tree = git("write-tree", GIT_INDEX_FILE=index)
    if tree == git("rev-parse", f"{head}^{{tree}}"):
        return ""
    arguments = ("--no-gpg-sign", "-p", head, "-m", "Uncommitted work", tree)
    return git("commit-tree", *arguments, **_SNAPSHOT_AUTHOR)


@contextmanager
def checked_out(revision: Revision, copy: Sequence[str], log: Path) -> Iterator[Path]:
    """The revision's folder in a temporary worktree, with copies of the user's own ``copy``.

    The worktree is added and removed by other processes, so that it goes even if we are killed.
    """
    unset = [word for name in REDIRECTIONS for word in ("-u", name)]
    git = ["env", *unset, "git", "-C", str(revision.folder), "-c", f"core.hooksPath={os.devnull}"]
    with temporary_folder([*git, "worktree", "remove", "-ff"]) as tree:
        add = shlex.join([*git, "worktree", "add", "--quiet", "--detach", str(tree), revision.hash])
        with running(add, cwd=tree, env=os.environ, log=log) as process:
            if (ending := process.wait(_CHECKOUT_SECONDS)) is None or ending.status:
                raise UsageError(f"could not check out {revision.in_words}. See {log}.")
        folder = tree / Repository(revision.folder).git("rev-parse", "--show-prefix")
        for name in copy:
            _copy(revision.folder, name, folder, tree)
        yield folder


def _copy(source: Path, name: str, target: Path, tree: Path) -> None:
    original, place = source / name, Path(os.path.realpath(target / name))
    if not original.exists():
        raise UsageError(f"there is no {original} to copy. Correct its name.")
    if os.path.samefile(original, source) or tree not in place.parents:
        raise UsageError(f"cannot copy {name}. Name a file or folder inside the repository.")
    git, spec = Repository(source).git, f":(literal){name}"
    if git("ls-files", "--", spec) or Repository(target).git("ls-files", "--", spec):
        # Each revision has its own code, so only what git ignores there is copied.
        ignored = git("ls-files", "-z", "-oi", "--exclude-standard", "--directory", "--", spec)
        if not (names := [each for each in ignored.split("\0") if each]):
            raise UsageError(
                f"git tracks {name}, and a copy would give both sides the same code. Copy only "
                "ignored files, such as config/master.key."
            )
    else:
        names = [name]
    try:
        for each in names:
            (target / each).parent.mkdir(parents=True, exist_ok=True)
            if (source / each).is_dir():
                shutil.copytree(
                    source / each,
                    target / each,
                    symlinks=True,
                    dirs_exist_ok=True,
                    copy_function=_add,
                )
            else:
                _add(str(source / each), str(target / each))
    except OSError as error:
        raise UsageError(f"cannot copy {original} ({error}). Leave it out.") from None


def _add(source: str, target: str) -> None:
    """An older revision may track a file that is now ignored."""
    if not os.path.lexists(target):
        shutil.copy2(source, target)
