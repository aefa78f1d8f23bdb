"""``sweep``: a metric against concurrency, threads or processes."""
