"""The files that an input names, and the labels, ids and names that come from their paths."""

from __future__ import annotations

import glob
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from rbstats.errors import InputError
from rbstats.model.batch import Batch
from rbstats.model.labels import natural_key
from rbstats.model.run import Run
from rbstats.read.storage.files import STDIN, TARS

_CAPTURE = re.compile(r"\{([A-Za-z_][\w -]*)\}")
_GLOB_PART = re.compile(rf"{_CAPTURE.pattern}|\*\*/|\*|\?|\[[^]]+\]")
_SUFFIXES = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,5})?(\.gz|\.bz2|\.xz)?$")
# Prose and source code can quote a tool's output, but those are not runs.
_NEVER_A_RESULT = re.compile(
    r"\..*|~\$.*|(?-i:README|LICEN[CS]E|CHANGELOG).*|(readme|licen[cs]e|changelog)(\.txt)?"
    r"|thumbs\.db|desktop\.ini|(gem|rake|make|docker|proc)file(\.\w+)?"
    r"|.*\.(md|markdown|rst|adoc|toml|ya?ml|rb|ru|rake|py|sh|js|lua|ipynb|pid|lock"
    r"|png|jpe?g|svg|pdf|html)",
    re.IGNORECASE,
)
_MARKDOWN = (".md", ".markdown")


@dataclass(frozen=True)
class InputPath:
    """A file to read. ``in_bulk`` if a folder or glob brought it in, so it may be no result."""

    path: str
    labels: Mapping[str, str] = field(default_factory=dict)
    in_bulk: bool = False
    copy: str = ""  # Where its bytes are, if not at ``path``.
    in_archive: bool = False

    @property
    def is_never_a_result(self) -> bool:
        return self.in_bulk and bool(_NEVER_A_RESULT.fullmatch(os.path.basename(self.path)))

    @property
    def is_archive(self) -> bool:
        return self.path.lower().endswith((".zip", *TARS))

    @property
    def stored_at(self) -> str:
        return self.copy or self.path

    def anchored(self) -> InputPath:
        """The same file, found from any working folder."""
        return replace(self, copy=os.path.join(os.getcwd(), self.stored_at))

    def size(self) -> int:
        """In bytes; 0 for a file that cannot be reached, which reading it will report."""
        try:
            return os.path.getsize(self.stored_at)
        except OSError:
            return 0


def stem_of(path: str) -> str:
    """A file's name, less its folder and suffixes. ``ruby-3.1`` keeps its number."""
    name = os.path.basename(os.path.normpath(path))
    return _SUFFIXES.sub("", name, count=1) or name


def shared_folder(paths: Iterable[str]) -> str:
    return os.path.commonpath([os.path.dirname(os.path.abspath(path)) for path in paths])


def name_of(text: str) -> str:
    """A batch's default name: that of the file or folder, or the fixed part of a glob."""
    if text == STDIN:
        return "stdin"
    if os.path.isdir(text):
        return os.path.basename(os.path.abspath(text)) or text
    if os.path.exists(text):
        return stem_of(text)
    for part in (stem_of(text), *reversed(PurePath(text).parts[:-1])):
        if "{" not in part and (fixed := _GLOB_PART.sub("", part).strip("-_. /")):
            return fixed
    return text


def find_files(text: str) -> list[InputPath]:
    if text.startswith("s3://"):
        return _in_bucket(text)
    if text == STDIN or (os.path.exists(text) and not os.path.isdir(text)):
        return [InputPath(text)]
    if os.path.isdir(text):
        found = list(_in_folder(text, {}))
        problem = "the folder has no files. Name the folder that holds the results"
    elif _GLOB_PART.search(text):
        found = list(_matching(text))
        problem = "no file matches this pattern. Check it against the files' names"
    else:
        found, problem = [], "no such file or folder. Check the path"
    if not found:
        raise InputError(f"{text}: {problem}.")
    return found


def _in_bucket(url: str) -> list[InputPath]:
    """The objects under a prefix, or those that match a glob, by way of the local cache."""
    from rbstats.read.storage.s3 import Bucket

    bucket = Bucket(url)
    key = bucket.key
    # As with a local path, a name that exists is no pattern.
    wildcard = None if _GLOB_PART.search(key) and bucket.has(key) else _GLOB_PART.search(key)
    prefix = key[: key.rfind("/", 0, wildcard.start()) + 1] if wildcard else key
    captures, names = _capturing(key)
    wanted = {}
    for stored in sorted(bucket.listing(prefix), key=lambda stored: natural_key(stored.key)):
        folder = os.path.dirname(stored.name)
        if wildcard and (match := captures.fullmatch(stored.key)):
            wanted[stored] = dict(zip(names, match.groups(), strict=True))
        elif not wildcard and "/." not in f"/{folder}":
            wanted[stored] = {"folder": folder} if folder else {}
    if not wanted:
        raise InputError(f"{url}: nothing found. Check it against the objects' keys.")
    return [
        InputPath(bucket.url(stored.key), labels, stored.key != key, str(copy))
        for (stored, labels), copy in zip(wanted.items(), bucket.cached(list(wanted)), strict=True)
    ]


