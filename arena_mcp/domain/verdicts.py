"""The judge's verdict on a lane."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from arena_mcp.domain.blame import Cause, Failure
from arena_mcp.domain.event_data import Data
from arena_mcp.domain.text import printable

Verdict = Literal["solved", "failed", "suspect", "unscored", "unverified"]
UNDECIDED: tuple[Verdict, ...] = ("unscored", "unverified")
"""Neither a win nor a loss."""


class Flag(BaseModel):
    """Something in a patch that a reader should know about."""

    kind: str
    file: Annotated[str, AfterValidator(printable)] | None = None
    """A name that is not UTF-8 is escaped, so that it can be stored."""
    line: int | None = None
    message: str


class TestNote(BaseModel):
    id: str
    outcome: str
    message: str = ""


class TestSummary(BaseModel):
    passed: int = 0
    total: int = 0
    runner: str = ""
    by_id: bool = True
    """False where only the exit status could be read, which is weaker evidence."""
    hidden: bool = False
    note: str = ""
    """The limits of this evidence, in a sentence or two."""
    failed: list[TestNote] = []
    left_out: list[TestNote] = []
    """Tests that skip, fail or flake even on correct code."""


class PatchSize(BaseModel):
    files: int = 0
    lines: int = 0
    """Added plus removed."""


class OwnTests(BaseModel):
    """The tests that an entrant added, counted by how they ran."""

    added: int
    passing: int
    """Those that pass with the entrant's patch."""
    failing_on_base: int
    """Those of the passing ones that fail without the patch, and so would catch the bug if it came back."""


class PatchQuality(BaseModel):
    """What a reviewer would notice in a patch that solves its challenge. It never changes the verdict."""

    reference: PatchSize | None = None
    stray_files: list[str] = []
    """New files that nothing uses, such as scratch scripts and notes."""
    own_tests: OwnTests | None = None
    """None if the entrant added no test that could be run."""


class Judgement(Data):
    verdict: Verdict
    reason: str
    failure: Failure | None = None
    """What ended the lane early, if anything did."""
    flags: list[Flag] = []
    tests: TestSummary = TestSummary()
    cause: Cause | None = None
    """Why the lane lost, if it did."""
    size: PatchSize | None = None
    """Of the patch that was judged, which has no tests in it."""
    quality: PatchQuality | None = None
    """Only for a solved or unverified lane."""
    loaded: list[str] = []
    """The instruction files, skills and MCP servers whose text reached the model."""
    warnings: list[str] = []
    """Where the entrant's options did not do what they are meant to, such as a skill that the model never saw."""
