"""Bytes in and out: bounded, verified and atomic."""
