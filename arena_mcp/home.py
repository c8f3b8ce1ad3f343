"""The folder that holds all state. Clients import this on every start, so it stays light."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_data_path

from arena_mcp.domain.errors import ArenaError


def find_home(environ: Mapping[str, str], cwd: Path) -> Path:
    given = environ.get("ARENA_HOME", "").strip()
    return locate(given, environ, cwd) if given else user_data_path("arena-mcp").resolve()


def locate(path: str, environ: Mapping[str, str], cwd: Path) -> Path:
    """A path as a client means it: relative to its folder, with its `~`."""
    if (path == "~" or path.startswith("~/")) and environ.get("HOME"):
        path = environ["HOME"] + path[1:]
    return (cwd / os.path.expanduser(path)).resolve()


def make_home(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ArenaError(f"Cannot make {home}: {error.strerror}. Set ARENA_HOME to a folder you can write.") from None


def home_token(home: Path) -> str:
    """The home's own token, made on first use. Linking a finished file keeps two first users from disagreeing."""
    file = home / "token"
    if not file.exists():
        make_home(home)
        draft = home / f"token.{secrets.token_hex(4)}"
        try:
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_hex(24))
            file.hardlink_to(draft)
        except FileExistsError:
            pass
        finally:
            draft.unlink(missing_ok=True)
    return file.read_text().strip()
