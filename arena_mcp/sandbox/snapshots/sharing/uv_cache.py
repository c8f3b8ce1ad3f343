"""Python's dependencies are shared through uv's cache, which also holds their bytecode.

Setup still runs, so each commit gets the versions of its own date and its own build, but it only has to make links.
"""

from pathlib import Path

from arena_mcp.sandbox.snapshots import records
from arena_mcp.sandbox.snapshots.python import ONLY_INSTALLS
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.snapshots.reuse import Trace, link_bytecode
from arena_mcp.sandbox.snapshots.sharing.base import SharedDependencies
from arena_mcp.sandbox.trees import copy_tree, remove_tree

CACHE = "uv-cache"
"""In `deps` during setup, since links cannot cross mounts. Afterwards it is beside the tree, where no fork sees it."""


class UvCache(SharedDependencies):
    command = ONLY_INSTALLS

    @property
    def env(self) -> dict[str, str]:
        cache = f"{self.sandbox.inside(self.paths)}/deps/{CACHE}"
        return {"UV_CACHE_DIR": cache, "UV_PYTHON_CACHE_DIR": f"{cache}/python", "UV_LINK_MODE": "hardlink"}

    def identity(self) -> object:
        """Bytecode is for one version of Python, and compiling it takes longer than downloading the packages."""
        return CACHE, self.challenge.python

    def take_from(self, folder: Path, record: SnapshotRecord) -> bool:
        copy_tree(folder / CACHE, self.paths.tree / "deps" / CACHE, link=True)
        downloaded = folder / "tree/deps/uv-python"
        if self.sandbox.fixed_paths and downloaded.is_dir() and not downloaded.is_symlink():
            copy_tree(downloaded, self.paths.tree / "deps/uv-python", link=True)
        link_bytecode(folder, records.read_listing(folder), self.paths.tree)
        return True

    def note_install(self, trace: Trace) -> None:
        cache = self.paths.tree / "deps" / CACHE
        for kind in ("editable", "path", "git"):
            for built in cache.glob(f"sdists-*/{kind}"):
                if built.resolve().is_relative_to(cache.parent.resolve()):
                    remove_tree(built)

    def set_aside(self) -> None:
        cache = self.paths.tree / "deps" / CACHE
        if cache.is_dir() and not cache.is_symlink():
            cache.rename(self.folder / CACHE)
            self.offer()
