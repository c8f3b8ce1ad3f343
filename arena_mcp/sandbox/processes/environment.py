"""The variables that a command starts with. Nothing comes from the client's environment unless it is named here."""

from arena_mcp.sandbox.base import ForkPaths, Sandbox

ALWAYS = {
    "HOME": "{tree}/home",
    "USER": "arena",
    "LOGNAME": "arena",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "1",
    "PAGER": "cat",
    "GIT_CONFIG_NOSYSTEM": "1",
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_CONFIG_FILE": "/dev/null",
    "UV_LINK_MODE": "copy",
    "UV_PYTHON_INSTALL_DIR": "{tree}/deps/uv-python",
    "npm_config_update_notifier": "false",
    "npm_config_fund": "false",
    "npm_config_audit": "false",
    "npm_config_prefix": "{tree}/deps/npm",
    "COREPACK_HOME": "{tree}/deps/corepack",
    "GOPATH": "{tree}/deps/go",
    "GOCACHE": "{tree}/home/.cache/go-build",
    "CARGO_HOME": "{tree}/deps/cargo",
    "CARGO_INCREMENTAL": "0",
    "RUSTUP_AUTO_INSTALL": "0",
}
PYTHON = {"VIRTUAL_ENV": "{tree}/deps/python", "UV_PROJECT_ENVIRONMENT": "{tree}/deps/python"}
OFFLINE = {
    # Python trusts a .pyc whose source has the same size and second, as it often does after an agent's edit.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "npm_config_offline": "true",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
}
_INSTALLED = ("python/bin", "npm/bin", "go/bin", "cargo/bin")


def environment(sandbox: Sandbox, paths: ForkPaths, *, online: bool = False) -> dict[str, str]:
    tree = sandbox.inside(paths)
    templates = ALWAYS | (PYTHON if paths.python_tools else {}) | ({} if online else OFFLINE)
    env = {name: value.replace("{tree}", tree) for name, value in templates.items()} | dict(paths.toolchain.env)
    env["TMPDIR"] = "/tmp" if sandbox.fixed_paths else f"{tree}/tmp"
    env["PATH"] = ":".join([*(f"{tree}/deps/{folder}" for folder in _INSTALLED), env["PATH"]])
    given = paths.challenge.env
    return env | given | ({"PATH": given["PATH"].replace("$PATH", env["PATH"])} if "PATH" in given else {})
