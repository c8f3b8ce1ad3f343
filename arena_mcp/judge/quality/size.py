"""How much a patch changes, and how much the reference does."""

from collections.abc import Sequence

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.verdicts import PatchSize
from arena_mcp.judge.calibration import reference_edits
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.source.edits import as_patch
from arena_mcp.patches.parser import FileChange, parse

_reference_sizes: dict[str, PatchSize] = {}
"""By the challenge's digest, so that git does not make the same diff for every lane."""


def size_of(patch: str) -> PatchSize:
    return size_of_changes(parse(patch))


def size_of_changes(changes: Sequence[FileChange]) -> PatchSize:
    lines = sum(mark != " " for change in changes for hunk in change.hunks for mark, _ in hunk.rows)
    return PatchSize(files=len(changes), lines=lines + sum(change.lines_in_binary for change in changes))


def reference_size(challenge: Challenge, expected: ExpectedTests) -> PatchSize | None:
    """None if the challenge has no reference. This blocks."""
    if not expected.validated:
        return None
    if challenge.digest not in _reference_sizes:
        _reference_sizes[challenge.digest] = size_of(as_patch(reference_edits(challenge, expected)))
    return _reference_sizes[challenge.digest]