def _in_folder(folder: str, labels: Mapping[str, str]) -> Iterator[InputPath]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Check its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted((name for name in folders if name[0] != "."), key=natural_key)
        inner = {} if parent == folder else {"folder": os.path.relpath(parent, folder)}
        # A link to a folder is not followed. It is listed, so that it is seen to be skipped.
        names += [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for name in sorted(names, key=natural_key):
            yield InputPath(os.path.join(parent, name), {**inner, **labels}, in_bulk=True)


@contextmanager
def archives_unpacked(files: Sequence[InputPath]) -> Iterator[list[InputPath]]:
    """The same files, with each archive's in its place, for the length of the block.

    An archive that lies among other files is left alone: it may be a backup of older results.
    """
    with ExitStack() as stack:
        found = _without_archives(files, stack)
        if sum(file.in_archive and not file.is_never_a_result for file in found) == 1:
            found = _without_archives(found, stack)  # CI puts a tar file into a zip file.
        yield found


def _without_archives(files: Sequence[InputPath], stack: ExitStack) -> list[InputPath]:
    only_archives = all(file.is_archive or file.is_never_a_result for file in files)
    found: list[InputPath] = []
    for file in files:
        if file.is_archive and (only_archives or not file.in_bulk) and not file.is_never_a_result:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="rbstats-"))
            found += _in_archive(file, Path(scratch))
        else:
            found.append(file)
    return found


def _in_archive(archive: InputPath, scratch: Path) -> Iterator[InputPath]:
    from rbstats.read.storage.archives import unpack_into

    made = unpack_into(Path(archive.stored_at), archive.path, scratch, limit_the_total=True)
    # macOS adds hidden files, and a folder of them.
    names = [str(n) for n in made if not any(p[0] == "." or p == "__MACOSX" for p in n.parts)]
    if not names:
        raise InputError(f"{archive.path}: the archive has no files. Pack the results again.")
    top = os.path.commonpath([os.path.dirname(name) for name in names])  # The folder packed.
    # Archives that a folder or a glob brought in are its subfolders.
    own = stem_of(archive.path) if archive.in_bulk and not archive.in_archive else ""
    for name in sorted(names, key=natural_key):
        inner = os.path.dirname(name).removeprefix(top).strip("/")
        folder = "/".join(filter(None, (archive.labels.get("folder"), own, inner)))
        labels = {**archive.labels, **({"folder": folder} if folder else {})}
        path, copy = os.path.join(archive.path, name), str(scratch / name)
        yield InputPath(path, labels, in_bulk=True, copy=copy, in_archive=True)


def _matching(pattern: str) -> Iterator[InputPath]:
    pattern = os.path.normpath(pattern)
    captures, names = _capturing(pattern)
    wildcard = re.sub(rf"\*?({_CAPTURE.pattern}\*?)+", "*", pattern)
    for path in sorted(glob.glob(wildcard, recursive=True), key=natural_key):
        match = captures.fullmatch(path)
        if names and match is None:
            continue
        labels = dict(zip(names, match.groups(), strict=True)) if match else {}
        if not os.path.isdir(path):
            # A pattern that ends in .md asks for those files, though not for a README.
            is_asked_for = pattern.endswith(_MARKDOWN) and not _NEVER_A_RESULT.fullmatch(
                stem_of(path)
            )
            yield InputPath(path, labels, in_bulk=not is_asked_for)
        elif not pattern.endswith("**"):  # That lists the files inside by itself.
            yield from _in_folder(path, labels)


def _capturing(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    """A glob as a regular expression, with one group for each distinct ``{label}``."""
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    names: list[str] = []
    parts, position = [], 0
    for token in _GLOB_PART.finditer(pattern):
        parts.append(re.escape(pattern[position : token.start()]))
        position = token.end()
        if token[1] in names:
            parts.append(f"(?:\\{names.index(token[1]) + 1})")
        elif token[1]:
            names.append(token[1])
            parts.append("([^/]+)")
        else:
            parts.append(wildcards.get(token[0], "[^/]"))
    return re.compile("".join(parts) + re.escape(pattern[position:])), names


def with_distinct_ids(runs: Sequence[Run]) -> list[Run]:
    """Ids are unique only within a file, so where files share one, put the file in front."""
    paths = {run.origin.source for run in runs}
    sources: dict[tuple[str, str], str] = {}
    if len(paths) == 1 or all(
        sources.setdefault((run.labels.get("variant", ""), run.id), run.origin.source)
        == run.origin.source
        for run in runs
    ):
        return list(runs)
    short = {path: stem_of(path) for path in paths}
    if len(set(short.values())) < len(paths):
        shared = shared_folder(paths)
        short = {path: os.path.relpath(path, shared) for path in paths}

    def distinct(run: Run) -> str:
        return short[run.origin.source] + (
            "" if run.id == stem_of(run.origin.source) else f":{run.id}"
        )

    return [run.with_fields(id=distinct(run)) for run in runs]


def with_distinct_names(batches: Sequence[Batch]) -> list[Batch]:
    """Where names collide, use as much of each path as it takes, or else a number."""
    names = [batch.name for batch in batches]
    for name in [name for name, count in Counter(names).items() if count > 1]:
        clashing = [index for index, batch in enumerate(batches) if batch.name == name]
        for depth in range(3):
            tried = [_with_folders(batches[index].path, depth) for index in clashing]
            if all(tried) and len(set(tried)) == len(tried) and not set(tried) & set(names):
                break
        else:
            tried = [f"{name} ({number})" for number in range(1, len(clashing) + 1)]
        for index, better in zip(clashing, tried, strict=True):
            names[index] = better
    return [batch.named(name) for batch, name in zip(batches, names, strict=True)]


def _with_folders(path: str, depth: int) -> str:
    folders = PurePath(path).parts[-1 - depth : -1]
    return "/".join([*folders, name_of(path)]) if path else ""
