"""Turning malformed or missing tool calls into ones that can be run."""
