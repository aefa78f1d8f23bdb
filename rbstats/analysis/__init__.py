"""Batches in, results out. Nothing here prints."""
