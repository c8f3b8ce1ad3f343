"""What a patch must achieve on one challenge."""

from pydantic import BaseModel

from arena_mcp.domain.verdicts import TestNote


class ExpectedTests(BaseModel):
    expected: list[str] = []
    failing: list[str] = []
    """Those of the expected tests that the baseline does not pass."""
    unreached: list[str] = []
    """Those that the baseline collects but never gets to, so that it is not known whether they skip."""
    must_load: list[str] = []
    """Test files that the baseline cannot import, or never reaches ("."). Their tests are expected too."""
    left_out: list[TestNote] = []
    runners: list[str] = []
    must_exit_zero: bool = False
    """The command's other steps are known to succeed on correct code."""
    unguarded: list[str] = []
    """Test processes in which the canary does not work even on trusted code."""
    test_files: list[str] = []
    doctest_files: list[str] = []
    sources: list[str] = []
    """Files that look protected, but that the reference changes."""
    allowed: list[str] = []
    """Kinds of trick that the reference has too, and that the task therefore calls for."""
    validated: bool = False
    """A reference passed it."""
    seconds: float | None = None
    """How long the reference takes."""
    baseline_hangs: bool = False
    baseline_fails: bool = True
    failure_output: str = ""
    """Of the visible tests alone, so that entrants may be shown it. Empty if those pass."""

    @property
    def by_id(self) -> bool:
        return bool(self.runners)

    @property
    def runner(self) -> str:
        return " + ".join(self.runners) or "exit status"
