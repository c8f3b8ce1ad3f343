"""Runs git with the user's environment, but without prompts, with a timeout, and killed on cancellation."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from arena_mcp.catalog.git.urls import Login, without_credentials
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings

# A repository's configuration must not run programs, and a checkout must be the same on every machine.
CONFIG = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "core.autocrlf=false",
    "protocol.ext.allow=never",
    "gc.auto=0",
    "maintenance.auto=false",
    "log.showSignature=false",
)
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}
# Inside a git hook, the GIT_ variables point to the hook's repository.
UNSET = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "SSH_ASKPASS")
SILENCE_SECONDS = 120.0
QUIET_WORK_SECONDS = 1800.0
"""For commands that report no progress, such as the log of a large repository."""
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$ARENA_GIT_USER" "$ARENA_GIT_PASSWORD"; }; f"""


class GitError(ArenaError):
    """A git command failed. The message is git's own."""


class Git:
    def __init__(self, settings: Settings) -> None:
        inherited = settings.environ or {**os.environ, "PATH": settings.path}
        self._environ = {name: value for name, value in inherited.items() if name not in UNSET} | NO_PROMPTS
        self._config = list(CONFIG)

    def log_in(self, url: str, login: Login) -> None:
        """Use a login for this URL's host only. It is passed in the environment, never in a file or an argument."""
        parts = urlsplit(url)
        helper = f"credential.{parts.scheme}://{parts.netloc}.helper"
        self._config += [f"{helper}=", f"{helper}={_CREDENTIAL_HELPER}"]
        self._environ |= {"ARENA_GIT_USER": login.user, "ARENA_GIT_PASSWORD": login.password}

    async def run(self, folder: Path, *arguments: str | Path, watch: Callable[[str], None] | None = None) -> str:
        """Return git's output. `watch` receives its progress messages, and may raise to stop it."""
        process = await self._start(folder, arguments)
        assert process.stdout and process.stderr
        output = asyncio.ensure_future(process.stdout.read())
        stderr, timeout = "", SILENCE_SECONDS if "--progress" in arguments else QUIET_WORK_SECONDS
        try:
            while chunk := await asyncio.wait_for(process.stderr.read(4096), timeout):
                stderr = (stderr + chunk.decode(errors="replace"))[-4096:]
                if watch:
                    watch(stderr)
            if await process.wait():
                raise GitError(_reason(stderr))
            return os.fsdecode(await output)
        except TimeoutError:
            raise GitError(f"git produced no output for {timeout:g} s") from None
        finally:
            if not process.stderr.at_eof() or process.returncode is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            await asyncio.gather(output, process.wait(), return_exceptions=True)

    async def ask(self, folder: Path, *arguments: str | Path) -> str | None:
        """Return git's output without the final newline, or None if the command fails."""
        try:
            return (await self.run(folder, *arguments)).removesuffix("\n")
        except GitError:
            return None

    async def _start(self, folder: Path, arguments: tuple[str | Path, ...]) -> asyncio.subprocess.Process:
        options = [word for setting in self._config for word in ("-c", setting)]
        try:
            return await asyncio.create_subprocess_exec(
                *("git", "-C", folder, *options, *arguments),
                env=self._environ,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,  # With no terminal, ssh cannot ask for a passphrase.
            )
        except FileNotFoundError:
            raise ArenaError("git is not installed, or not on PATH. Install it and try again.") from None


def _reason(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines()]
    chatter = ("Cloning into", "hint:", "Please make sure", "and the repository exists")
    told = [
        line.removeprefix("fatal: ") for line in lines if line and "% (" not in line and not line.startswith(chatter)
    ]
    return one_line(without_credentials(" ".join(told[-4:])), 500).rstrip(".") or "git failed without a message"
