"""``rbstats fetch`` and ``rbstats publish``."""

from __future__ import annotations

import os
from pathlib import Path

from rbstats.cli.arguments import Arguments
from rbstats.cli.terminal import say
from rbstats.datasets import fetch as fetching
from rbstats.datasets.manifest import fetched_beside, find_manifest, read_manifest
from rbstats.datasets.shelf import Shelf
from rbstats.render.document import printable


def fetch(arguments: Arguments) -> int:
    path, asked = find_manifest(arguments.get("manifest")), arguments.get("names", [])
    shelf = Shelf(Path(arguments.get("output", fetched_beside(path))))
    names = [name for name in asked if not name.startswith("s3://")]
    if arguments.get("list"):
        for each in read_manifest(path).datasets.values():
            print(
                printable(f"{each.name}: {each.description} ({each.size:,} bytes, {each.licence})")
            )
        return 0
    if names or not asked:
        mirror = arguments.get("mirror", os.environ.get("RBSTATS_DATA_URL", ""))
        for line in fetching.fetch(read_manifest(path), names, shelf, mirror):
            say(line)
    for url in (name for name in asked if name not in names):
        say(fetching.fetch_prefix(url, shelf))
    return 0


def publish(arguments: Arguments) -> int:
    from rbstats.datasets.publish import publish

    manifest = read_manifest(find_manifest(arguments.get("manifest")), may_be_new=True)
    facts = {k: v for k, v in arguments.items() if k in ("description", "origin", "licence")}
    path = Path(arguments["path"]) if "path" in arguments else None
    dataset = publish(manifest, arguments["name"], arguments["url"], path, facts)
    say(f"Uploaded {dataset.size:,} bytes to {dataset.url}, and recorded that in {manifest.path}.")
    return 0
