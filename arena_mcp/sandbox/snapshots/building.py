"""Making a snapshot: copy the repository, commit it, run setup in the sandbox, and record what that changed."""

import os
import posixpath
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip, one_line
from arena_mcp.patches.files import Folder
from arena_mcp.sandbox import leases, trees
from arena_mcp.sandbox.base import ForkPaths, Job, Sandbox
from arena_mcp.sandbox.processes.commands import Completed, execute
from arena_mcp.sandbox.processes.environment import environment
from arena_mcp.sandbox.snapshots import git, package_managers, python, records, reuse, sharing
from arena_mcp.sandbox.snapshots.baseline import Listing, Stamp, parents, stamp
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.snapshots.relocation import find_relocated
from arena_mcp.sandbox.snapshots.setup import erase_credentials, run_setup
from arena_mcp.sandbox.snapshots.sharing import node_modules, uv_cache
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings

WARM_UPS = {"go.mod": "go test -count=1 -exec true ./...", "Cargo.toml": "cargo test --no-run"}
"""Compile once for all forks. A failure is ignored: the challenge may be that the code does not compile."""
_OUTPUT_FOLDER = re.compile(r"(^|/)(dist|generated)/")
_STEP_SECONDS = 600
_DAY_NS = 86_400 * 10**9


