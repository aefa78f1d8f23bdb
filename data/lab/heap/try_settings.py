"""Try the settings that `memory` suggests: `python data/lab/heap/try_settings.py RUBY...`."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import rbstats

WORK = """
require "json"
require ARGV[0]
app, records = App.new, Array.new(50_000) { |id| { id: id, name: "name #{id}" } }
1500.times { app.call("PATH_INFO" => "/page") }
stat = GC.stat.merge(peak_kb: File.read("/proc/self/status")[/VmHWM:\\s+(\\d+)/, 1].to_i)
stat[:stat_heap] = GC.stat_heap if GC.respond_to?(:stat_heap)
puts JSON.generate(stat.merge(ruby: RUBY_VERSION))
"""
APP = Path(__file__).resolve().parents[1] / "rack" / "app.rb"


def run(ruby: str, settings: Mapping[str, int]) -> str:
    environment = {name: str(value) for name, value in settings.items()}
    return subprocess.check_output([ruby, "-e", WORK, APP], env=environment, text=True)


def main(rubies: list[str]) -> None:
    print("| Ruby | Peak RSS, MiB | Collections |\n|---|--:|--:|")
    for ruby in rubies:
        with tempfile.TemporaryDirectory() as scratch:
            saved = Path(scratch, "gc_stat.json")
            saved.write_text(plain := run(ruby, {}))
            heap = rbstats.memory(saved).batches[0].heap
        assert heap is not None
        before, after = json.loads(plain), json.loads(run(ruby, heap.settings))
        sizes = f"{before['peak_kb'] / 1024:.0f} to {after['peak_kb'] / 1024:.0f}"
        print(f"| {before['ruby']} | {sizes} | {before['count']} to {after['count']} |")


if __name__ == "__main__":
    main(sys.argv[1:])
