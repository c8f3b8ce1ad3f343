"""The files that commands read and write."""

import codecs
import re
import sys
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import MAX_PATCH_BYTES
from arena_mcp.domain.text import decode


def read_text(name: str) -> str:
    return decode(_read(name, "Give a smaller file."))


def read_patch(name: str) -> str:
    """Keeps the patch's line endings, which must match its files, unless its headers show that they were converted."""
    saved = _read(name, "Audit its repository with --ref instead.")
    converted = re.search(rb"^\+\+\+ .*\r$", saved, re.MULTILINE) or b"\n" not in saved
    if converted or saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return decode(saved)
    try:
        return saved.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ArenaError(f"{name} is not UTF-8. Commit the change to a branch, and audit it with --ref.") from None


def read_bytes(name: str, max_bytes: int, if_larger: str) -> bytes:
    """A file, or stdin for `-`. `if_larger` is the advice for one past the limit."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).expanduser().open("rb") as file:
            saved = file.read(max_bytes + 1)
    except OSError as error:
        raise ArenaError(f"Cannot read {name}: {error.strerror}. Give the path of a file, or - for stdin.") from None
    if len(saved) > max_bytes:
        raise ArenaError(f"{name} is over {max_bytes // 10**6} MB. {if_larger}")
    return saved


def _read(name: str, if_larger: str) -> bytes:
    saved = read_bytes(name, MAX_PATCH_BYTES, if_larger)
    if not decode(saved).strip():
        raise ArenaError(f"{'stdin' if name == '-' else name} is empty. Check that it is the right file, and saved.")
    return saved


def check_writable(file: Path) -> None:
    """Fail before a long run, rather than after it."""
    file = file.expanduser()
    if file.is_dir() or not file.parent.is_dir():
        raise ArenaError(f"Cannot write {file}. Give the name of a file in a folder that exists.")


def write_text(file: Path, text: str) -> None:
    try:
        file.expanduser().write_bytes(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise ArenaError(f"Cannot write {file}: {error.strerror}. Choose another path with --output.") from None
