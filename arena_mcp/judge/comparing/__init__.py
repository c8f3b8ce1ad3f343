"""Compares two runs of the same suite: which tests are the same, and which failures are."""
