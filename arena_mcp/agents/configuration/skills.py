"""Skills: folders with a SKILL.md, which a model sees by name and description, and opens when it needs one."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from arena_mcp.agents.configuration.instructions import contains_text
from arena_mcp.domain.errors import ArenaError, cause_of
from arena_mcp.domain.text import decode
from arena_mcp.home import locate
from arena_mcp.patches.files import REGULAR, Blob, git_mode
from arena_mcp.settings import Settings

MAX_BYTES = 20_000_000
MAX_FILES = 2000
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?\n)---[ \t]*$", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"\w[\w.-]{0,63}")
_SKIPPED = (".git", "__pycache__", ".DS_Store")


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str
    """All of SKILL.md."""
    folder: Path
    paths: list[Path]

    def files(self) -> dict[str, Blob]:
        """SKILL.md is passed on as plain UTF-8, however it was saved."""
        found = {
            str(path.relative_to(self.folder)): Blob(git_mode(path.stat().st_mode), path.read_bytes())
            for path in self.paths
        }
        return found | {"SKILL.md": Blob(REGULAR, self.text.lstrip().encode())}

    def is_offered_in(self, prompt: str) -> bool:
        """Agents may shorten a description, or escape its punctuation."""
        return self.name in prompt and max(re.split(r"[^\w ]", self.description[:60]), key=len).strip() in prompt

    def is_opened_in(self, prompt: str) -> bool:
        return contains_text(prompt, _FRONT_MATTER.sub("", self.text))


def find_skills(folders: Iterable[str], settings: Settings) -> list[Skill]:
    """Each folder is a skill, or holds skills. Of two with one name the first wins, which is a variant's own."""
    skills: dict[str, Skill] = {}
    for given in folders:
        path = locate(given, settings.environ, settings.home)
        try:
            found = [*path.glob("SKILL.md")] or sorted(path.glob("*/SKILL.md"))
            if not found:
                problem = "has no SKILL.md, in itself or in a subfolder" if path.is_dir() else "is not a folder"
                raise ArenaError(f"In skills, {path} {problem}.")
            for skill in map(_read, found):
                skills.setdefault(skill.name, skill)
        except OSError as error:
            raise ArenaError(f"Cannot read the skill in {path}: {cause_of(error)}.") from None
    return list(skills.values())


def describe(skills: list[Skill], folder: str) -> str:
    """For an agent that does not look for skills itself."""
    heading = "You have these skills. When one fits the task, read its file first and follow it:"
    lines = [f"- {skill.name} ({folder}/{skill.name}/SKILL.md): {skill.description}" for skill in skills]
    return "\n".join([heading, *lines]) if skills else ""


def _read(file: Path) -> Skill:
    paths = _list_files(file.parent)
    text = decode(file.read_bytes())
    header = match[1] if (match := _FRONT_MATTER.match(text)) else ""
    name, description = _field(header, "name") or file.parent.name, _field(header, "description")
    if not description:
        raise ArenaError(f"{file} must start with a `name:` and a `description:`, between two lines of `---`.")
    if not _NAME.fullmatch(name):
        raise ArenaError(f"The name in {file} may have only letters, digits and hyphens, and at most 64 of them.")
    return Skill(name, description, text, file.parent, paths)


def _field(header: str, name: str) -> str:
    """Not a YAML parser, which would refuse the many descriptions that have a colon and no quotes."""
    match = re.search(rf"^{name}:[ \t]*(?:[>|][+-]?[ \t]*$)?(.*(?:\n+[ \t]+.*)*)", header, re.MULTILINE)
    value = " ".join(match[1].split()) if match else ""
    return value[1:-1] if value[:1] in "\"'" and value[-1:] == value[:1] else value


def _list_files(folder: Path) -> list[Path]:
    paths, size = [], 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in _SKIPPED]
        for path in filter(Path.is_file, (Path(parent, name) for name in names if name not in _SKIPPED)):
            paths.append(path)
            if (size := size + path.stat().st_size) > MAX_BYTES or len(paths) > MAX_FILES:
                raise ArenaError(f"The skill {folder} is over the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes.")
    return paths
