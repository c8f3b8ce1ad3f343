"""Isolation: a snapshot of each challenge, a fork of it for each lane, and confined commands in that."""

from arena_mcp.patches.parser import PatchError
from arena_mcp.sandbox.base import Sandbox
from arena_mcp.sandbox.choice import choose_sandbox
from arena_mcp.sandbox.host.programs import toolchains, which
from arena_mcp.sandbox.processes.commands import Completed
from arena_mcp.sandbox.snapshots.snapshot import Snapshot, snapshot
from arena_mcp.sandbox.storage import forget, prune, sweep
from arena_mcp.sandbox.workspace import Spawned, Workspace

__all__ = [
    "Completed",
    "PatchError",
    "Sandbox",
    "Snapshot",
    "Spawned",
    "Workspace",
    "choose_sandbox",
    "forget",
    "prune",
    "snapshot",
    "sweep",
    "toolchains",
    "which",
]
