"""``rbstats record``: run an experiment in shuffled blocks, and save each run."""
