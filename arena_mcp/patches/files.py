"""File operations that stay inside one folder, whatever symlinks a command creates there, even concurrently."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MAX_READ_BYTES = 256 * 1024 * 1024
REGULAR, EXECUTABLE, SYMLINK = 0o100644, 0o100755, 0o120000
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_LINKS = 40
_MAX_DEPTH = 200
_MAX_PATH_BYTES = 1000
"""macOS allows 1,024 for an absolute path."""
_MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class Blob:
    """A file as git sees it. A symlink's data is its target."""

    mode: int
    data: bytes


def blob_id(data: bytes) -> str:
    """git's id for this content, as in the `index` line of a patch."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def git_mode(mode: int) -> int:
    return SYMLINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else REGULAR


def fits_in_a_checkout(path: str) -> bool:
    """Whether the path is short enough for git and other programs to open."""
    raw = path.encode(errors="replace")
    return len(raw) <= _MAX_PATH_BYTES and all(len(name) <= _MAX_NAME_BYTES for name in raw.split(b"/"))


def _error(number: int, path: str, reason: str | None = None) -> OSError:
    return OSError(number, reason or os.strerror(number), path)


class Folder:
    def __init__(self, path: Path, inside: str | None = None, owner: int | None = None) -> None:
        """`inside` is the folder as commands see it, which is the path that their absolute symlinks use."""
        self.path, self._inside, self._owner = path, inside, owner

    def read(self, path: str, *, follow: bool = True, limit: int = MAX_READ_BYTES) -> bytes:
        with self._find(path, follow=follow) as (folder, name, _), self._open(folder, name, os.O_RDONLY) as file:
            if os.fstat(file).st_size > limit:
                raise _error(errno.EFBIG, path, f"Larger than {limit:,} bytes")
            with open(file, "rb", closefd=False) as stream:
                return stream.read()

    def digest(self, path: str) -> bytes:
        """The hash of a file's content, with no limit on its size."""
        with (
            self._find(path, links=False) as (folder, name, _),
            self._open(folder, name, os.O_RDONLY) as file,
            open(file, "rb", closefd=False) as stream,
        ):
            return hashlib.file_digest(stream, "sha256").digest()

    def write(self, path: str, data: bytes) -> str:
        """Returns the file's path with symlinks resolved."""
        with self._find(path, follow=True, make=True) as (folder, name, real):
            self._write(folder, name, data)
            return real

    def status(self, path: str, *, follow: bool = False) -> os.stat_result | None:
        try:
            with self._find(path, follow=follow) as (folder, name, _):
                return os.lstat(name, dir_fd=folder)
        except OSError:
            return None

    def get(self, path: str, limit: int = MAX_READ_BYTES) -> Blob | None:
        """What is at exactly this path, if it is a file or a symlink."""
        try:
            with self._find(path, links=False) as (folder, name, _):
                mode = os.lstat(name, dir_fd=folder).st_mode
                if stat.S_ISLNK(mode):
                    return Blob(SYMLINK, os.fsencode(os.readlink(name, dir_fd=folder)))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Blob(git_mode(mode), self.read(path, follow=False, limit=limit)) if stat.S_ISREG(mode) else None

    def put(self, path: str, blob: Blob) -> None:
        """Make exactly this path contain `blob`, replacing any file, link or folder that conflicts."""
        with self._find(path, links=False, make=True) as (folder, name, _):
            with suppress(FileNotFoundError):
                _remove(folder, name)
            if blob.mode == SYMLINK:
                os.symlink(os.fsdecode(blob.data), name, dir_fd=folder)
            else:
                self._write(folder, name, blob.data, blob.mode & 0o777)

    def remove(self, path: str, *, links: bool = True) -> str:
        with self._find(path, links=links) as (folder, name, real):
            if name == ".":
                raise _error(errno.EPERM, path)
            _remove(folder, name)
            return real

    def remove_empty_parents(self, path: str) -> None:
        with suppress(OSError):
            while path := os.path.dirname(path):
                with self._find(path, links=False) as (folder, name, _):
                    os.rmdir(name, dir_fd=folder)

    def walk(self, enter: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
        """Files and symlinks, in the folders that `enter` accepts."""
        yield from _walk(None, str(self.path), "", enter)

    def _write(self, folder: int, name: str, data: bytes, mode: int = 0o644) -> None:
        with self._open(folder, name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode) as file:
            if self._owner is not None:
                os.fchown(file, self._owner, self._owner)
            with open(file, "wb", closefd=False) as stream:
                stream.write(data)

    @contextmanager
    def _open(self, folder: int, name: str, flags: int, mode: int = 0) -> Iterator[int]:
        # Without O_NONBLOCK, opening a named pipe would block the thread forever.
        file = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
        try:
            kind = os.fstat(file).st_mode
            if not stat.S_ISREG(kind):
                raise _error(errno.EISDIR, name) if stat.S_ISDIR(kind) else _error(errno.EINVAL, name, "Not a file")
            yield file
        finally:
            os.close(file)

    @contextmanager
    def _find(
        self, path: str, *, follow: bool = False, links: bool = True, make: bool = False
    ) -> Iterator[tuple[int, str, str]]:
        """The open folder that holds `path`, its name there, and its path with links resolved.

        Each step is opened from the one before and never through a link, so a command cannot swap a link in.
        """
        if "\0" in path:
            raise _error(errno.EINVAL, repr(path))
        folders, names, hops = [os.open(self.path, _FOLDER)], list[str](), 0
        try:
            pending = self._steps(path)
            while pending:
                name = pending.pop()
                if name == "..":
                    if not names:
                        raise _error(errno.EACCES, path, "Outside the repository")
                    names.pop()
                    os.close(folders.pop())
                elif links and (pending or follow) and (target := _link(folders[-1], name)):
                    if (hops := hops + 1) > _MAX_LINKS:
                        raise _error(errno.ELOOP, path)
                    pending += self._steps(target) + [".."] * (len(names) if target.startswith("/") else 0)
                elif pending:
                    if len(names) >= _MAX_DEPTH:  # Each folder on the way holds a file descriptor.
                        raise _error(errno.ENAMETOOLONG, path)
                    folders.append(self._enter(folders[-1], name, make=make, replace=make and not links))
                    names.append(name)
                else:
                    yield folders[-1], name, "/".join([*names, name])
                    return
            yield folders[-1], ".", "/".join(names)
        except OSError as error:
            raise _error(error.errno or errno.EIO, path, error.strerror) from None
        finally:
            for folder in folders:
                os.close(folder)

    def _steps(self, path: str) -> list[str]:
        """The components of the path, in reverse order."""
        if path.startswith("/"):
            if self._inside is None or not f"{path}/".startswith(f"{self._inside}/"):
                raise _error(errno.EACCES, path, "Outside the repository")
            path = path.removeprefix(self._inside)
        return [step for step in reversed(path.split("/")) if step not in ("", ".")]

    def _enter(self, folder: int, name: str, *, make: bool, replace: bool) -> int:
        try:
            return os.open(name, _FOLDER, dir_fd=folder)
        except OSError as error:
            not_a_folder = error.errno in (errno.ENOTDIR, errno.ELOOP)
            if not_a_folder and replace:
                os.unlink(name, dir_fd=folder)
            elif not_a_folder:
                raise _error(errno.ENOTDIR, name) from None
            elif not (make and error.errno == errno.ENOENT):
                raise
        with suppress(FileExistsError):
            os.mkdir(name, dir_fd=folder)
        made = os.open(name, _FOLDER, dir_fd=folder)
        if self._owner is not None:
            os.fchown(made, self._owner, self._owner)
        return made


def _link(folder: int, name: str) -> str | None:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return None


def _remove(parent: int, name: str, depth: int = 0) -> None:
    if not stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
        return os.unlink(name, dir_fd=parent)
    if depth > _MAX_DEPTH:
        raise _error(errno.ENAMETOOLONG, name)
    folder = os.open(name, _FOLDER, dir_fd=parent)
    try:
        for child in os.listdir(folder):
            _remove(folder, child, depth + 1)
    finally:
        os.close(folder)
    return os.rmdir(name, dir_fd=parent)


def _walk(
    parent: int | None, name: str, prefix: str, enter: Callable[[str], bool]
) -> Iterator[tuple[str, os.stat_result]]:
    try:
        folder = os.open(name, _FOLDER, dir_fd=parent)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES):
            return
        raise
    try:
        for child in os.listdir(folder):
            try:
                status = os.lstat(child, dir_fd=folder)
            except (FileNotFoundError, PermissionError):
                continue
            if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield prefix + child, status
            elif stat.S_ISDIR(status.st_mode) and prefix.count("/") < _MAX_DEPTH and enter(prefix + child):
                yield from _walk(folder, child, f"{prefix}{child}/", enter)
    finally:
        os.close(folder)
