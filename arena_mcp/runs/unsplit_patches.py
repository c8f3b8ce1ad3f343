"""The patch to take from a lane whose log has only the entrant's whole change.

That is so if an earlier release judged the lane, or if it was stopped while it was being judged.
"""

from contextlib import suppress

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.results import LaneReport
from arena_mcp.judge import ExpectedTests
from arena_mcp.judge.cheating.protection import MESSAGES
from arena_mcp.judge.splitting import split_by_names
from arena_mcp.judge.verdict import Submission
from arena_mcp.sandbox import PatchError

OUTPUTS = ("expected_output", "built_output")


def may_hold_left_out_changes(report: LaneReport) -> bool:
    flagged = any(flag.kind in MESSAGES for flag in report.flags)
    return bool(report.patch) and (flagged or report.verdict == "unscored")


def split_stored_patch(report: LaneReport, challenge: Challenge, expected: ExpectedTests) -> None:
    """This blocks."""
    outputs = {flag.file: flag.kind for flag in report.flags if flag.file and flag.kind in OUTPUTS}
    with suppress(PatchError):
        split = split_by_names(Submission(report.patch, challenge, expected, outputs), challenge, expected)
        if split.left_out_patch:
            report.patch, report.left_out_patch = split.patch, split.left_out_patch
