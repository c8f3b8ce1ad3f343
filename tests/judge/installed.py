"""Challenges that use other people's test runners."""

import json

from tests.judge.cases import CaseFactory
from tests.support.environment import load_settings
from tests.support.tools import npm_tool

MOCHA = ("mocha@10.8.2", "c8@10.1.3", "tsx@4.19.2")
AVA = ("ava@6.2.0",)
VITEST = ("vitest@3.2.7", "vite@6.4.6")
"""That vite refuses to load files from outside the project."""
TAP = ("tape@5.9.0", "bats@1.11.1")


def cases_with(folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    return CaseFactory(home / "challenges", load_settings(home / "home", ARENA_SANDBOX_PATHS=folder))


async def npm_case(tmp_path_factory, packages, command, repo, package=None, **fields):
    """A project with these packages installed. The command finds their programs on PATH."""
    tool = npm_tool(*packages)
    link = f"mkdir node_modules && ln -s {tool}/node_modules/* {tool}/node_modules/.bin node_modules/"
    return await cases_with(tool, tmp_path_factory).create(
        f"export PATH=$PWD/node_modules/.bin:$PWD/node_modules/bats/bin:$PATH; {command}",
        {"package.json": json.dumps(package or {}), **repo},
        language="javascript",
        setup_command=link,
        timeout=200,
        **fields,
    )
