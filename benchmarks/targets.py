"""How a benchmark ends: a line for each target, and an exit status."""

from collections.abc import Mapping


def report_targets(targets: Mapping[str, bool]) -> int:
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED':>6}: {target}")
    return int(not all(targets.values()))
