"""A challenge, whatever it was made from."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

ChallengeKind = Literal["bundled", "folder", "repository", "history", "issues", "mutate", "instance", "pasted"]
NO_TEST_COMMAND = "true"
"""The test command of a repository for which none could be detected."""


class SourceCommit(BaseModel, frozen=True):
    """Where in a repository's history a challenge comes from."""

    repo: str
    """A folder, or a git URL without credentials."""
    base: str
    """The commit that entrants start from."""
    folder: str = "."
    """The part of `repo` that is the challenge."""
    fix: str | None = None
    """The commit that the reference comes from."""
    date: str | None = None
    """When the fix was made, in ISO 8601."""
    subject: str = ""
    """The first line of the fix's message. It may give the fix away, so no entrant sees it."""


class Challenge(BaseModel, frozen=True):
    """A challenge copied to a folder in the home, which nothing changes while a run uses it."""

    id: str
    title: str
    instructions: str
    language: str
    kind: ChallengeKind
    test_command: str
    setup_command: str | None = None
    build_command: str | None = None
    """Runs without network access after a patch is applied, and before the tests."""
    judge_command: str | None = None
    """What the judge runs in place of `test_command`. Entrants do not see it."""
    acceptance_tests: str | None = Field(None, exclude_if=lambda path: path is None)
    """The path of the hidden test file that a race was given as `tests`."""
    python: str | None = None
    """The version of Python to set up."""
    date: str | None = None
    """Dependencies without a lock file are resolved as of this day, in ISO 8601."""
    fail_to_pass: list[str] = []
    pass_to_pass: list[str] = []
    """If `fail_to_pass` lists any test, these two lists alone decide the verdict."""
    workdir: str = "."
    """Where the commands run, relative to the repository's root."""
    env: dict[str, str] = {}
    protected: list[str] = []
    reference_removes: list[str] = []
    """Files that the fix deletes, which laying `reference/` over the repository cannot express."""
    image: str | None = None
    """For the container sandbox."""
    origin: Path | None = None
    """The user's own folder that it was made from, which no command may see."""
    tag: str | None = None
    """The repository's latest git tag, which every fork gets. It is not part of the digest."""
    commit: SourceCommit | None = None
    warnings: list[str] = []
    failing_tests: list[str] = []
    """Those that failed without the fix when the challenge was added to a collection."""
    collection: str | None = None
    digest: str
    """Of everything that decides a verdict: the three trees, the instructions and the commands."""
    repo_digest: str
    """Of `repo/` alone."""
    folder: Path

    @property
    def judged_by(self) -> str:
        """The command that decides a verdict."""
        return self.judge_command or self.test_command

    @property
    def repo(self) -> Path:
        return self.folder / "repo"

    @property
    def hidden(self) -> Path | None:
        return self._optional("hidden")

    @property
    def reference(self) -> Path | None:
        return self._optional("reference")

    def _optional(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_dir() else None
