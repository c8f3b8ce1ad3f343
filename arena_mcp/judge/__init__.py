"""Verdicts: which tests a patch must pass, and whether it honestly does."""

from arena_mcp.judge.exam import Exam
from arena_mcp.judge.examiner import set_exam
from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.protection import is_protected
from arena_mcp.judge.results import TestResult, TestRun
from arena_mcp.judge.testing import run_tests
from arena_mcp.judge.verdict import judge

__all__ = ["Exam", "TestResult", "TestRun", "is_protected", "is_test_file", "judge", "run_tests", "set_exam"]
