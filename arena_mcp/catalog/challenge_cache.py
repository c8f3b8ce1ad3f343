"""The cache of frozen challenges: one challenge folder per digest, under `challenges/` in the home folder."""

import asyncio
import hashlib
import io
import json
import os
import secrets
import shutil
import tarfile
import tempfile
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import psutil

from arena_mcp.catalog import holds, trees
from arena_mcp.catalog.drafts import Draft, own_draft
from arena_mcp.catalog.manifest import write_manifest
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox.trees import despite_cancellation, remove_tree

DIGEST_LENGTH = 24
EPOCH = 1_577_836_800
"""Every file in `repo/` gets this modification time, so that dates do not reveal which one has the bug."""

OPTIONAL_KEYS = ("build_command", "judge_command", "python", "date", "fail_to_pass", "pass_to_pass")
"""Stored digests were computed without these keys of the manifest, so each counts only if it is set."""


class ChallengeCache:
    def __init__(self, home: Path) -> None:
        self.root = home / "challenges"

    async def freeze(self, draft: Draft, origin: Path | None = None) -> Challenge:
        abandoned = threading.Event()
        copying = asyncio.ensure_future(asyncio.to_thread(self._freeze, draft, abandoned))
        try:
            # Otherwise a copy could appear after its run has been deleted.
            challenge = await despite_cancellation(copying, on_cancel=abandoned.set)
        except OSError as error:
            raise cannot_copy(error) from None
        return challenge.model_copy(update={"origin": origin})

    def find(self, challenge: Challenge) -> Challenge | None:
        found = challenge.model_copy(update={"folder": self.root / challenge.digest})
        holds.hold(found)
        return found if found.folder.is_dir() else None

    def erase(self, digest: str) -> bool:
        """Delete a copy, unless another run holds it. It is renamed first, so that no reader sees half of it."""
        folder = self.root / digest
        if not digest.isalnum() or not folder.is_dir():
            return False
        bin = self.root / f"scratch-{os.getpid()}-{secrets.token_hex(4)}"  # A full disk has no space for a new folder.
        with suppress(FileNotFoundError):
            if not holds.rename_unless_held(folder, bin):
                return False
        remove_tree(bin)
        return True

    def older_than(self, seconds: float) -> list[tuple[str, str]]:
        """The challenge digest and repository digest of each copy that is more than `seconds` old."""
        old = (f for f in self.root.glob("*") if f.name.isalnum() and f.stat().st_ctime < time.time() - seconds)
        return [(folder.name, _repo_digest(folder)) for folder in old]

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A temporary folder for clones and drafts."""
        temporary = self._temporary()
        try:
            yield Path(temporary.name)
        finally:
            await asyncio.shield(asyncio.to_thread(temporary.cleanup))

    def sweep(self) -> None:
        """Delete temporary folders left by processes that were killed."""
        for folder in self.root.glob("scratch-*-*"):
            if not psutil.pid_exists(int(folder.name.split("-")[1])):
                shutil.rmtree(folder, ignore_errors=True)

    def pack(self, challenge: Challenge) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
            for name, path in trees.walk(challenge.folder).items():
                archive.inodes.clear()  # type: ignore[attr-defined]  # Or a second hard link is packed as a mere name.
                archive.add(path, name)
        return packed.getvalue()

    def unpack(self, challenge: Challenge, packed: bytes) -> Challenge:
        damaged = ArenaError(f"The shared copy of {challenge.id} is damaged. Start the run again.")
        with self._temporary() as scratch:
            try:
                _extract(packed, Path(scratch))
            except (tarfile.TarError, EOFError, OSError):
                raise damaged from None
            draft = own_draft(Path(scratch), challenge.id, challenge.kind)
            if self._describe(draft).digest != challenge.digest:
                raise damaged
            return challenge.model_copy(update={"folder": self._freeze(draft, threading.Event()).folder})

    def _freeze(self, draft: Draft, abandoned: threading.Event) -> Challenge:
        challenge = self._describe(draft)
        holds.hold(challenge)
        if challenge.folder.is_dir():
            return challenge
        with self._temporary() as scratch:
            copy = Path(scratch, "copy")
            repo, hidden, reference = (self._copy(tree, copy / part, abandoned) for part, tree in draft.trees.items())
            write_manifest(copy, draft.manifest)
            # The user may have changed a file since it was hashed, so hash the copy again.
            challenge = self._describe(replace(draft, repo=repo, hidden=hidden, reference=reference))
            if abandoned.is_set():
                raise InterruptedError
            holds.hold(challenge)
            try:
                copy.rename(challenge.folder)
            except OSError:
                if not challenge.folder.is_dir():
                    raise
        return challenge

    def _copy(self, tree: trees.Tree, folder: Path, abandoned: threading.Event) -> trees.Tree:
        copied = {name: folder / name for name in sorted(tree)}
        for name, target in copied.items():
            if abandoned.is_set():
                raise InterruptedError
            target.parent.mkdir(parents=True, exist_ok=True)
            if folder.name != "repo":
                # Use the current time. Otherwise Python could reuse stale bytecode for a file of the same size.
                trees.copy_file(tree[name], target)
            elif not self._link(tree[name], target):
                trees.copy_file(tree[name], target)
                os.utime(target, (EPOCH, EPOCH), follow_symlinks=False)
        return copied

    def _link(self, source: Path, target: Path) -> bool:
        """Hard-link a file that is already cached, so that mutants of one repository share their common files."""
        status = source.lstat()
        if status.st_mtime != EPOCH or source.is_symlink() or not source.is_relative_to(self.root):
            return False
        with suppress(OSError):
            target.hardlink_to(source)
        return target.exists()

    def _describe(self, draft: Draft) -> Challenge:
        digests = {part: trees.digest(tree) for part, tree in draft.trees.items()}
        ignored = {"title", *(key for key in OPTIONAL_KEYS if not getattr(draft.manifest, key))}
        decisive = json.dumps([digests, draft.manifest.model_dump(exclude=ignored)], sort_keys=True)
        digest = hashlib.sha256(decisive.encode()).hexdigest()[:DIGEST_LENGTH]
        return Challenge(
            id=draft.id,
            kind=draft.kind,
            tag=draft.tag,
            commit=draft.commit,
            warnings=list(draft.warnings),
            digest=digest,
            repo_digest=digests["repo"][:DIGEST_LENGTH],
            folder=self.root / digest,
            **draft.manifest.model_dump(),
        )

    def _temporary(self) -> tempfile.TemporaryDirectory[str]:
        self.root.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=f"scratch-{os.getpid()}-", dir=self.root, ignore_cleanup_errors=True)


def cannot_copy(error: OSError) -> ArenaError:
    return ArenaError(
        f"Cannot copy {error.filename or 'the challenge'}: {error.strerror}. "
        "Make it readable or git-ignore it, and check that Arena's home folder has free space."
    )


@lru_cache(maxsize=4096)
def _repo_digest(frozen: Path) -> str:
    return trees.digest(trees.walk(frozen / "repo"))[:DIGEST_LENGTH]


def _extract(packed: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        for member in archive:
            target = folder / member.name
            if not Path(os.path.realpath(target)).is_relative_to(folder):
                raise tarfile.TarError(member.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if member.issym():
                target.symlink_to(member.linkname)
            elif member.isfile() and (content := archive.extractfile(member)):
                target.write_bytes(content.read())
                target.chmod(member.mode & 0o755)
