"""Telling from a repository's files what it is written in, how to install it and how to test it."""

from arena_mcp.catalog.detect.project import detect, detect_language, is_dependency_file, language_of, needs_tags

__all__ = ["detect", "detect_language", "is_dependency_file", "language_of", "needs_tags"]
