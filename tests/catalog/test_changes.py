import subprocess

import pytest

from arena_mcp.catalog import Catalog
from arena_mcp.catalog.changes import find_change
from arena_mcp.domain.errors import ArenaError
from arena_mcp.settings import Settings
from tests.support.audits import branched
from tests.support.environment import isolated_environ

DEVELOP = "git branch develop feature~1"
"""A second branch that `feature` could be based on."""
CLONE = "git checkout -q trunk && git clone -q {options} . ../clone"


async def base_after(tmp_path, script, ref="feature", base=None):
    """`feature` is checked out, and is two commits ahead of `trunk`."""
    folder = tmp_path / "project"
    branched(folder, {"a": "1"}, {"b": "2"}, default="trunk")
    subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    folder = tmp_path / "clone" if (tmp_path / "clone").exists() else folder
    catalog = Catalog(Settings.load(isolated_environ(tmp_path / "home"), tmp_path))
    change = await find_change(catalog, catalog.check(str(folder), ref=ref), base, lambda *_, **__: None)
    return change.base_name.removesuffix(f" ({change.base[:8]})"), change.messages.count("- Tidy up")


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("true", "trunk"),
        ("git branch other trunk", "other"),
        ("git branch backup", "trunk"),
        (f"{DEVELOP} && git config init.defaultBranch trunk", "trunk"),
        (f"{DEVELOP} && git branch --set-upstream-to trunk", "trunk"),
        (f"{DEVELOP} && git branch -m trunk master", "master"),
        (f"{DEVELOP} && {CLONE.format(options='')}", "origin/trunk"),
        (f"{DEVELOP} && {CLONE.format(options='--bare')}", "trunk"),
    ],
)
async def test_the_base_is_the_branch_that_git_knows_as_the_default(tmp_path, script, name):
    assert await base_after(tmp_path, script) == (name, 2)


@pytest.mark.parametrize(
    ("script", "ref", "name"),
    [
        (f"{DEVELOP} && git checkout -q develop", "feature", "develop"),
        ("git branch -m main", "main", "the previous commit on main"),
        ("git branch -D trunk", "HEAD", "the previous commit on feature"),
    ],
)
async def test_a_base_one_commit_back_is_named(tmp_path, script, ref, name):
    assert await base_after(tmp_path, script, ref) == (name, 1)


@pytest.mark.parametrize(
    ("script", "base", "message"),
    [
        (DEVELOP, None, "Cannot tell which branch .* Give `base` .* develop, trunk"),
        (CLONE.format(options="--single-branch --branch feature"), None, "Cannot tell .* Fetch that branch"),
        ("git branch main", None, "main already contains all of feature"),
        ("true", "trnuk", "trunk"),
    ],
)
async def test_a_base_that_cannot_be_told_is_asked_for(tmp_path, script, base, message):
    with pytest.raises(ArenaError, match=message):
        await base_after(tmp_path, script, base=base)
