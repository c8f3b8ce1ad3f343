"""pytest, pip and uv for challenges, copied from Arena's own installation so that no network is needed."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from uv import find_uv_bin

from arena_mcp.sandbox.base import INSIDE
from arena_mcp.sandbox.trees import copy_tree, remove_tree

PYTEST = {
    "pytest": ("pytest", "_pytest", "py.py"),
    "pluggy": ("pluggy",),
    "iniconfig": ("iniconfig",),
    "packaging": ("packaging",),
    "pygments": ("pygments",),
}
SCRIPTS = ("pytest_bytecode.py", "python_bytecode.py", "python_create.py", "python_env.py", "python_install.py")
_WARM_UP = "import pytest, pdb, unittest.mock; pytest.main(['--collect-only', '-c', '/dev/null', '--rootdir=.', '.'])"


def python_tools(home: Path, python: str, *, with_pip: bool, with_pytest: bool = True) -> Path:
    """The folder of tools, built once per home. `python` is the host's interpreter or a program name in an image."""
    contents = f"{python_tools_version()} {python} {with_pip} {with_pytest}"
    folder = home / "kits" / hashlib.sha256(contents.encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder.parent))
        try:
            _fill(draft, python, with_pip, with_pytest)
            draft.chmod(0o755)
            with suppress(OSError):  # Another process finished first.
                draft.rename(folder)
        finally:
            remove_tree(draft)
    return folder


def is_part_of_pytest(project: Path) -> bool:
    """Whether the tools would show entrants a later release of the project itself, with the fix in it."""
    modules = [module for modules in PYTEST.values() for module in modules]
    return any((project / folder / module / "__init__.py").exists() for folder in (".", "src") for module in modules)


@cache
def python_tools_version() -> str:
    script = hashlib.sha256(b"".join((INSIDE / name).read_bytes() for name in SCRIPTS)).hexdigest()
    return " ".join([script, *map(metadata.version, [*PYTEST, "uv"])])


def _fill(folder: Path, python: str, with_pip: bool, with_pytest: bool) -> None:
    packages = folder / "packages"
    packages.mkdir()
    for name in SCRIPTS:
        shutil.copy(INSIDE / name, folder)
    if with_pip and os.path.isabs(python):
        shutil.copy(find_uv_bin(), folder / "uv")
    if not with_pytest:
        return
    for name, modules in PYTEST.items():
        _copy(metadata.distribution(name), modules, packages)
    if with_pip:
        _add_pip(packages)
    compiled = any(packages.glob(f"_pytest/__pycache__/main.{sys.implementation.cache_tag}.pyc"))
    if os.path.isabs(python) and (with_pip or not compiled or python != os.path.realpath(sys.executable)):
        # Commands cannot write bytecode here. Running pytest once compiles just what it imports.
        (folder / "empty").mkdir()
        script = (
            "import pip._internal.commands.install; " if with_pip and (packages / "pip").exists() else ""
        ) + _WARM_UP
        env = {"PYTHONPATH": str(packages)}
        subprocess.run([python, "-S", "-c", script], cwd=folder / "empty", env=env, capture_output=True, check=False)


def _copy(distribution: metadata.Distribution, modules: tuple[str, ...], packages: Path) -> None:
    for module in modules:
        source = Path(str(distribution.locate_file(module)))
        if source.is_dir():
            copy_tree(source, packages / module)
        elif source.exists():
            shutil.copy2(source, packages)
    record = packages / f"{distribution.name}-{distribution.version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(distribution.read_text("METADATA") or "", "utf-8")


def _add_pip(packages: Path) -> None:
    try:
        _copy(metadata.distribution("pip"), ("pip",), packages)
    except metadata.PackageNotFoundError:
        folders = Path(sysconfig.get_path("stdlib"), "ensurepip/_bundled"), Path("/usr/share/python-wheels")
        for wheel in [wheel for folder in folders for wheel in folder.glob("pip-*.whl")][:1]:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(packages)
