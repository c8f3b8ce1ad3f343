"""Making a snapshot: copy the repository, commit it, run set-up in the sandbox, and note what that changed."""

import os
import posixpath
import shlex
import time
from contextlib import AsyncExitStack, suppress

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip
from arena_mcp.patches.files import Folder
from arena_mcp.sandbox import leases, trees
from arena_mcp.sandbox.base import ForkPaths, Job, Sandbox
from arena_mcp.sandbox.processes.commands import execute
from arena_mcp.sandbox.processes.environment import environment
from arena_mcp.sandbox.snapshots import git, records, reuse
from arena_mcp.sandbox.snapshots.baseline import Listing, parents, stamp
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.snapshots.relocation import find_relocated
from arena_mcp.sandbox.snapshots.setup import erase_credentials, run_setup
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings

WARM_UPS = {"go.mod": "go test -count=1 -exec true ./...", "Cargo.toml": "cargo test --no-run"}
"""Compile once for all forks. Failure is no matter: the challenge may be that the code does not compile."""
_STEP_SECONDS = 600
_DAY_NS = 86_400 * 10**9


class Build:
    def __init__(self, sandbox: Sandbox, site: ForkPaths, record: SnapshotRecord, settings: Settings) -> None:
        self._sandbox, self._site = sandbox, site
        self._record, self._settings, self._challenge = record, settings, site.challenge
        self._folder, self._repo = site.tree.parent, site.tree / "challenge"
        self._workdir = posixpath.normpath(f"{sandbox.inside(site)}/challenge/{site.challenge.workdir}")
        self._listing, self._credentials = Listing(), set[str]()

    async def run(self, emit: Emit, *, fresh: bool) -> None:
        await off_loop(self._copy_repository)
        async with AsyncExitStack() as turn:
            donor = None if fresh else await self._find_donor(turn)
            if donor:
                emit(EventType.NOTICE, f"Reusing installed dependencies for {self._challenge.id}.")
                await off_loop(donor.give, self._site.tree)
                donor.lease.release()
                self._record.setup_read, self._record.installed = donor.record.setup_read, donor.record.installed
            await off_loop(trees.give, self._site.tree, self._sandbox.owner)
            async with self._sandbox.building(self._site):
                if self._challenge.setup_command and not donor:
                    await self._set_up(self._challenge.setup_command, emit)
                await self._python("finish")
                if not donor:
                    await self._warm_up()
                await off_loop(self._tidy)
            await off_loop(self._seal)

    def _copy_repository(self) -> None:
        trees.copy_tree(self._challenge.repo, self._repo, skip=(".git",))
        for name in ("tree/home", "tree/scratch", "tree/tmp", "tree/deps", "notes", "originals"):
            (self._folder / name).mkdir()
        if not (self._repo / self._challenge.workdir).is_dir():
            raise ArenaError(f'The repository has no folder "{self._challenge.workdir}". Correct the workdir.')
        # Dated back, so that no tool can mistake an edit for the file as it was.
        long_ago = time.time_ns() - _DAY_NS
        for number, (path, entry) in enumerate(trees.walk(self._repo)):
            if not entry.is_dir(follow_symlinks=False):
                os.utime(entry, ns=(long_ago + number * 1000,) * 2, follow_symlinks=False)
                self._listing.files[path] = stamp(os.lstat(entry))
        git.commit_all(self._folder / "git", self._repo)
        trees.copy_tree(self._folder / "git", self._repo / ".git")
        if self._challenge.setup_command:
            self._record.family = records.digest(self._record.recipe, reuse.file_names(self._repo, self._listing))

    async def _find_donor(self, turn: AsyncExitStack) -> reuse.Donor | None:
        """The first of a family keeps the turn, so that the others wait for its install and share it."""
        if not (self._record.family and self._sandbox.on_host):
            return None
        await turn.enter_async_context(leases.turn(self._folder.with_name(f"{self._record.family}.lock")))
        relatives = await off_loop(reuse.relatives, self._settings.home, self._record)
        if relatives:
            await turn.aclose()
        return await off_loop(reuse.find_donor, relatives, self._challenge.repo)

    async def _set_up(self, command: str, emit: Emit) -> None:
        await self._python("create")
        trace = await off_loop(reuse.Trace, self._repo, self._listing)
        job = Job(command, self._workdir, environment(self._sandbox, self._site, online=True))
        self._credentials = await run_setup(self._sandbox, self._site, job, self._settings, emit)
        self._record.setup_read, self._record.installed = await off_loop(trace.files_read), time.time()

    async def _python(self, step: str) -> None:
        if self._site.kit:
            tree, kit = self._sandbox.inside(self._site), self._sandbox.python_tools_inside(self._site)
            places = f"{tree}/deps/python", f"{tree}/challenge", self._workdir
            job = self._job(shlex.join([self._site.toolchain.python, "-I", f"{kit}/python_env.py", step, *places]))
            done = await execute(self._sandbox, self._site, job, _STEP_SECONDS)
            if done.exit_code:
                raise ArenaError(
                    f"The {self._sandbox.name} sandbox has no working Python 3.11 or later for this challenge. "
                    f"Install one, or choose an image that has one.\n{clip(done.output.strip(), 2000)}"
                )

    async def _warm_up(self) -> None:
        for manifest, command in WARM_UPS.items():
            if posixpath.normpath(f"{self._challenge.workdir}/{manifest}") in self._listing.files:
                await execute(self._sandbox, self._site, self._job(command), _STEP_SECONDS)

    def _job(self, command: str) -> Job:
        return Job(command, self._workdir, environment(self._sandbox, self._site))

    def _tidy(self) -> None:
        for name in ("tmp", "scratch", "challenge/.git"):
            trees.remove_tree(self._site.tree / name)
            with suppress(FileNotFoundError):
                (self._site.tree / name).unlink()
        for name in ("tmp", "scratch"):
            (self._site.tree / name).mkdir()
        erase_credentials(self._site.tree, self._credentials)
        self._note_changes()
        git.exclude(self._folder / "git", self._listing.products)
        trees.copy_tree(self._folder / "git", self._repo / ".git")
        self._site.written += ["tmp", "scratch", "challenge/.git"]

    def _note_changes(self) -> None:
        listing, before, after = self._listing, Folder(self._challenge.repo.resolve()), Folder(self._repo)
        folders = {folder for path in listing.files for folder in parents(path)}

        def enter(folder: str) -> bool:
            if folder not in folders and posixpath.basename(folder) != "__pycache__":
                listing.products.add(folder)
            return folder in folders

        present = dict(after.walk(enter))
        listing.products |= present.keys() - listing.files.keys()
        for path, was in listing.files.items():
            now = listing.files[path] = stamp(present[path]) if path in present else None
            same_mode = now and present[path].st_mode & 0o100 == os.lstat(before.path / path).st_mode & 0o100
            if not (now == was and same_mode) and before.get(path) != after.get(path):
                listing.altered.add(path)
            if (path in listing.altered or posixpath.basename(path) == ".gitignore") and (blob := before.get(path)):
                Folder(self._folder / "originals").put(path, blob)

    def _seal(self) -> None:
        record, tree = self._record, self._site.tree
        record.relocated = [] if self._sandbox.fixed_paths else find_relocated(tree)
        record.files = sum(1 for name in trees.FORKED for _ in trees.walk(tree / name))
        record.bytes, record.remote = trees.measure(self._folder), self._site.remote
        records.save(self._folder, record, self._listing)
