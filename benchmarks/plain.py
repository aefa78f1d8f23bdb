"""The script that a user would write: json, pandas and SciPy."""

import json
import sys
from pathlib import Path

import pandas as pd
from scipy import stats

rows, frames = [], []
for path in sorted(Path(sys.argv[1]).glob("*.json")):
    run = json.loads(path.read_text())
    threads = run["requests"]["times"]
    variant = run["environment"]["env-LD_PRELOAD"] or "none"
    latencies = [time for thread in threads for time in thread]
    frames.append(pd.DataFrame({"variant": variant, "run": path.stem, "latency": latencies}))
    rows.append({"variant": variant, "throughput": len(latencies) / max(map(sum, threads))})

requests, runs = pd.concat(frames), pd.DataFrame(rows)
print(requests.groupby("variant").latency.quantile([0, 0.1, 0.5, 0.9, 0.99, 1]))
(_, baseline), *candidates = runs.groupby("variant").throughput
for name, values in candidates:
    print(name, values.median() / baseline.median(), stats.mannwhitneyu(baseline, values).pvalue)
