"""What a command can read of the host: the system and the toolchains, less anything private that lies in them."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import arena_mcp
from arena_mcp.domain.challenge import Challenge
from arena_mcp.home import locate
from arena_mcp.sandbox.programs import PROGRAMS, manager_homes, own_python, search_path, user_home, which
from arena_mcp.settings import Settings

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store")
MACOS = ("/System/Library", "/Library/Developer", "/Library/Frameworks", "/Applications/Xcode.app", "/var/select")
ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*", "localtime", "os-release"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates"),
    *("crypto-policies", "protocols", "services", "mime.types", "fonts", "java*", "maven/m2.conf", "python3*"),
)
"""Not all of /etc: root can read its keys and password hashes, and package managers keep tokens there."""
NETWORK = tuple(Path("/etc", name) for name in ("resolv.conf", "hosts", "nsswitch.conf", "gai.conf", "host.conf"))
PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/var", "/usr/etc/npmrc", "/usr/local/etc/npmrc")
_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "Cellar", "opt", "ssl")
_OTHER_INSTALLS = ("lib/python*/*-packages/arena_mcp", "*/lib/python*/*-packages/arena_mcp", "etc/npmrc")


@dataclass(frozen=True)
class View:
    readable: tuple[Path, ...]
    private: tuple[Path, ...]
    """Unreadable even where a readable folder holds them."""
    path: str
    """The client's PATH, as far as it is readable."""

    def shows(self, path: Path) -> bool:
        return any(f"{path}/".startswith(f"{root}/") for root in self.readable)

    def also_hidden(self, challenge: Challenge, extra: Iterable[Path]) -> list[Path]:
        """Where this challenge's own folders would show: a user's repository may well lie under /usr."""
        folders = [Path(folder).resolve() for folder in (challenge.folder, challenge.id) if os.path.isabs(folder)]
        folders = [folder for folder in folders if not any(map(folder.is_relative_to, self.private))]
        return (
            [path for root in outermost([*self.readable, *extra]) for path in hidden_in(root, folders)]
            if folders
            else []
        )


def host_view(settings: Settings) -> View:
    home = user_home(settings)
    wanted = [Path(folder) for folder in (*SYSTEM, *(MACOS if sys.platform == "darwin" else ()))]
    wanted += [found for pattern in ETC for found in Path("/etc").glob(pattern)]
    wanted += [Path(folder) for folder in manager_homes(settings).values() if os.path.isabs(folder)]
    wanted += [locate(path, settings.environ, settings.cwd) for path in settings.sandbox_paths if path]
    wanted += (home / ".local/share/uv/python").glob("*")
    for program in filter(None, [own_python(), *(which(name, settings) for name in ("python3", *PROGRAMS))]):
        wanted += installation(Path(program), home)
    readable = outermost(path for path in wanted if path.exists() and not home.is_relative_to(path))

    package = Path(arena_mcp.__file__).resolve().parent
    private = [home, settings.home, settings.cwd, package, package.parent / "challenges", *map(Path, PRIVATE)]
    private += [package.parent] if (package.parent / "pyproject.toml").exists() else []
    for root in readable:
        private += [found for pattern in _OTHER_INSTALLS for found in root.glob(pattern)]
        private += root.glob("versions/" + _OTHER_INSTALLS[1])
    folders = [folder for folder in search_path(settings) if _offers_programs(Path(folder), readable)]
    return View(tuple(readable), tuple(path.resolve() for path in private), os.pathsep.join(folders))


def installation(program: Path, home: Path) -> list[Path]:
    """What a program needs to run. Never all of its prefix: ~/.cargo holds tokens, and ~/.local everything."""
    real = program.resolve()
    prefix = real.parent.parent
    if "node_modules" in real.parts:
        return [program, Path(*real.parts[: real.parts.index("node_modules") + 1])]
    if real.parent.name == "shims" or prefix.name == ".cargo":
        return [program, real.parent]
    if real.parent.name != "bin" or prefix in (home, home / ".local") or len(prefix.parts) < 2:
        return [program, real]
    if (prefix / "pkg/tool").is_dir() or (prefix / "release").is_file():  # Go, or a JDK.
        return [program, prefix]
    if "Cellar" in prefix.parts:  # Homebrew's programs link to each other's libraries.
        prefix = Path(*prefix.parts[: prefix.parts.index("Cellar")])
    return [program, *(prefix / part for part in _PREFIX_PARTS)]


def outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept


def hidden_in(readable: Path, private: Iterable[Path]) -> list[Path]:
    """The private paths that `readable` would show, spelled as they appear under it."""
    real = readable.resolve()
    inside = (path for path in private if path != real and path.is_relative_to(real) and path.exists())
    return [readable / path.relative_to(real) for path in outermost(inside) if not _is_toolchain(path)]


def _is_toolchain(path: Path) -> bool:
    """A client may have been started in /usr/bin or /usr/local, which commands cannot do without."""
    return path.name in _PREFIX_PARTS or path == Path("/usr/local") or Path(own_python()).is_relative_to(path)


def _offers_programs(folder: Path, readable: list[Path]) -> bool:
    return folder.is_dir() and any(folder.is_relative_to(path) or path.parent == folder for path in readable)
