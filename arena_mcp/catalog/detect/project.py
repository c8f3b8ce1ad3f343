"""Which ecosystem a package belongs to."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import takewhile

from arena_mcp.catalog.detect import javascript, python
from arena_mcp.catalog.detect.needs import needs_setup
from arena_mcp.catalog.detect.package import DetectedCommands, Package
from arena_mcp.catalog.manifest import Manifest
from arena_mcp.catalog.trees import Tree
from arena_mcp.domain.challenge import NO_TEST_COMMAND
from arena_mcp.domain.errors import ArenaError

EXTENSIONS = {
    ".py": "python",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts", ".tsx"), "typescript"),
    ".go": "go",
    ".rs": "rust",
}
DATED = ("python", "javascript", "typescript")
"""The languages whose installers can resolve as of a date."""
BUILD_STEP = re.compile(
    r"(npm run( -s)?|pnpm( -r)?( run)?|yarn( run)?) (build|compile)\b.*|(npx )?tsc\b.*|make( -j ?\d*| -s| all| build)*"
    r"|python3? setup\.py( -q)? build_ext\b.*|cmake --build .*|(cc|gcc|g\+\+|clang|javac|protoc) .*"
)


@dataclass(frozen=True)
class Project:
    language: str
    test_command: str
    setup_command: str | None
    build_command: str | None
    python: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Ecosystem:
    languages: tuple[str, ...]
    programs: str
    """A pattern that finds its programs in a test command."""
    manifests: tuple[str, ...]
    locks: tuple[str, ...]
    commands: Callable[[Package], DetectedCommands]


def _go(package: Package) -> DetectedCommands:
    module = package.nearest("go.mod")
    if not module:
        return DetectedCommands(None)
    downloads = "require" in module.text("go.mod") and not module.has("vendor/modules.txt")
    return DetectedCommands("go test ./...", "go mod download" if downloads else None)


def _rust(package: Package) -> DetectedCommands:
    manifest = package.text("Cargo.toml")
    if not manifest.strip():
        return DetectedCommands(None)
    test = "cargo test --workspace" if re.search(r"^\[workspace\b", manifest, re.M) else "cargo test"
    # Dependencies are compiled once, not in every lane. The bug itself may be that the tests do not compile.
    setup = f"cargo fetch && ({test} --no-run || true)"
    return DetectedCommands(test, setup if re.search(r"^\[.*(workspace|dependencies)", manifest, re.M) else None)


ECOSYSTEMS = (
    Ecosystem(
        ("python",),
        r"python[\d.]*|py\.?test|tox|nox",
        ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "Pipfile"),
        python.LOCKS,
        python.commands,
    ),
    Ecosystem(
        ("javascript", "typescript"),
        "node|npm|npx|pnpm|yarn|jest|vitest|mocha",
        ("package.json",),
        javascript.LOCKS,
        javascript.commands,
    ),
    Ecosystem(("go",), "go", ("go.mod",), ("go.sum", "go.work", "go.work.sum"), _go),
    Ecosystem(("rust",), "cargo", ("Cargo.toml",), ("Cargo.lock",), _rust),
)


def detect(
    repo: Tree,
    workdir: str,
    test_command: str | None = None,
    tag: str | None = None,
    setup_command: str | None = None,
    date: str | None = None,
    *,
    first_test: Tree | None = None,
) -> Project:
    """With `first_test`, a repository may have no tests. It then gets the commands that would run that file."""
    package, given_build = Package(repo, workdir, tag, date), _build_steps(setup_command or "")
    for ecosystem, language in _likeliest(package, test_command):
        commands = ecosystem.commands(package)
        if test := test_command or commands.test:
            # A Python build needs the tools that the detected setup installs.
            build = None if setup_command and language == "python" else commands.build
            project = Project(language, test, python.with_tox(commands.setup, test), given_build or build)
            # The user's own setup command is written for today's tools, unless it calls Arena's installer.
            if python.INSTALLER in (setup_command or "") or (project.setup_command and not setup_command):
                is_dated = commands.dated and language in DATED
                return replace(project, python=commands.python, date=date if is_dated else None)
            return project
    if test := test_command or ("make test" if re.search("^test *:", package.text("Makefile"), re.M) else None):
        return Project(detect_language(repo, workdir), test, None, given_build)
    if first_test:
        return detect(repo | first_test, workdir, None, tag, setup_command, date, first_test={})
    if first_test is not None:
        return Project(detect_language(repo, workdir), NO_TEST_COMMAND, None, given_build)
    raise ArenaError(
        f"Found no tests to run. Give `test_command`, a shell line that runs them{_packages_hint(package)}. "
        "With `instructions`, a race needs no tests."
    )


def missing_setup(repo: Tree, overlays: Tree, manifest: Manifest, tag: str | None, date: str | None) -> dict[str, str]:
    """The detected keys that a challenge folder without a setup command lacks, if its tests cannot run without them."""
    if manifest.setup_command or manifest.image:
        return {}
    project = detect(repo, manifest.workdir, manifest.test_command, tag, date=manifest.date or date)
    everything = Package(repo | overlays, manifest.workdir)
    if not (
        project.setup_command and needs_setup(everything, project.language, project.setup_command, project.test_command)
    ):
        return {}
    return {key: value for key, value in vars(project).items() if value and not getattr(manifest, key)}


def detect_language(repo: Tree, workdir: str) -> str:
    return next((language for _, language in _likeliest(Package(repo, workdir), None)), "other")


def needs_tags(repo: Tree, workdir: str) -> bool:
    return python.is_versioned_by_git(Package(repo, workdir))


def language_of(path: str) -> str | None:
    return EXTENSIONS.get(posixpath.splitext(path)[1])


def is_dependency_file(path: str) -> bool:
    patterns = [pattern for ecosystem in ECOSYSTEMS for pattern in (*ecosystem.manifests, *ecosystem.locks)]
    return any(fnmatch(posixpath.basename(path), pattern) for pattern in patterns) or fnmatch(
        path, "*requirements/*.txt"
    )


def _build_steps(setup_command: str) -> str | None:
    """The steps at the end of the user's setup command that build the project, as in `npm ci && npm run build`."""
    if re.search(r"""[;|()"'$]|\b(cd|export|source)\b""", setup_command):  # A step may depend on those before it.
        return None
    steps = [step.strip() for step in setup_command.split("&&")]
    return " && ".join(reversed(list(takewhile(BUILD_STEP.fullmatch, reversed(steps))))) or None


def _likeliest(package: Package, test_command: str | None) -> list[tuple[Ecosystem, str]]:
    """Rank ecosystems by the test command, then the top-level manifests, then the number of source files."""
    files = Counter(map(language_of, package.files))
    top = [name for name in package.files if "/" not in name]

    def evidence(ecosystem: Ecosystem) -> tuple[bool, bool, int]:
        named = re.search(rf"(^|[\s/;&|(])({ecosystem.programs})($|\s)", test_command or "")
        declared = any(fnmatch(name, pattern) for name in top for pattern in ecosystem.manifests)
        return bool(named), declared, sum(files[language] for language in ecosystem.languages)

    ranked = sorted(ECOSYSTEMS, key=evidence, reverse=True)
    return [(each, max(each.languages, key=files.__getitem__)) for each in ranked if any(evidence(each))]


def _packages_hint(package: Package) -> str:
    folders = sorted({posixpath.dirname(name) for name in package.repo if is_dependency_file(name)} - {""})
    return f", or `workdir` to pick one package, such as {', '.join(folders[:5])}" if folders else ""
