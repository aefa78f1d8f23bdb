"""Bytes to screened batches: storage, formats and loading."""
