"""What a patch must achieve on one challenge."""

from pydantic import BaseModel

from arena_mcp.domain.verdicts import TestNote


class ExpectedTests(BaseModel):
    expected: list[str] = []
    failing: list[str] = []
    """The expected tests that the baseline does not pass."""
    unreached: list[str] = []
    """Tests that the baseline collects but never runs, so they may turn out to be skipped."""
    must_load: list[str] = []
    """Test files that the baseline cannot import, or never reaches ("."). Their tests are expected too."""
    left_out: list[TestNote] = []
    runners: list[str] = []
    must_exit_zero: bool = False
    """The test command must exit with 0, because its other steps should succeed on correct code."""
    unguarded: list[str] = []
    """Test processes in which the canary does not work even on trusted code."""
    test_files: list[str] = []
    doctest_files: list[str] = []
    sources: list[str] = []
    """Files that look protected, but that the reference changes."""
    allowed: list[str] = []
    """Kinds of trick that the reference also uses, which are therefore part of the task."""
    validated: bool = False
    """The challenge has a reference, and it passes these tests."""
    seconds: float | None = None
    """How long the reference takes."""
    baseline_hangs: bool = False
    baseline_fails: bool = True
    failure_output: str = ""
    """The baseline's output for the visible tests only, which entrants may see. Empty if those tests pass."""
    visible_failures: list[TestNote] = []
    """The tests that fail in that output, and the files that cannot be loaded, each with its message."""

    @property
    def by_id(self) -> bool:
        return bool(self.runners)

    @property
    def runner(self) -> str:
        return " + ".join(self.runners) or "exit status"
