"""The vocabulary: requests, runs, batches, labels, metrics, units and notes."""
