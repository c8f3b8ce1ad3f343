"""The command line. Each command is a thin call to the manager."""

from arena_mcp.cli.app import main

__all__ = ["main"]
