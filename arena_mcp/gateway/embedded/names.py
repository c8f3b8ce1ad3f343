"""Resolves an embedded model's name to the location of its GGUF file."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.home import locate
from arena_mcp.settings import Settings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_MODEL_GIGABYTES = 3.4
NAME_HELP = "Set EMBEDDED_MODEL to a .gguf file, a folder, or a Hugging Face owner/repository[:QUANTISATION]."

_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[:/](.+))?")
_PREFERRED = ("q4_k_m", "q8_0", "")
_LATER_PART = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")


@dataclass(frozen=True)
class ModelLocation:
    gguf: Path
    """A GGUF file, or the folder that contains one once the download or conversion has finished."""
    weights: Path | None = None
    """A folder of safetensors to convert."""
    repository: str | None = None
    wanted: str = ""
    """Part of the name of the file to download from the repository."""

    def file(self) -> Path | None:
        if self.gguf.is_file():
            return self.gguf
        name = pick([file.name for file in self.gguf.glob("*")])
        return self.gguf / name if name else None


def locate_model(settings: Settings, name: str) -> ModelLocation:
    """Raises for a name that cannot be a model. Does not contact the hub."""
    path = locate(name, settings.environ, settings.cwd)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ArenaError(f"{path} is not a GGUF file. {NAME_HELP}")
    if ModelLocation(path).file():
        return ModelLocation(path)
    if weights := sorted(path.glob("*.safetensors")):
        version = [(file, file.stat().st_mtime_ns) for file in weights]
        return ModelLocation(_folder(settings, path.name, repr(version)), weights=path)
    if path.is_dir():
        raise ArenaError(f"{path} contains no .gguf or .safetensors file. {NAME_HELP}")
    hub = _ON_HUB.fullmatch(re.sub(r"^(https://)?(hf|huggingface)\.co/", "", name))
    if not hub or hub[1].lower().endswith(".gguf"):
        raise ArenaError(f'No embedded model "{name}": there is no {path}. {NAME_HELP}')
    wanted = re.sub(r"^(blob|resolve)/main/", "", hub[2] or "")
    return ModelLocation(_folder(settings, hub[1], f"{hub[1]}:{wanted}".lower()), repository=hub[1], wanted=wanted)


def is_downloaded(settings: Settings, name: str) -> bool:
    try:
        return locate_model(settings, name).file() is not None
    except ArenaError:
        return False


def download_notice(settings: Settings, name: str) -> str | None:
    """What a user should know before a run starts on this model. None if nothing will be downloaded."""
    location = locate_model(settings, name)
    if not location.repository or location.file():
        return None
    if location == locate_model(settings, DEFAULT_MODEL):
        return f"Starting will download {DEFAULT_MODEL_GIGABYTES} GB: the embedded model {name}, from Hugging Face."
    return f"Starting will download the embedded model {name} from Hugging Face, which may be several GB."


def pick(files: list[str], wanted: str = "") -> str | None:
    """Chooses the GGUF file to serve, skipping vision projectors and the later parts of split files."""
    models = [
        f for f in sorted(files) if f.lower().endswith(".gguf") and "mmproj" not in f and not _LATER_PART.search(f)
    ]
    words = (wanted.lower(),) if wanted else _PREFERRED
    return next((file for word in words for file in sorted(models, key=len) if word in file.lower()), None)


def _folder(settings: Settings, title: str, identity: str) -> Path:
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return settings.home / "models" / f"{title.lower().replace('/', '--')}-{digest}"
