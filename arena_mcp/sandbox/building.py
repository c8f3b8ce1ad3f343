"""Making a snapshot: copy the repository, commit it, run set-up in the sandbox, and note what that changed."""

import os
import posixpath
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit
from arena_mcp.sandbox import git, records, trees
from arena_mcp.sandbox.base import Job, Sandbox, Site, Toolchain
from arena_mcp.sandbox.baseline import Listing, stamp
from arena_mcp.sandbox.commands import execute
from arena_mcp.sandbox.environment import environment
from arena_mcp.sandbox.records import Record
from arena_mcp.sandbox.trees import off_loop

_DAY_NS = 86_400 * 10**9


@dataclass
class Build:
    sandbox: Sandbox
    site: Site
    toolchain: Toolchain
    record: Record
    emit: Emit

    async def run(self) -> None:
        listing = await off_loop(self._copy)
        async with self.sandbox.building(self.site):
            await self._python("finish")
        await off_loop(self._seal, listing)

    @property
    def _folder(self) -> Path:
        return self.site.tree.parent

    def _copy(self) -> Listing:
        repo = self.site.tree / "challenge"
        trees.copy_tree(self.site.challenge.repo, repo, skip=(".git",))
        for name in ("tree/home", "tree/scratch", "tree/tmp", "tree/deps", "notes", "originals"):
            (self._folder / name).mkdir()
        listing, long_ago = Listing(), time.time_ns() - _DAY_NS
        for number, (path, entry) in enumerate(trees.walk(repo)):
            if not entry.is_dir(follow_symlinks=False):
                os.utime(entry, ns=(long_ago + number * 1000,) * 2, follow_symlinks=False)
                listing.files[path] = stamp(os.lstat(entry))
        git.commit_all(self._folder / "git", repo)
        return listing

    async def _python(self, step: str) -> None:
        if self.site.kit:
            tree = self.sandbox.inside(self.site)
            script = f"{self.sandbox.kit_inside(self.site)}/python_env.py"
            workdir = posixpath.normpath(f"{tree}/challenge/{self.site.challenge.workdir}")
            argv = [self.toolchain.python, "-I", script, step, f"{tree}/deps/python", f"{tree}/challenge", workdir]
            job = Job(shlex.join(argv), workdir, environment(self.sandbox, self.site, self.toolchain))
            done = await execute(self.sandbox, self.site, job, 600)
            if done.exit_code:
                raise ArenaError(done.output)

    def _seal(self, listing: Listing) -> None:
        git.exclude(self._folder / "git", listing.products)
        trees.copy_tree(self._folder / "git", self.site.tree / "challenge/.git")
        self.record.files = len(listing.files)
        records.save(self._folder, self.record, listing)
