"""`rbstats memory` beside `heapy diff`: `python benchmarks/heap_dumps.py [DUMP DUMP]`.

Without arguments, Ruby makes two dumps of a simulated app. Without heapy (Debian's ruby-heapy),
the yardstick is a Ruby script that parses each line and counts.
"""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from run import RBSTATS, peak_mib, seconds
from targets import report_targets

LEAST_SPEED, REPEATS = 3, 3
MAKE = """
require "objspace"
ObjectSpace.trace_object_allocations_start
Order = Struct.new(:number, :customer, :lines)
ORDERS = []
source = '->(n) { Order.new(n, %(customer #{n}), [{ item: %(item #{n}) }]) }'
order = eval(source, binding, "/srv/shop/releases/20260131090000/app/models/order.rb")
ARGV.zip([135_000, 15_000]) do |path, count|
  count.times { |n| ORDERS << order.call(n) }
  GC.start
  File.open(path, "w") { |file| ObjectSpace.dump_all(output: file) }
end
"""
PLAIN = """
require "json"
counts = Hash.new(0)
ARGV.each do |path|
  File.foreach(path) { |line| counts[JSON.parse(line).values_at("class", "file", "line")] += 1 }
end
"""


def compare(dumps: list[str]) -> int:
    other = "heapy diff" if shutil.which("heapy") else "plain Ruby"
    yardstick = other.split() if other == "heapy diff" else ["ruby", "-e", PLAIN]
    commands = {"rbstats memory": [*RBSTATS, "memory", *dumps], other: [*yardstick, *dumps]}
    peak = peak_mib(commands["rbstats memory"])  # This also fills the disk cache.
    turns = [[seconds(command) for command in commands.values()] for _ in range(REPEATS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    sizes = [Path(dump).stat().st_size / 2**20 for dump in dumps]
    print(f"Dumps of {sizes[0]:.0f} and {sizes[1]:.0f} MiB")
    print(f"rbstats memory: {ours:.2f} s, {peak:.0f} MiB; {other}: {theirs:.2f} s")
    targets = {
        f"{theirs / ours:.1f} times as quick (at least {LEAST_SPEED})": theirs
        >= LEAST_SPEED * ours,
        f"{peak:.0f} MiB of memory (under {sum(sizes):.0f})": peak < sum(sizes),
    }
    return report_targets(targets)


def main(dumps: list[str]) -> int:
    if len(dumps) not in (0, 2) or not shutil.which("ruby"):
        sys.exit("This needs Ruby, and either two dumps or none.")
    with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
        if not dumps:
            dumps = [str(Path(scratch, name)) for name in ("before.json", "after.json")]
            subprocess.run([str(shutil.which("ruby")), "-e", MAKE, *dumps], env={}, check=True)
        return compare(dumps)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
