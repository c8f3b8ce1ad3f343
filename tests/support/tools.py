"""Other people's programs that slow tests run, installed once into the user's cache folder."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path
from uv import find_uv_bin

CACHE = user_cache_path("arena-mcp-tests")
# The headless shell is the same engine without the browser's own windows, and needs half the CPU.
_PREFERRED = {"chromium": "chromium-headless-shell"}


def find_program(name):
    return shutil.which(_PREFERRED.get(name, name)) or shutil.which(name)


def installed(name, install):
    """The folder that `install(folder)` filled, now or in an earlier run."""
    folder = CACHE / hashlib.sha256(name.encode()).hexdigest()[:12]
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".complete").touch()
    return folder


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def npm_tool(*packages):
    """A folder whose node_modules holds these pinned packages."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    return installed(" ".join(packages), lambda folder: run("npm", "install", "--prefix", folder, *packages))


def python_tool(*packages, python=None):
    """A virtual environment that holds these pinned packages, on this Python or on a version such as "3.12"."""
    interpreter = _find_python(python) if python else sys.executable

    def install(folder):
        run(find_uv_bin(), "venv", "--allow-existing", "--python", interpreter, folder)
        run(find_uv_bin(), "pip", "install", "--compile-bytecode", "--python", folder / "bin/python", *packages)

    return installed(" ".join([*packages, python or sys.version]), install)


def node22():
    """A folder to put first on PATH, for programs that need Node 22."""
    for node in (CACHE / "node22/bin/node", shutil.which("node")):
        if node and Path(node).exists() and int(run(node, "--version")[1:].split(".")[0]) >= 22:
            return Path(node).parent
    pytest.skip("Node 22 is not installed")


def _find_python(version):
    if f"{sys.version_info.major}.{sys.version_info.minor}" == version:
        return sys.executable
    beside = sorted(Path(sys.base_prefix).parent.glob(f"{version}*/bin/python"))
    for python in (*beside, CACHE / f"python{version}/bin/python", shutil.which(f"python{version}")):
        if python and Path(python).exists():
            return python
    pytest.skip(f"Python {version} is not installed")
