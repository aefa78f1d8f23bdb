"""The commands that write files. Each imports its work only when it is run."""

from __future__ import annotations

import inspect
import os
from pathlib import Path

import rbstats
from rbstats.cli.main import exit_status, pop_display, refuse_a_stray_waiver, say
from rbstats.cli.options import Arguments, pop_inputs
from rbstats.errors import UsageError
from rbstats.phrases import counted, listing, option, printable
from rbstats.read.load import hiding_secrets, hints_from, read


def plot(arguments: Arguments) -> None:
    from rbstats.show.figures import files
    from rbstats.show.figures.drawing import offscreen
    from rbstats.show.figures.options import Options

    inputs = pop_inputs(arguments)
    kind, output = arguments.pop("kind"), Path(arguments.pop("output"))
    force = arguments.pop("force", False)
    files.checked_suffix(output)
    draw = getattr(rbstats.plot, kind)
    known = inspect.signature(draw).parameters
    for name in arguments.keys() - known.keys() - Options.__annotations__.keys():
        raise UsageError(f"{option(name)} does not apply to plot {kind}. Leave it out.")
    with offscreen():
        files.save(draw(*inputs, **arguments), output, force=force)
    say(f"Wrote {output}.")


def report(arguments: Arguments) -> int:
    display = pop_display(arguments)
    result = rbstats.report(*pop_inputs(arguments), **arguments)
    gate = getattr(result, "gate", None)  # A summary has none.
    refuse_a_stray_waiver(display, is_gated=gate is not None)
    say(result.headline)
    say(f"Wrote report.md, report.html, figures and tables to {arguments['output']}.")
    if gate:
        say(f"Gate {gate.status}: {gate.reason}.")
    return exit_status(result, display)


def convert(arguments: Arguments) -> None:
    from rbstats.model.batch import all_runs
    from rbstats.model.findings import in_words
    from rbstats.read.convert import as_one_batch, write_batch
    from rbstats.read.screening import select

    hints = hints_from(*map(arguments.get, ("unit", "rows", "decimal", "columns")))
    inputs, output = pop_inputs(arguments), arguments["output"]
    named = [next(iter(x.items())) if isinstance(x, dict) else (None, x) for x in inputs]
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


def fetch(arguments: Arguments) -> None:
    from rbstats.data.fetch import FetchedFolder, fetch, fetch_prefix
    from rbstats.data.manifest import find_manifest, read_manifest

    path, asked = find_manifest(arguments.get("manifest")), arguments.get("names", [])
    output = Path(arguments.get("output", FetchedFolder.beside(path).path))
    folder = FetchedFolder(output, force=arguments.get("force", False))
    names = [name for name in asked if not name.startswith("s3://")]
    if arguments.get("list"):
        for x in read_manifest(path).datasets.values():
            print(printable(f"{x.name}: {x.description} ({x.size:,} bytes, {x.licence})"))
        return
    with hiding_secrets():
        if names or not asked:
            mirror = arguments.get("mirror", os.environ.get("RBSTATS_DATA_URL", ""))
            for line in fetch(read_manifest(path), names, folder, mirror):
                say(line)
        for url in (name for name in asked if name not in names):
            say(fetch_prefix(url, folder))


def publish(arguments: Arguments) -> None:
    from rbstats.data.manifest import find_manifest, read_manifest
    from rbstats.data.publish import publish, to_share

    manifest = read_manifest(find_manifest(arguments.get("manifest")), may_be_new=True)
    facts = {k: v for k, v in arguments.items() if k in ("description", "origin", "licence")}
    path, force = arguments.get("path"), arguments.get("force", False)
    with hiding_secrets():
        content = None if path is None else to_share(Path(path), force=force)
        if content and content.private:
            say(f"Left out {listing(content.private)}, which may hold a command as it was typed.")
        dataset = publish(manifest, arguments["name"], arguments["url"], content, facts)
    say(f"Uploaded {dataset.size:,} bytes to {dataset.url}, and recorded that in {manifest.path}.")
