"""``rbstats fetch`` and ``rbstats publish``."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, command
from rbstats.errors import RbstatsError
from rbstats.phrases import listing, printable


@contextmanager
def _hiding_secrets() -> Iterator[None]:
    """An error names its URL, which may hold a password or a signature."""
    try:
        yield
    except RbstatsError as error:
        from rbstats.model.secrets import without_secrets

        raise type(error)(without_secrets(str(error))) from None


@_hiding_secrets()
def fetch(arguments: Arguments) -> int:
    from rbstats.data import fetch as fetching
    from rbstats.data.manifest import fetched_beside, find_manifest, read_manifest

    path, asked = find_manifest(arguments.get("manifest")), arguments.get("names", [])
    output = Path(arguments.get("output", fetched_beside(path)))
    folder = fetching.FetchedFolder(output, force=arguments.get("force", False))
    names = [name for name in asked if not name.startswith("s3://")]
    if arguments.get("list"):
        for each in read_manifest(path).datasets.values():
            print(
                printable(f"{each.name}: {each.description} ({each.size:,} bytes, {each.licence})")
            )
        return 0
    if names or not asked:
        mirror = arguments.get("mirror", os.environ.get("RBSTATS_DATA_URL", ""))
        for line in fetching.fetch(read_manifest(path), names, folder, mirror):
            say(line)
    for url in (name for name in asked if name not in names):
        say(fetching.fetch_prefix(url, folder))
    return 0


@_hiding_secrets()
def publish(arguments: Arguments) -> int:
    from rbstats.data.manifest import find_manifest, read_manifest
    from rbstats.data.publish import publish
    from rbstats.data.sharing import to_share

    manifest = read_manifest(find_manifest(arguments.get("manifest")), may_be_new=True)
    facts = {k: v for k, v in arguments.items() if k in ("description", "origin", "licence")}
    content = None
    if "path" in arguments:
        content = to_share(Path(arguments["path"]), force=arguments.get("force", False))
        if content.private:
            say(f"Left out {listing(content.private)}, which may hold a command as it was typed.")
    dataset = publish(manifest, arguments["name"], arguments["url"], content, facts)
    say(f"Uploaded {dataset.size:,} bytes to {dataset.url}, and recorded that in {manifest.path}.")
    return 0


def add_commands(commands: Commands) -> None:
    _add_fetch(commands)
    _add_publish(commands)


def _add_fetch(commands: Commands) -> None:
    parser = command(
        commands,
        "fetch",
        "verify and unpack data sets",
        """
        rbstats fetch
        rbstats fetch allocators --from s3://BUCKET/PREFIX
        rbstats fetch s3://BUCKET/PREFIX
        """,
        operands="[NAME...]",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a data set (default: all), or an S3 prefix")
    options.add_manifest(parser)
    add("-o", "--output", metavar="DIR", help="(default: `fetched`, beside the manifest)")
    add("--from", dest="mirror", metavar="URL", help="get all from here (or set RBSTATS_DATA_URL)")
    add("--force", action="store_true", help="also replace others' files, and edited ones")
    add("--list", action="store_true", help="list the data sets, and stop")
    parser.set_defaults(run=fetch)


def _add_publish(commands: Commands) -> None:
    parser = command(
        commands,
        "publish",
        "upload a data set to S3, and record it in the manifest",
        """
        rbstats publish allocators s3://BUCKET/PREFIX
        rbstats publish our-app s3://BUCKET/PREFIX --path runs/ --licence CC0-1.0
        """,
        operands="NAME s3://BUCKET/PREFIX",
    )
    add = parser.add_argument
    add("name", metavar="NAME", help="the data set's name in the manifest")
    add("url", metavar="s3://BUCKET/PREFIX", help="where to put it")
    add("--path", metavar="PATH", help="the file or folder, for a new data set or new content")
    options.add_manifest(parser)
    add("--description", metavar="TEXT", help="what was measured")
    add("--origin", metavar="TEXT", help="who measured it, and where")
    add("--licence", metavar="TEXT", help="on what terms others may use it")
    add("--force", action="store_true", help="also share what only looks like a secret")
    parser.set_defaults(run=publish)
