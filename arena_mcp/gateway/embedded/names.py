"""What a model's name stands for, and where its GGUF file is or will be."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.home import locate
from arena_mcp.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FORMS = "Set EMBEDDED_MODEL to a .gguf file, a folder, or a hub's owner/repository, optionally with :QUANTISATION."

_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[:/](.+))?")
_PREFERRED = ("q4_k_m", "q8_0", "")
_LATER_PART = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")


@dataclass(frozen=True)
class Location:
    gguf: Path
    """A file, or the folder that a finished download or conversion leaves."""
    weights: Path | None = None
    """A folder of safetensors to convert."""
    repository: str | None = None
    wanted: str = ""
    """Part of the name of one of the repository's files."""

    def file(self) -> Path | None:
        if self.gguf.is_file():
            return self.gguf
        name = pick([file.name for file in self.gguf.glob("*")])
        return self.gguf / name if name else None


def locate_model(settings: Settings, name: str) -> Location:
    """Refuses a name that can be no model, without asking the hub."""
    path = locate(name, settings.environ, settings.cwd)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ArenaError(f"{path} is not a GGUF file. {FORMS}")
    if Location(path).file():
        return Location(path)
    if weights := sorted(path.glob("*.safetensors")):
        version = [(file, file.stat().st_mtime_ns) for file in weights]
        return Location(_folder(settings, path.name, repr(version)), weights=path)
    if path.is_dir():
        raise ArenaError(f"{path} holds no .gguf or .safetensors file. {FORMS}")
    hub = _ON_HUB.fullmatch(re.sub(r"^(https://)?(hf|huggingface)\.co/", "", name))
    if not hub or hub[1].lower().endswith(".gguf"):
        raise ArenaError(f'No embedded model "{name}": there is no {path}. {FORMS}')
    wanted = re.sub(r"^(blob|resolve)/main/", "", hub[2] or "")
    return Location(_folder(settings, hub[1], f"{hub[1]}:{wanted}".lower()), repository=hub[1], wanted=wanted)


def is_downloaded(settings: Settings, name: str) -> bool:
    try:
        return locate_model(settings, name).file() is not None
    except ArenaError:
        return False


def pick(files: list[str], wanted: str = "") -> str | None:
    """The GGUF to serve among these. A vision projector or the later part of a split file is no model."""
    models = [
        f for f in sorted(files) if f.lower().endswith(".gguf") and "mmproj" not in f and not _LATER_PART.search(f)
    ]
    words = (wanted.lower(),) if wanted else _PREFERRED
    return next((file for word in words for file in sorted(models, key=len) if word in file.lower()), None)


def _folder(settings: Settings, title: str, identity: str) -> Path:
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return settings.home / "models" / f"{title.lower().replace('/', '--')}-{digest}"
