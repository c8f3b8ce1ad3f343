"""A challenge, whatever it was made from."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

ChallengeKind = Literal["bundled", "folder", "repository", "history", "mutate", "pasted"]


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
    collection: str | None = None
    digest: str
    """Of everything that decides a verdict: the three trees, the instructions and the commands."""
    repo_digest: str
    """Of `repo/` alone."""
    folder: Path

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
