"""The judge's verdict on a lane."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

from arena_mcp.domain.blame import Failure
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


class Judgement(Data):
    verdict: Verdict
    reason: str
    failure: Failure | None = None
    """What ended the lane early, if anything did."""
    flags: list[Flag] = []
    tests: TestSummary = TestSummary()
