"""The commands that store runs and move them: ``convert``, ``fetch`` and ``publish``."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbstats.cli import options
from rbstats.cli.main import say
from rbstats.cli.options import Arguments, Commands, Option, command, switch
from rbstats.errors import RbstatsError
from rbstats.phrases import counted, listing, printable


def convert(arguments: Arguments) -> int:
    from rbstats.model.batch import all_runs
    from rbstats.model.findings import in_words
    from rbstats.read.convert import as_one_batch, write_batch
    from rbstats.read.load import hints_from, read, select

    hints = hints_from(
        arguments.get("unit"),
        arguments.get("rows"),
        arguments.get("decimal"),
        arguments.get("columns"),
    )
    named, output = options.pop_named_inputs(arguments), arguments["output"]
    batches = [read(path, name=name, hints=hints) for name, path in named]
    chosen = select(batches, arguments.get("where", {}))
    batch = as_one_batch(chosen, output, named=any(name for name, _ in named))
    sources = [run.origin.source for run in all_runs(batches)]
    write_batch(batch, output, sources, force=arguments.get("force", False))
    for note in in_words(batch.findings):
        say(note.message)
    of = f" of {len(batch.variants)} variants" if len(batch.variants) > 1 else ""
    place = "stdout" if output == "-" else output
    say(f"Wrote {counted(len(batch.members), 'run')}{of} to {place}.")
    return 0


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
    file = options.output("FILE", "the file to write; gzipped if it ends in .gz; - for stdout")
    command(
        commands,
        "convert",
        "save any input as rbstats' own batch JSON",
        """
        rbstats convert results/baseline -o a.json
        rbstats convert old=old.csv new=new.csv -o both.json.gz
        """,
        operands="INPUT... -o FILE",
        takes=[*options.FILES, file, options.FORCE],
        run=convert,
    )
    manifest = Option("--manifest", "FILE", "(default: data/manifest.json)")
    command(
        commands,
        "fetch",
        "verify and unpack data sets",
        """
        rbstats fetch
        rbstats fetch allocators --from s3://BUCKET/PREFIX
        rbstats fetch s3://BUCKET/PREFIX
        """,
        operands="[NAME...]",
        takes=[
            Option("names", "NAME", "a data set (default: all), or an S3 prefix", nargs="*"),
            manifest,
            Option("-o --output", "DIR", "(default: `fetched`, beside the manifest)"),
            Option("--from", "URL", "get all from here (or set RBSTATS_DATA_URL)", dest="mirror"),
            options.FORCE,
            switch("--list", "list the data sets, and stop"),
        ],
        run=fetch,
    )
    command(
        commands,
        "publish",
        "upload a data set to S3, and record it in the manifest",
        """
        rbstats publish allocators s3://BUCKET/PREFIX
        rbstats publish our-app s3://BUCKET/PREFIX --path runs/ --licence CC0-1.0
        """,
        operands="NAME s3://BUCKET/PREFIX",
        takes=[
            Option("name", "NAME", "the data set's name in the manifest"),
            Option("url", "s3://BUCKET/PREFIX", "where to put it"),
            Option("--path", "PATH", "the file or folder, for a new data set or new content"),
            manifest,
            Option("--description", "TEXT", "what was measured"),
            Option("--origin", "TEXT", "who measured it, and where"),
            Option("--licence", "TEXT", "on what terms others may use it"),
            switch("--force", "also share what only looks like a secret"),
        ],
        run=publish,
    )
