"""Downloads a model into the home folder as GGUF. Runs in the child process, with the client's HF_* variables."""

import fcntl
import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx2
from huggingface_hub import constants, get_session, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.domain.text import one_line
from arena_mcp.gateway.embedded.convert import ProgressCallback, convert, read_config
from arena_mcp.gateway.embedded.names import NAME_HELP, ModelLocation, pick

_BESIDE_WEIGHTS = ("config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_ATTEMPTS = 5


class RepoFile(NamedTuple):
    path: str
    size: int
    sha256: str | None


def fetch(location: ModelLocation, progress: ProgressCallback) -> None:
    """Works in a separate folder, so that an interrupted download can resume and is never served."""
    work = location.gguf.with_name(f"{location.gguf.name}.partial")
    name = location.repository or str(location.weights)
    try:
        with work.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if location.file():
                return
            (work / "model").mkdir(parents=True, exist_ok=True)
            if weights := location.weights or _download(name, location.wanted, work, progress):
                convert(weights, work / "model" / "model-q8_0.gguf", name, progress)
            shutil.rmtree(location.gguf, ignore_errors=True)
            (work / "model").rename(location.gguf)
            shutil.rmtree(work)
    except (HfHubHTTPError, httpx2.HTTPError, OfflineModeIsEnabled, json.JSONDecodeError) as error:
        raise ArenaError(_explain(name, error)) from None
    except OSError as error:
        raise InternalError(
            f"Cannot store {name} in {work}: {error.strerror or error}. Free space and try again."
        ) from None


def _download(repository: str, wanted: str, work: Path, progress: ProgressCallback) -> Path | None:
    """Downloads the model. Returns the folder of weights to convert, or None if it is already GGUF."""
    if not wanted and (cached := _in_hub_cache(repository)):
        return cached
    files = _list(repository)
    if chosen := pick(list(files), wanted):
        parts = re.sub(r"00001(?=-of-)", r"\\d+", re.escape(chosen).replace(r"\-", "-"))
        _get(repository, [files[path] for path in files if re.fullmatch(parts, path)], work / "model", progress)
        return None
    weights = [files[path] for path in files if re.fullmatch(r"model[-\w]*\.safetensors", path)]
    if wanted or not weights:
        offered = ", ".join([path for path in files if path.endswith(".gguf")][:20]) or "none"
        raise ArenaError(f"{repository} has no {wanted or 'model'} to serve. Its GGUF files: {offered}. {NAME_HELP}")
    _get(repository, [files[path] for path in _BESIDE_WEIGHTS if path in files], work, lambda *_: None)
    read_config(work, repository)
    _get(repository, weights, work, progress)
    return work


def _list(repository: str) -> dict[str, RepoFile]:
    """Avoids `list_repo_tree`, which retries for half a minute before reporting that the machine is offline."""
    url = f"{constants.ENDPOINT}/api/models/{repository}/tree/main?recursive=true"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    response = get_session().get(url, headers=build_hf_headers(), timeout=timeout, follow_redirects=True)
    hf_raise_for_status(response)
    return {
        entry["path"]: RepoFile(entry["path"], entry["size"], (entry.get("lfs") or {}).get("oid"))
        for entry in response.json()
        if entry["type"] == "file"
    }


def _in_hub_cache(repository: str) -> Path | None:
    """Other tools may have downloaded it already."""
    found = [try_to_load_from_cache(repository, name) for name in ("model.safetensors", *_BESIDE_WEIGHTS[:3])]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _get(repository: str, files: list[RepoFile], folder: Path, progress: ProgressCallback) -> None:
    """Uses range requests, because `hf_hub_download` restarts an interrupted download from the beginning."""
    targets = [folder / Path(file.path).name for file in files]
    total = sum(file.size for file in files)

    def report() -> None:
        progress(f"Downloading {repository}", sum(map(_size, targets)), total, "bytes")

    for file, target in zip(files, targets, strict=True):
        report()
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                for _ in _chunks(hf_hub_url(repository, file.path), target, file.size):
                    report()
                break
            except httpx2.TransportError:
                if not attempts_left:
                    raise
        if _size(target) != file.size or (file.sha256 and _sha256(target) != file.sha256):
            target.unlink()
            raise ArenaError(f"{file.path} of {repository} arrived damaged and was discarded. Try again.")


def _chunks(url: str, target: Path, size: int) -> Iterator[None]:
    have = _size(target)
    if have >= size and target.exists():
        return
    headers = build_hf_headers() | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response:
        hf_raise_for_status(response)
        with target.open("ab" if response.status_code == 206 else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                file.flush()
                yield


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _sha256(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _explain(name: str, error: Exception) -> str:
    status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
    if status in (401, 403, 404):
        problem = f"The hub has no {name} that you can access (HTTP {status})."
        return f"{problem} Check the name; a gated model needs HF_TOKEN. {NAME_HELP}"
    return (
        f"Cannot download {name} from {constants.ENDPOINT}: {one_line(str(error), 200).rstrip('.')}. Check the network "
        "and try again, which resumes the download, or set EMBEDDED_MODEL to a .gguf file on this machine."
    )
