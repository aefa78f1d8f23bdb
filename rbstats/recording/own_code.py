"""Each side runs its own code, Ruby and databases, and shows that it did."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from rbstats.errors import UsageError
from rbstats.read.git import Repository
from rbstats.recording.revisions import Revision

_RUBY_FOLDERS = (
    "~/.rbenv/versions/{number}", "~/.asdf/installs/ruby/{number}", "~/.rubies/{name}",
    "~/.local/share/mise/installs/ruby/{number}", "~/.rvm/rubies/{name}", "/opt/rubies/{name}",
    "$RBENV_ROOT/versions/{number}", "$RUNNER_TOOL_CACHE/Ruby/{number}/*",
)  # fmt: skip
_CODE = re.compile(r"\.(rb|ru|rake|erb|haml|slim|so|bundle|jar|py|js|sh|lock|yml)$|^Gemfile$")
_NO_CODE_IN = re.compile(r"\..*|log|tmp|node_modules|vendor|storage|coverage|__pycache__")
_MOST_FILES = 20_000


@dataclass(frozen=True)
class Proof:
    """What a Ruby process wrote as it ended. ``root`` is a server's, and else empty."""

    ruby: str
    root: str
    files: list[str]  # Its Gemfile, its script and all that it required.


def proofs_in(path: Path) -> list[Proof]:
    """The process that loaded most comes first."""
    records = os.fsdecode(path.read_bytes()).split("\0\0\n") if path.exists() else []
    parts = [each.split("\0") for each in records if each.count("\0") > 1]
    found = [Proof(re.sub(r" \+\w*JIT\b", "", ruby), root, files) for ruby, root, *files in parts]
    return sorted(found, key=lambda proof: -len(proof.files))


@dataclass(frozen=True)
class Worktree:
    """A revision, checked out. ``folder`` is what the user's own folder is in it."""

    revision: Revision
    folder: Path

    @cached_property
    def _tops(self) -> tuple[str, str]:
        """Of the user's checkout, and of this one."""
        mine, own = (
            Repository(each).git("rev-parse", "--show-toplevel")
            for each in (self.revision.folder, self.folder)
        )
        return mine, own

    @cached_property
    def _tracked(self) -> set[str]:
        """Its files and their folders, each as ``/lib/a.rb``; the top is empty."""
        names = Repository(self._tops[1]).git("ls-files", "-z").split("\0")
        return {"", *(f"/{x}" for name in names if name for x in (name, *Path(name).parents[:-1]))}

    @cached_property
    def _path_into_the_checkout(self) -> re.Pattern[str]:
        """By its real name, or by the link through which the shell came there."""
        mine = self._tops[0]
        below = os.path.relpath(self.revision.folder, mine)
        linked = os.path.normpath(
            os.path.join(os.environ.get("PWD", mine), os.path.relpath(".", below))
        )
        tops = [mine, linked] if os.path.realpath(linked) == mine else [mine]
        top = "|".join(map(re.escape, tops))
        return re.compile(rf"""(?<![^\s'"=:,(I])(?:{top})(/[^\s'":;&|<>(),]*)?(?![\w.-])""")

    def relocated(self, text: str) -> str:
        """With each path into the user's checkout, as in ``BUNDLE_GEMFILE``, led into this one."""

        def moved(found: re.Match[str]) -> str:
            rest = found[1] or ""
            return self._tops[1] + rest if rest.rstrip("/") in self._tracked else found[0]

        return self._path_into_the_checkout.sub(moved, text)

    def shows_its_code(self, proofs: Sequence[Proof], side: str) -> bool:
        """Whether Ruby loaded anything of it. To have loaded another copy instead is an error."""
        mine, own = self._tops
        roots = [os.path.realpath(proof.root) for proof in proofs if proof.root]
        loaded = [*roots, *(name for proof in proofs for name in proof.files)]
        others = [name for name in loaded if not f"{name}/".startswith(f"{own}/")]
        for name in others:
            if name.startswith(mine) and name.removeprefix(mine) in self._tracked:
                raise UsageError(
                    f"{side} loaded {name} from your own checkout, and not from its revision. "
                    "Make the path that leads there a relative one."
                )
        if roots and others == loaded:
            raise UsageError(
                f"{side} served the app in {roots[0]}, and nothing of its revision. Start the "
                "server in the folder that it is given, without `cd`."
            )
        return others != loaded

    @cached_property
    def ruby_wanted(self) -> str:
        """As in ``ruby-3.4.1``; empty if it names none."""
        for folder in (self.folder, Path(self._tops[1])):
            for name, before in ((".ruby-version", ""), (".tool-versions", r"ruby\s+")):
                with suppress(OSError):
                    text = (folder / name).read_text(errors="replace")
                    if found := re.search(rf"(?m)^\s*{before}([a-z]+-)?(\d+(?:\.\d+)*)", text):
                        return (found[1] or "ruby-") + found[2]
        return ""

    def has_wanted_ruby(self, description: str) -> bool:
        return bool(
            re.match(rf"{re.escape(self.ruby_wanted)}(?!\d)", description.replace(" ", "-"))
        )

    def installed_ruby(self) -> Path | None:
        """The `bin` folder of the Ruby that it names, where a version manager would have it."""
        name = self.ruby_wanted
        for pattern in _RUBY_FOLDERS if name else ():
            place = pattern.format(name=name, number=name.removeprefix("ruby-"))
            if (place := os.path.expandvars(os.path.expanduser(place))).startswith("/"):
                for ruby in Path("/").glob(f"{place[1:]}/bin/ruby"):
                    return ruby.parent
        return None


def database_urls(url: str, word: str, app: Path) -> dict[str, str]:
    """A side's own name for each database of a Rails app. ``DATABASE_URL`` sets only the first."""
    parts, written = urlsplit(url), ""
    with suppress(OSError):
        written = (app / "config/database.yml").read_text(errors="replace")

    def named(*suffixes: str) -> str:
        path = "_".join([parts.path.strip("/") or "rbstats", word, *suffixes])
        return f"{parts.scheme}://{parts.netloc}/{path}" + (
            f"?{parts.query}" if parts.query else ""
        )

    urls = {"DATABASE_URL": named()}
    # The file is ERB, so no YAML reader could take it.
    entries = dict(
        re.findall(r"(?m)^  (\w+): *(?:&\w+ *)?(?:#.*)?\n((?:    .*\n|\s*\n)*)", f"{written}\n")
    )
    for name, body in entries.items():
        if not re.search(r"(?m)^    (<<|database|url|adapter):", body):
            continue
        source = name
        if re.search(r"replica: *true", body):
            source = max(
                (x for x in entries if x != name and name.startswith(x)), key=len, default="primary"
            )
        urls[f"{name.upper()}_DATABASE_URL"] = named() if source == "primary" else named(source)
    return urls


def code_digests(folder: Path, named: Iterable[str]) -> dict[str, str]:
    """Of the scripts, libraries and programs in a folder, and of those that a command names."""

    def within(top: Path) -> Iterator[Path]:
        for parent, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if not _NO_CODE_IN.fullmatch(name))
            yield from (Path(parent, name) for name in sorted(names))

    digests = {}
    for path in (*(folder / name for name in named), *islice(within(folder), _MOST_FILES)):
        with suppress(OSError, ValueError):
            if path.is_file() and (_CODE.search(path.name) or os.access(path, os.X_OK)):
                with open(path, "rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                digests[str(path).removeprefix(f"{folder}/")] = digest[:16]
    return digests
