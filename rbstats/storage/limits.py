"""Limits on what is read, so that a wrong file is refused before it fills the memory."""

from __future__ import annotations

import os
from dataclasses import dataclass

from rbstats.errors import UsageError


@dataclass(frozen=True)
class Limit:
    """A default, and the environment variable that changes it."""

    variable: str
    default: int

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, "").strip()
        if text and not (text.isdecimal() and int(text) > 0):
            raise UsageError(f"{self.variable} is {text!r}. Set it to a whole number above 0.")
        return int(text) if text else self.default

    def exceeded(self, problem: str) -> UsageError:
        return UsageError(
            f"{problem}. If the file is right, raise the limit: {self.variable}={self.value * 4}."
        )


FILE_MIB = Limit("RBSTATS_MAX_FILE_MIB", 1024)
