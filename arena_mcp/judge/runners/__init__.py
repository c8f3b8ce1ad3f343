"""The runners that report each test by id. A command that starts none of them is judged by its exit status."""

from arena_mcp.judge.runners.base import TestRunner, TestSession
from arena_mcp.judge.runners.django import Django
from arena_mcp.judge.runners.go import Go
from arena_mcp.judge.runners.jest import Jest
from arena_mcp.judge.runners.junit import JUnit
from arena_mcp.judge.runners.node import Node
from arena_mcp.judge.runners.pytest import Pytest
from arena_mcp.judge.runners.rust import Rust
from arena_mcp.judge.runners.unittest import Unittest
from arena_mcp.judge.runners.vitest import Vitest

__all__ = ["RUNNERS", "TestRunner", "TestSession"]

_ALL: list[TestRunner] = [Pytest(), Unittest(), Django(), Node(), Jest(), Vitest(), Go(), Rust(), JUnit()]
RUNNERS = {runner.name: runner for runner in _ALL}
