"""The tests that a race's entrants added, each run on the base and on every patch."""

from collections.abc import Sequence

from pydantic import BaseModel

from arena_mcp.domain.event_data import Data


class CrossTest(BaseModel):
    test: str
    author: int
    """The lane that added it."""
    on_base: str
    """`passed`, `failed`, `skipped`, `expected_failure` or `not_run`."""
    on_lanes: dict[int, str]
    """The outcome on each lane's patch, the author's included."""
    disagree: bool = False
    """Of the patches that are `solved` or `unverified`, one passes it and another fails it."""
    messages: dict[int, str] = {}
    """Why it fails on a lane."""


class CrossTests(Data):
    cross_tests: list[CrossTest] = []
    """Those on which patches disagree come first."""
    cross_test_notes: list[str] = []
    """Which tests could not be run, or are not listed."""


def lanes_of(tests: Sequence[CrossTest]) -> list[int]:
    return sorted({lane for test in tests for lane in test.on_lanes})
