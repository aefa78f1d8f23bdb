"""Where a run came from: the machine, the Ruby, and what the experiment varied."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import psutil

from rbstats import __version__
from rbstats.phrases import counted
from rbstats.recording.commands import fill
from rbstats.recording.experiment import Variant
from rbstats.recording.workspace import RunContext

_RUBY = re.compile(r"(?:j|truffle)?ruby[\d.]*")
_RUBY_TOOLS = ("bundle", "rake", "rails")
_JIT_SWITCHES = ("RUBYOPT", "RUBY_YJIT_ENABLE", "RUBY_ZJIT_ENABLE")


def machine() -> dict[str, object]:
    """What a reader needs to know of the machine, without its name."""
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(":")[2].strip()
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor,
        "cores": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        "rbstats": __version__,
    }


def machine_in_words() -> str:
    facts = machine()
    cores, memory = counted(os.cpu_count() or 1, "core"), f"{facts['memory_gib']} GiB"
    return ", ".join(str(x) for x in (facts["processor"], cores, memory, facts["system"]) if x)


def ruby_version(context: RunContext, programs: Iterable[str]) -> str:
    """``ruby -v`` of the Ruby that was seen running, or else that the command names."""
    env = {k: v for k, v in context.environment().items() if k not in _JIT_SWITCHES}
    words = (
        word for word in fill(context.variant.measured, context.values).split() if "=" not in word
    )
    first = next((word for word in words if word not in ("exec", "env")), "")
    named = "ruby" if os.path.basename(first) in _RUBY_TOOLS else first
    for program in (*programs, named):
        if _RUBY.fullmatch(os.path.basename(program)):
            path = str(context.cwd / program) if "/" in program else program
            if found := shutil.which(path, path=env.get("PATH")):
                # A version manager's shim picks by folder and environment.
                kept = {k: v for k, v in env.items() if not k.startswith(("RBSTATS_", "PORT"))}
                return _printed_version(found, context.cwd, tuple(kept.items()))
    return ""


@lru_cache(maxsize=64)
def _printed_version(ruby: str, cwd: Path, env: tuple[tuple[str, str], ...]) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.run(
            [ruby, "--version"], cwd=cwd, env=dict(env), capture_output=True, timeout=30, check=True
        )
        return printed.stdout.decode(errors="replace").strip().partition("\n")[0][:200]
    return ""


def varied(variants: Sequence[Variant]) -> tuple[str, ...]:
    """What the experiment itself sets apart, so that a difference in it is no surprise."""

    def differ(settings: Iterable[object]) -> bool:
        return len(set(map(repr, settings))) > 1

    commands = differ(fill(v.measured, v.fixed_values()) for v in variants)
    meant = {
        "ruby": commands or differ((v.env, v.labels, v.matrix) for v in variants),
        "commit": differ((v.git, v.cwd) for v in variants),
        "command": commands,
    }
    return tuple(name for name, is_meant in meant.items() if is_meant)
