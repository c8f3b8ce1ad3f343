"""Calibration: runs the baseline and the reference before a race to find the tests that a patch must pass."""

from arena_mcp.judge.calibration.cache import calibrate
from arena_mcp.judge.calibration.runs import MAX_OUTPUT, reference_edits

__all__ = ["MAX_OUTPUT", "calibrate", "reference_edits"]