class Build:
    def __init__(self, sandbox: Sandbox, paths: ForkPaths, record: SnapshotRecord, settings: Settings) -> None:
        self._sandbox, self._paths = sandbox, paths
        self._record, self._settings, self._challenge = record, settings, paths.challenge
        self._folder, self._repo = paths.tree.parent, paths.tree / "challenge"
        self._workdir = posixpath.normpath(f"{sandbox.inside(paths)}/challenge/{paths.challenge.workdir}")
        self._listing, self._credentials = Listing(), set[str]()
        self._trace: reuse.Trace | None = None
        self._shared: sharing.SharedDependencies | None = None

    async def run(self, emit: Emit, *, fresh: bool) -> None:
        await off_loop(self._copy_repository)
        async with AsyncExitStack() as locks:
            install = None if fresh else await self._find_install(locks)
            if install:
                emit(EventType.NOTICE, f"Reusing installed dependencies for {self._challenge.id}.")
                await off_loop(install.copy_to, self._paths.tree)
                install.lease.release()
                self._record.setup_read, self._record.installed = install.record.setup_read, install.record.installed
                self._listing.generated, self._record.warnings = install.listing.generated, install.record.warnings
            else:
                await self._take_dependencies(locks, emit, fresh=fresh)
            await off_loop(trees.set_owner, self._paths.tree, self._sandbox.owner)
            async with self._sandbox.building(self._paths):
                if (self._challenge.setup_command or self._challenge.python) and not install:
                    await self._set_up(emit)
                if self._shared:
                    await self._shared.after_setup(self._step)
                await self._python("finish")
                if self._challenge.build_command and not install:
                    await self._build(self._challenge.build_command, emit)
                if not install:
                    await self._warm_up()
                if compile_tests := python.compile_tests_command(self._sandbox, self._paths, uv_cache.CACHE):
                    await self._step(compile_tests)
                await off_loop(self._clean_up)
            await off_loop(self._save_record)

    def _copy_repository(self) -> None:
        trees.copy_tree(self._challenge.repo, self._repo, skip=(".git",))
        for name in ("tree/home", "tree/scratch", "tree/tmp", "tree/deps", "notes", "originals"):
            (self._folder / name).mkdir()
        if not (self._repo / self._challenge.workdir).is_dir():
            raise ArenaError(f'The repository has no folder "{self._challenge.workdir}". Correct the workdir.')
        # Files are backdated, so that no tool can mistake an edit for the file as it was.
        long_ago = time.time_ns() - _DAY_NS
        for number, (path, entry) in enumerate(trees.walk(self._repo)):
            if not entry.is_dir(follow_symlinks=False):
                os.utime(entry, ns=(long_ago + number * 1000,) * 2, follow_symlinks=False)
                self._listing.files[path] = stamp(os.lstat(entry))
        git.commit_all(self._folder / "git", self._repo)
        if self._challenge.tag:
            git.tag(self._folder / "git", self._repo, self._challenge.tag)
        trees.copy_tree(self._folder / "git", self._repo / ".git")
        if self._challenge.setup_command:
            self._record.family = records.digest(self._record.recipe, reuse.file_names(self._repo, self._listing))

    async def _find_install(self, locks: AsyncExitStack) -> reuse.ReusableInstall | None:
        """Of similar repositories, the first keeps the lock, so the others wait for its install and reuse it."""
        if not (self._record.family and self._sandbox.on_host):
            return None
        await locks.enter_async_context(leases.exclusive_lock(self._folder.with_name(f"{self._record.family}.lock")))
        similar = await off_loop(reuse.similar_snapshots, self._settings.home, self._record)
        if similar:
            await locks.aclose()
        return await off_loop(reuse.find_install, similar, self._challenge.repo)

    async def _take_dependencies(self, locks: AsyncExitStack, emit: Emit, *, fresh: bool) -> None:
        context = self._sandbox, self._paths, self._record, self._listing
        self._shared = await off_loop(sharing.shared_dependencies, *context)
        if self._shared and not fresh and await self._shared.take(locks):
            emit(EventType.NOTICE, f"Sharing third-party dependencies with another snapshot for {self._challenge.id}.")

    async def _set_up(self, emit: Emit) -> None:
        if self._shared and self._shared.replaces_setup:
            self._trace = await off_loop(reuse.Trace, self._repo, self._listing)
            return
        prepare = python.prepare_command(self._sandbox, self._paths)
        if not prepare:
            await self._python("create")
        trace = self._trace = await off_loop(reuse.Trace, self._repo, self._listing)
        # A second attempt at setup finds the environment already there.
        steps = [f'[ -e "$VIRTUAL_ENV" ] || {{ {prepare}; }} || exit' if prepare else "", self._challenge.setup_command]
        env = environment(self._sandbox, self._paths, online=True)
        job = Job("\n".join(filter(None, steps)), self._workdir, env)
        try:
            sharing_job = replace(job, env=env | self._shared.env) if self._shared else job
            done = await run_setup(self._sandbox, self._paths, sharing_job, self._settings, emit)
        except ArenaError:
            if self._shared is None or not await off_loop(self._shared.discard):
                raise
            done = await run_setup(self._sandbox, self._paths, job, self._settings, emit)
        self._credentials, self._record.warnings = done.credentials, done.warnings
        self._record.setup_read, self._record.installed = await off_loop(trace.files_read), time.time()
        for tool in package_managers.used_by(self._challenge):
            await self._step(package_managers.keep_command(self._challenge, tool))

    async def _build(self, command: str, emit: Emit) -> None:
        """Build once, so that entrants start with the output. A failure is ignored: it may be the bug."""
        emit(EventType.NOTICE, f"Building {self._challenge.id}: {one_line(command)}")
        # make would skip output that is in the repository and looks up to date.
        job = self._job(f'export MAKEFLAGS="-B ${{MAKEFLAGS-}}"\n{command}')

        async def build() -> None:
            await execute(self._sandbox, self._paths, job, self._settings.setup_timeout_seconds)

        copied, before = self._listing.files, await off_loop(self._stamps)
        await build()
        after = await off_loop(self._stamps)
        in_output_folder = {path for path in after if after[path] != copied[path] and _OUTPUT_FOLDER.search(path)}
        others = {path for path in after if after[path] != before.get(path)} - in_output_folder
        self._listing.generated = in_output_folder | (await self._made_from_nothing(others, build) if others else set())
        await self._note_files_read()

    async def _note_files_read(self) -> None:
        """What a step makes is reused with the install, so the files that it read must be the same too."""
        if self._trace and self._record.setup_read is not None:
            self._record.setup_read = await off_loop(self._trace.files_read)

    async def _made_from_nothing(self, paths: set[str], build: Callable[[], Awaitable[None]]) -> set[str]:
        """The files that the build makes again if they are deleted. Others are source that it rewrites in place."""
        repo = Folder(self._repo, owner=self._sandbox.owner)
        saved = await off_loop(lambda: {path: blob for path in paths if (blob := repo.get(path))})
        await off_loop(lambda: [repo.remove(path, links=False) for path in saved])
        self._paths.written += [f"challenge/{path}" for path in saved]
        await build()
        if lost := saved.keys() - (await off_loop(self._stamps)).keys():
            for path in lost:
                await off_loop(repo.put, path, saved[path])
            self._paths.written += [f"challenge/{path}" for path in lost]
            await build()
        return saved.keys() - lost

    def _stamps(self) -> dict[str, Stamp]:
        """The current stamps of the repository's own files."""
        repo = Folder(self._repo)
        return {path: stamp(status) for path in self._listing.files if (status := repo.status(path))}

    async def _python(self, step: str) -> None:
        if self._paths.python_tools:
            done = await self._step(python.step_command(self._sandbox, self._paths, step))
            if done.exit_code:
                raise ArenaError(
                    f"The {self._sandbox.name} sandbox has no working Python 3.11 or later for this challenge. "
                    f"Install one, or choose an image that has one.\n{clip(done.output.strip(), 2000)}"
                )

    async def _warm_up(self) -> None:
        for manifest, command in WARM_UPS.items():
            if posixpath.normpath(f"{self._challenge.workdir}/{manifest}") in self._listing.files:
                await self._step(command)
                await self._note_files_read()

    async def _step(self, command: str) -> Completed:
        return await execute(self._sandbox, self._paths, self._job(command), _STEP_SECONDS)

    def _job(self, command: str) -> Job:
        return Job(command, self._workdir, environment(self._sandbox, self._paths))

    def _clean_up(self) -> None:
        if self._shared and self._trace:
            self._shared.note_install(self._trace)
        for name in ("tmp", "scratch", "challenge/.git"):
            trees.remove_tree(self._paths.tree / name)
            with suppress(FileNotFoundError):
                (self._paths.tree / name).unlink()
        for name in ("tmp", "scratch"):
            (self._paths.tree / name).mkdir()
        erase_credentials(self._paths.tree, self._credentials)
        if self._shared:
            self._shared.set_aside()
        self._record_changes()
        git.exclude(self._folder / "git", self._listing.products)
        trees.copy_tree(self._folder / "git", self._repo / ".git")
        self._paths.written += ["tmp", "scratch", "challenge/.git"]

    def _record_changes(self) -> None:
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

    def _save_record(self) -> None:
        record, tree = self._record, self._paths.tree
        record.relocated = [] if self._sandbox.fixed_paths else find_relocated(tree)
        record.files = sum(1 for name in trees.FORKED for _ in trees.walk(tree / name))
        # uv's cache mostly consists of links to the tree's own files.
        folders = (self._folder / name for name in ("tree", "git", "originals", node_modules.DOWNLOADS))
        record.bytes = sum(trees.measure(folder) for folder in folders if folder.is_dir())
        record.remote = self._paths.remote
        records.save(self._folder, record, self._listing)
