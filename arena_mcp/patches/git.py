"""Running the host's git on folders that Arena made, with nobody's configuration, attributes or hooks."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from arena_mcp.domain.errors import ArenaError, InternalError

cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
"""Setting this event kills a git that is running in the same context. `sandbox.trees.off_loop` provides it."""

_POLL_SECONDS = 0.05
_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
"""git's whole environment: it inherits nothing, not even HOME."""
# The repository lasts for one patch, so its objects are not worth compressing or flushing to disk.
_SCRATCH_CONFIG = """\
[core]
\tfsync = none
\tprotectNTFS = false
\tprotectHFS = false
[pack]
\tcompression = 0
[fastimport]
\tunpackLimit = 0
"""


class PatchGitError(InternalError):
    """git failed for a reason other than the content of a patch."""


def run_git(
    git_folder: Path, work_tree: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}
) -> subprocess.CompletedProcess[bytes]:
    """Run git and wait for it. The caller checks the exit code."""
    git = shutil.which("git") or shutil.which("git", path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")
    if not git:
        raise ArenaError("git is not installed, and Arena needs it for snapshots and patches. Install git.")
    env = {**_ENV, **env, "GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(work_tree)}
    # The input is a file, because `communicate` stops writing to a pipe after its first timeout.
    with tempfile.TemporaryFile() as source:
        source.write(stdin)
        source.seek(0)
        with subprocess.Popen(
            [git, *arguments],
            cwd=work_tree,
            env=env,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        ) as process:
            cancelled = cancellation.get()
            while not (cancelled and cancelled.is_set()):
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=_POLL_SECONDS)
                    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            raise CancelledError


def failure_reason(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"


class ScratchRepository:
    """An empty repository in a private temporary folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for name in (".git/objects", ".git/refs"):
            (folder / name).mkdir(parents=True)
        (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
        (folder / ".git/config").write_text(_SCRATCH_CONFIG)

    def run(self, *arguments: str, stdin: bytes, env: Mapping[str, str] = {}) -> subprocess.CompletedProcess[bytes]:
        return run_git(self.folder / ".git", self.folder, *arguments, stdin=stdin, env=env)

    def output(self, *arguments: str, stdin: bytes) -> bytes:
        """The output of a command that must succeed."""
        done = self.run(*arguments, stdin=stdin)
        if done.returncode:
            raise git_error(failure_reason(done))
        return done.stdout


@contextmanager
def scratch_repository() -> Iterator[ScratchRepository]:
    try:
        with tempfile.TemporaryDirectory(prefix="arena-git-") as folder:
            yield ScratchRepository(Path(folder))
    except OSError as error:
        raise git_error(str(error)) from error


def git_error(reason: str) -> PatchGitError:
    return PatchGitError(f"git could not process a patch: {reason}. Check that the temporary folder has free space.")
