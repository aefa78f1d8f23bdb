"""The script that a user would write for a table of requests: pandas and SciPy."""

import sys

import pandas as pd
from scipy import stats

requests = pd.read_csv(sys.argv[1])
requests["end_s"] = requests.start_s + requests.latency_s
runs = requests.groupby(["variant", "run"]).agg(
    count=("latency_s", "size"),
    first=("start_s", "min"),
    last=("end_s", "max"),
    worst_status=("status", "max"),
)
runs = runs[runs.worst_status < 500]
throughput = runs["count"] / (runs["last"] - runs["first"])

print(requests.groupby("variant").latency_s.quantile([0, 0.1, 0.5, 0.9, 0.99, 1]))
(_, baseline), *candidates = throughput.groupby("variant")
for name, values in candidates:
    print(name, values.median() / baseline.median(), stats.mannwhitneyu(baseline, values).pvalue)
