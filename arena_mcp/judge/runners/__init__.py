"""The runners that report each test by id. A command that starts none of them is judged by its exit status."""

from arena_mcp.judge.runners.base import TestRunner, TestSession
from arena_mcp.judge.runners.go import Go
from arena_mcp.judge.runners.javascript import Ava, Jest, Mocha, Node, Tape, Vitest
from arena_mcp.judge.runners.junit import JUnit
from arena_mcp.judge.runners.python import Django, Pytest, Unittest
from arena_mcp.judge.runners.rust import Rust
from arena_mcp.judge.runners.tap import Tap

__all__ = ["FORMATS", "RUNNERS", "TestRunner", "TestSession"]

_ALL = (Pytest, Unittest, Django, Node, Jest, Vitest, Mocha, Ava, Tape, Go, Rust, JUnit, Tap)
RUNNERS: dict[str, TestRunner] = {runner.name: runner() for runner in _ALL}
FORMATS = {JUnit.name, Tap.name}
"""Formats that any program can write, the code under test included. They are read only if no runner reports."""
