"""`arena install`: add Arena to an MCP client's configuration file, and change nothing else in it."""

import codecs
import errno
import os
import re
import shutil
import sys
import sysconfig
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from arena_mcp.cli.install.clients import CLIENTS, Entry, McpClient
from arena_mcp.cli.terminal import Exit, err, plain, print_document, show, show_error
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.home import find_home
from arena_mcp.settings import VENDOR_NAMES, Provider, Settings

_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def install(
    name: Annotated[str, typer.Argument(metavar="CLIENT", help=f"One of {', '.join(CLIENTS)}.")],
    file: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Edit this file instead of the default one.")
    ] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Print the entry without changing any file.")] = False,
) -> Exit:
    """Add Arena to an MCP client's configuration, after making a backup."""
    client, entry = _find(name), _entry()
    if only_print:
        print_document(client.merge("", entry))
        return Exit.OK
    target = (file or client.file()).expanduser().absolute()
    try:
        outcome = _update(target, client, entry)
    except (OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        show_error(f"{target} was not changed: {reason}. Fix that and run this again, or add this entry by hand:")
        print_document(client.merge("", entry))
        return Exit.BAD_INPUT
    show(
        outcome,
        *([client.note] if client.note and not file else []),
        f'Restart {client.title}, then ask it to "start a race".',
    )
    show(*(plain(warning, "yellow") for warning in _warnings(client)), console=err)
    return Exit.OK


def _find(name: str) -> McpClient:
    def bare(spelling: str) -> str:
        return re.sub("[^a-z]", "", spelling.lower())

    for key, client in CLIENTS.items():
        if bare(name) in (bare(key), bare(client.title)):
            return client
    raise unknown("client", name, CLIENTS, f"The clients are {', '.join(CLIENTS)}.")


def _entry() -> Entry:
    """Desktop apps start servers in `/` with a bare PATH, so every path must be absolute."""
    script = Path(sysconfig.get_path("scripts"), "arena-mcp")
    entry: Entry = {"command": str(script), "args": []}
    if not script.exists():
        entry = {"command": sys.executable, "args": ["-P", "-m", "arena_mcp", "serve"]}
    if os.environ.get("ARENA_HOME") or os.environ.get("XDG_DATA_HOME"):
        entry["env"] = {"ARENA_HOME": str(find_home(os.environ, Path.cwd()))}
    return entry


def _update(file: Path, client: McpClient, entry: Entry) -> str:
    saved = file.read_bytes() if file.exists() else b""
    merged = _merged(saved, client, entry)
    if merged == saved:
        return f"Arena is already in {file}."
    real = Path(os.path.realpath(file))  # A link into a folder of dotfiles stays a link.
    if not real.exists():
        real.parent.mkdir(parents=True, exist_ok=True)
        real.write_bytes(merged)
        return f"Created {file} and added Arena to it."
    if not os.access(real, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    names = (file.with_name(f"{file.name}.bak{n or ''}") for n in count())
    backup = next(name for name in names if not os.path.lexists(name))
    _write_like(real, backup, saved)
    _write_like(real, real, merged)
    return f"Added Arena to {file}. The previous version is saved as {backup.name}."


def _merged(saved: bytes, client: McpClient, entry: Entry) -> bytes:
    """The file is written back, so it keeps its encoding, BOM and line endings."""
    encoding = _ENCODINGS.get(saved[:2], "utf-8")
    text = saved.decode(encoding, errors="surrogateescape")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    endings = set(re.findall("\r\n|\r|\n", text))
    ending = endings.pop() if len(endings) == 1 else "\n"
    merged = client.merge(text.removeprefix(bom).replace(ending, "\n"), entry)
    return (bom + merged.replace("\n", ending)).encode(encoding, errors="surrogateescape")


def _write_like(original: Path, file: Path, content: bytes) -> None:
    """Writes atomically, with the original's permissions, because these files hold keys."""
    temporary = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        temporary.touch(mode=0o600)
        temporary.write_bytes(content)
        shutil.copymode(original, temporary)
        temporary.replace(file)
    finally:
        temporary.unlink(missing_ok=True)


def _warnings(client: McpClient) -> list[str]:
    warnings = []
    if "archive-v0" in Path(sys.prefix).parts:
        warnings.append("Arena is running from uv's cache, which may be cleared. Prefer `uv tool install`.")
    try:
        names, home = _only_in_shell(), find_home(os.environ, Path.cwd())
    except ArenaError as error:
        return [*warnings, str(error)]
    if names:
        warnings.append(
            f"Set only in this shell, where {client.title} may not see them: {', '.join(names)}. "
            f'Put them in {home / "config.toml"}, each as a line such as {names[0]} = "…".'
        )
    return warnings


def _only_in_shell() -> list[str]:
    here = Settings.load(os.environ, Path.cwd())
    there = Settings.load({"ARENA_HOME": str(here.home), "PATH": here.path}, Path.cwd())
    differing = [f.alias for name, f in Settings.model_fields.items() if getattr(here, name) != getattr(there, name)]
    differing += [
        provider.variable(name)
        for provider in here.providers.values()
        for name in Provider.model_fields
        if getattr(provider, name) != getattr(there.providers[provider.name], name)
    ]
    differing += [name for name in VENDOR_NAMES.values() if here.sources.get(name) == "environment"]
    return [name for name in differing if name and name in os.environ]
