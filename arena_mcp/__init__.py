"""Arena races coding agents on identical, isolated forks of a failing repository and judges their patches."""

from arena_mcp import compat

__version__ = "0.2.0"

compat.install()
