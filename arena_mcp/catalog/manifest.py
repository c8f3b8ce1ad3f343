"""Reads and writes `challenge.toml`."""

import datetime
import posixpath
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Annotated, Any

import tomlkit
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from arena_mcp.domain.errors import ArenaError, explain
from arena_mcp.domain.text import decode, one_line

MANIFEST = "challenge.toml"
DEFAULT_INSTRUCTIONS = "The tests of this repository fail. Find the cause and fix the code, not the tests."
LANGUAGE_ALIASES = {
    "py": "python",
    "python3": "python",
    "js": "javascript",
    "node": "javascript",
    "nodejs": "javascript",
    "node.js": "javascript",
    "ts": "typescript",
    "golang": "go",
    "rs": "rust",
}


def _inside(path: str) -> str:
    normal = posixpath.normpath(path.strip().replace("\\", "/"))
    if posixpath.isabs(normal) or normal.split("/")[0] == ".." or "\0" in normal:
        raise ValueError("it must be a path inside the repository, relative to its root")
    return normal


def _language(name: str) -> str:
    plain = unicodedata.normalize("NFKC", name).lower().rstrip(".")
    return LANGUAGE_ALIASES.get(plain, plain)


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


def _as_day(value: Any) -> Any:
    """TOML has dates of its own, and people also write them in quotes."""
    if value is None:
        return None
    try:
        return datetime.datetime.fromisoformat(str(value).strip()).date().isoformat()
    except ValueError:
        raise ValueError("it must be a day, such as 2024-03-31") from None


def _as_python_version(value: Any) -> Any:
    if isinstance(value, float):  # TOML reads 3.10 as 3.1.
        raise ValueError('it must be in quotes, such as "3.10"')
    if value is not None and not re.fullmatch(r"\d+(\.\d+){0,2}", str(value).strip()):
        raise ValueError('it must be a version, such as "3.12"')
    return value


Inside = Annotated[str, AfterValidator(_inside)]
OptionalCommand = Annotated[str | None, AfterValidator(lambda line: line or None)]
OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    title: str = ""
    instructions: str = DEFAULT_INSTRUCTIONS
    language: Annotated[str, AfterValidator(_language)] = ""
    test_command: str = Field(min_length=1)
    setup_command: OptionalCommand = None
    build_command: OptionalCommand = None
    judge_command: OptionalCommand = None
    python: Annotated[str | None, BeforeValidator(_as_python_version)] = None
    date: Annotated[str | None, BeforeValidator(_as_day)] = None
    fail_to_pass: Annotated[list[str], OneOrMany] = []
    pass_to_pass: Annotated[list[str], OneOrMany] = []
    workdir: Inside = "."
    image: str | None = None
    env: dict[str, Annotated[str, BeforeValidator(_as_text)]] = {}
    protected: Annotated[list[str], OneOrMany] = []
    reference_removes: Annotated[list[Inside], OneOrMany] = []


def check_workdir(workdir: str) -> str:
    try:
        return _inside(workdir)
    except ValueError as error:
        raise ArenaError(f'Bad workdir "{workdir}": {error}.') from None


def check_tests_path(path: str) -> str:
    try:
        inside = _inside(path)
        if re.match(r"~|\w:", inside) or ".git" in inside.lower().split("/") or not inside.isprintable():
            raise ValueError("it must be a path inside the repository, relative to its root and outside .git")
        if inside == "." or path.rstrip().endswith(("/", "\\")) or max(map(len, inside.encode().split(b"/"))) > 255:
            raise ValueError("it must name a file, such as tests/test_acceptance.py")
    except ValueError as error:
        raise ArenaError(f'Bad `tests_path` "{one_line(path)}": {error}.') from None
    return inside


def find_part(folder: Path, name: str) -> Path | None:
    """Find a file or folder of a challenge by name, ignoring case."""
    try:
        part = next((path for path in sorted(folder.iterdir(), reverse=True) if path.name.lower() == name), None)
    except OSError as error:
        raise ArenaError(f"Cannot read {folder}: {error.strerror}. Check the path and its permissions.") from None
    if part and part.is_symlink() and not part.resolve().is_relative_to(folder.resolve()):
        raise ArenaError(f"{part} is a link that points outside the challenge. Replace it with a copy.")
    return part


def find_manifest(folder: Path) -> Path | None:
    return find_part(folder, MANIFEST)


def read_manifest(file: Path) -> Manifest:
    try:
        table = _parse(decode(file.read_bytes()))
        return Manifest.model_validate({_field_name(key): value for key, value in table.items()})
    except OSError as error:
        raise ArenaError(f"Cannot read {file}: {error.strerror}. Check the file and its permissions.") from None
    except tomllib.TOMLDecodeError as error:
        advice = "Each line is key = \"text\", in straight quotes; use 'single quotes' around backslashes."
        raise ArenaError(f"{file} is not valid TOML: {error}. {advice}") from None
    except ValidationError as error:
        raise ArenaError(f"{explain(error, 'key', Manifest.model_fields)} Fix it in {file}.") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    text = tomlkit.dumps(manifest.model_dump(exclude_defaults=True))
    (folder / MANIFEST).write_text(text, encoding="utf-8", errors="replace")


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Text copied from a web page may contain no-break spaces, which TOML rejects.
        return tomllib.loads(text.replace("\xa0", " "))


def _field_name(key: str) -> str:
    return key.strip().lower().replace("-", "_").replace(" ", "_")
