"""What a patch must achieve on one challenge."""

from pydantic import BaseModel

from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge.results import Parts

TIME_FACTOR = 10
"""How many times longer than trusted code a patch may take over the whole suite."""


class KnownFailures(BaseModel):
    """How the test command fails on trusted code, apart from its tests. A patch is not blamed for these."""

    errors: list[str] = []
    complaints: list[str] = []
    """Lines of output about low coverage or leaks."""
    exit_codes: list[int] = []
    unexplained_exit_codes: list[int] = []
    """Those that no failing test accounts for."""


class ExpectedTests(BaseModel):
    expected: list[str] = []
    failing: list[str] = []
    """The expected tests that the baseline does not pass."""
    listed: bool = False
    """The challenge lists its tests. Other tests, other errors and the exit status do not count."""
    unreached: list[str] = []
    """Tests that the baseline collects but never runs, so they may turn out to be skipped."""
    must_load: list[str] = []
    """Test files that the baseline cannot import, or never reaches ("."). Their tests are expected too."""
    left_out: list[TestNote] = []
    unchecked: list[str] = []
    """The left-out tests that the baseline fails. Nothing shows whether a patch fixes them."""
    refusal: str = ""
    """Names the left-out tests that the sandbox refuses, and the remedy."""
    flaky: list[str] = []
    """Expected tests that passed in only some runs of the same code."""
    flaky_exit: bool = False
    """The reference's exit status was 0 in only some runs."""
    order: list[str] = []
    """The expected and left-out tests in the order they were reported, which identifies a test whose id changes."""
    unstable_ids: list[str] = []
    """Tests whose ids were seen to change from run to run."""
    parts: dict[str, Parts] | None = None
    """How many subtests each test runs and skips on trusted code. None in runs stored before this was recorded."""
    known: KnownFailures = KnownFailures()
    runners: list[str] = []
    must_exit_zero: bool = False
    """The test command must exit with 0, because its other steps should succeed on correct code."""
    hides_exit_status: bool = False
    """The test command exits with 0 even when tests fail, as `pytest | tee log` does."""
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
    """How long the slower of the baseline and the reference takes, not counting a hang."""
    baseline_hangs: bool = False
    baseline_fails: bool = True
    unverified: bool = False
    """The race has a task of its own, and no test checks it."""
    no_visible_tests: bool = False
    """The test command finds no tests among the files that entrants get."""
    failure_output: str = ""
    """The baseline's output for the visible tests only, which entrants may see. Empty if those tests pass."""
    visible_failures: list[TestNote] = []
    """The tests that fail in that output, and the files that cannot be loaded, each with its message."""

    def time_limit(self, timeout: float) -> float:
        """The most seconds that a whole run may take, even if tests keep finishing."""
        # Only a reference measures the tests that the baseline fails at once, and the steps that it never reaches.
        return TIME_FACTOR * (self.seconds or 0) + timeout * (1 if self.validated else TIME_FACTOR)

    @property
    def has_no_tests(self) -> bool:
        return self.no_visible_tests and not self.baseline_fails and not self.expected

    @property
    def only_exit_fails(self) -> bool:
        """No test has to be fixed, so only an exit status of 0 shows that a patch has fixed anything."""
        return self.baseline_fails and self.must_exit_zero and not self.failing and not self.must_load

    @property
    def unchecked_warning(self) -> str:
        if not self.unchecked:
            return self.refusal
        why = "the reference does not pass reliably" if self.validated else "pass only some of the time"
        return (
            f"The verdicts leave out {count(len(self.unchecked), 'test')} that the baseline fails"
            f" ({one_line(', '.join(self.unchecked), 200)}). Tests that {why} are not checked. {self.refusal}"
        ).rstrip()

    @property
    def by_id(self) -> bool:
        return bool(self.runners)

    @property
    def runner(self) -> str:
        return " + ".join(self.runners) or "exit status"
