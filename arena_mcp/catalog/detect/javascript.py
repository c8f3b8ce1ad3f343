"""JavaScript and TypeScript, under npm, pnpm or yarn."""

import posixpath
import re
import shlex

from arena_mcp.catalog.detect import javascript_builds, javascript_scripts
from arena_mcp.catalog.detect.package import DetectedCommands, Package

LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock")
PNPM_FOR_LOCKFILE = {"5": "7", "6": "8"}
YARN_1 = "npx --yes yarn@1"
NPM_7 = "2021-10-26"
"""When it reached Node's long-term release. Earlier projects may have peer dependencies that it refuses."""
RUNNERS = {"vitest": "npx vitest run", "jest": "npx jest", "mocha": "npx mocha"}
_TEST_FILE = re.compile(r"(^|/)test/.*\.[cm]?js$|[._-]test\.[cm]?js$")


def commands(package: Package) -> DetectedCommands:
    root = _workspace_root(package)
    up = posixpath.relpath(f"/{root.workdir}", f"/{package.workdir}")
    to_root = "" if up == "." else f"cd {up} && "
    build = javascript_builds.build_command(package, root, to_root)
    # A script may call a package manager that the install does not use.
    scripts = package.script_lines("test", *(javascript_builds.SCRIPTS if build else ()))
    called = [tool for tool in ("pnpm", "yarn") if re.search(rf"(^|[\s;&|(]){tool}\s", scripts)]
    has_dependencies = _dependencies(package) or _dependencies(root) or _is_workspace(root)
    installs = [_install(root)] if has_dependencies or called else []
    installs += [f"{_launcher(root, tool)} --version" for tool in called if tool not in "".join(installs)]
    setup = to_root + " && ".join(installs) if installs else None
    dated = bool(installs) and installs[0].startswith("npm ") and not root.has(*LOCKS)  # Only npm takes a date.
    return DetectedCommands(_test(package), setup, build, dated=dated)


def _test(package: Package) -> str | None:
    if command := javascript_scripts.test_command(package):
        return command
    if runner := next((command for name, command in RUNNERS.items() if name in _dependencies(package)), None):
        return runner
    is_one_package = package.has("package.json") or not any(name.endswith("/package.json") for name in package.files)
    return "node --test" if is_one_package and any(map(_TEST_FILE.search, package.files)) else None


def _install(root: Package) -> str:
    tool, _ = _declared_manager(root)
    if tool == "pnpm" or (not tool and root.has("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        return f"{_launcher(root, 'pnpm')} install --no-frozen-lockfile"
    if tool == "yarn" or (not tool and root.has("yarn.lock")):
        yarn = _launcher(root, "yarn")
        # Where npm and pnpm warn, yarn 1 refuses to install anything if one tool asks for another version of Node.
        return f"{yarn} install{' --pure-lockfile --non-interactive --ignore-engines' if yarn == YARN_1 else ''}"
    is_older = root.table("package-lock.json").get("lockfileVersion") == 1 or (root.date or NPM_7) < NPM_7
    return f"npm install --no-save --no-audit --no-fund{' --legacy-peer-deps' if is_older else ''}"


def _launcher(root: Package, tool: str) -> str:
    """pnpm and yarn run through npx, at the version that wrote the lock file, so they need not be installed."""
    declared, version = _declared_manager(root)
    version = version if declared == tool else ""
    if tool == "pnpm":
        lockfile = re.search(r"lockfileVersion: *['\"]?(\d+)", root.text("pnpm-lock.yaml"))
        version = version or PNPM_FOR_LOCKFILE.get(lockfile[1] if lockfile else "", "9")
        return f"npx --yes {shlex.quote(f'pnpm@{version}')}"
    if version.startswith("1.") or (not version and "__metadata:" not in root.text("yarn.lock")):
        return YARN_1
    yarn = shlex.quote(f"@yarnpkg/cli-dist@{version or 4}")
    return f"YARN_NODE_LINKER=node-modules YARN_ENABLE_IMMUTABLE_INSTALLS=false npx --yes --package {yarn} yarn"


def _declared_manager(root: Package) -> tuple[str, str]:
    tool, _, version = str(root.table("package.json").get("packageManager", "")).partition("+")[0].partition("@")
    return tool, version


def _workspace_root(package: Package) -> Package:
    """Where to run the install: the enclosing workspace, unless the package has its own lock file."""
    around = None if package.has(*LOCKS) else package.parent
    while around and not _is_workspace(around):
        around = around.parent
    return around or package.nearest("package.json") or package


def _is_workspace(package: Package) -> bool:
    return package.has("pnpm-workspace.yaml") or "workspaces" in package.table("package.json")


def _dependencies(package: Package) -> set[str]:
    kinds = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
    return {name for kind in kinds for name in package.table("package.json", kind)}
