"""The least that any reader must do: msgspec into NumPy, and nothing else."""

import sys
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

runs = [
    np.fromiter(chain(*msgspec.json.decode(path.read_bytes())["requests"]["times"]), np.float64)
    for path in sorted(Path(sys.argv[1]).glob("*.json"))
]
print(sum(map(len, runs)))
