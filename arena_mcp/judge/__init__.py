"""The judge: works out which tests a patch must pass, and whether it passes them without cheating."""

from arena_mcp.judge.calibration import calibrate
from arena_mcp.judge.cheating.protection import is_protected
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.results import TestResult, TestRun
from arena_mcp.judge.testing import run_tests
from arena_mcp.judge.verdict import judge

__all__ = ["ExpectedTests", "TestResult", "TestRun", "calibrate", "is_protected", "is_test_file", "judge", "run_tests"]
