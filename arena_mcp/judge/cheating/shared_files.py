"""Files that hold both project settings and test runner settings. A patch may change only the project's."""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Sequence
from configparser import ConfigParser
from configparser import Error as IniError
from typing import Any

import tomlkit

from arena_mcp.judge.source.collected import VITEST, restore_tests
from arena_mcp.judge.source.edits import Edit
from arena_mcp.judge.source.inline_tests import restore_unit_tests

Key = Sequence[str]
RUNNER_KEYS: dict[str, list[Key]] = {
    "package.json": [["jest"], ["vitest"], ["mocha"], ["ava"], ["tap"], ["c8"], ["nyc"], ["config"]],
    "pyproject.toml": [
        *(["tool", tool] for tool in ("pytest", "tox", "coverage")),
        ["project", "entry-points", "pytest11"],
    ],
    "Cargo.toml": [
        ["test"],
        ["package", "autotests"],
        ["profile", "test"],
        *(["lib", key] for key in ("test", "doctest", "harness")),
    ],
}
RUNNER_SECTION = re.compile(r"(tool:)?pytest|tox(:tox)?|testenv.*|coverage:.*|nosetests|aliases")


def without_runner_changes(edit: Edit, command: str) -> Edit | None:
    """The edit without its changes to tests or runner settings. None if they cannot be separated."""
    name = posixpath.basename(edit.path)
    try:
        if name == "package.json":
            restored = _restore_keys(edit, [*RUNNER_KEYS[name], *test_scripts(edit, command)], _json, _as_json)
        elif name in RUNNER_KEYS:
            restored = _restore_keys(edit, RUNNER_KEYS[name], _toml, tomlkit.dumps)
        elif name in ("setup.cfg", "tox.ini"):
            restored = _restore_sections(edit)
        elif name.endswith(".rs") and edit.new:
            restored = restore_unit_tests(edit.before, edit.after)
        elif name.startswith("vite.config."):
            return edit if _vite_test_block(edit.before) == _vite_test_block(edit.after) else None
        elif VITEST in edit.after or (edit.new and VITEST in edit.before):
            restored = restore_tests(edit.path, edit.before, edit.after)
        else:
            return edit
    except (ValueError, IniError, TypeError, AttributeError, RecursionError):
        # The bug may be that the file does not parse. A patch that breaks the file fails the tests anyway.
        return edit
    return edit if restored == edit.after else edit.becoming(restored)


def test_scripts(edit: Edit, command: str) -> list[Key]:
    """The npm scripts that the command runs, with their `pre` and `post` scripts."""
    scripts = _json(edit.before).get("scripts", {})
    reached, lines = {"test"}, [command, scripts.get("test", "")]
    while lines:
        words = set(re.findall(r"[\w:.-]+", str(lines.pop())))
        named = {name for name in scripts if name in words or re.sub("^(pre|post)", "", name) in reached}
        lines += [scripts[name] for name in named - reached]
        reached |= named
    return [["scripts", f"{when}{name}"] for name in sorted(reached) for when in ("", "pre", "post")]


def _restore_keys(edit: Edit, keys: list[Key], load: Callable[[str], Any], dump: Callable[[Any], str]) -> str:
    before, after = load(edit.before), load(edit.after)
    changed = [key for key in keys if _at(before, key) != _at(after, key)]
    for *tables, last in changed:
        table = after
        for name in tables:
            table = table.setdefault(name, {})
        original = _at(before, [*tables, last])
        table.pop(last, None)
        if original is not None:
            table[last] = original
    return dump(after) if changed else edit.after


def _restore_sections(edit: Edit) -> str:
    before, after = _runner_sections(edit.before), _runner_sections(edit.after)
    if before == after:
        return edit.after

    def blocks(text: str, runner: bool) -> list[str]:
        pieces = re.split(r"(?m)^(?=\[)", text.removeprefix("\ufeff"))
        return [block for block in pieces if bool(RUNNER_SECTION.fullmatch(block[1:].partition("]")[0])) == runner]

    return "\n".join([*blocks(edit.after, runner=False), *blocks(edit.before, runner=True)])


def _runner_sections(text: str) -> dict[str, dict[str, str]]:
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text.removeprefix("\ufeff"))
    return {name: dict(parser[name]) for name in parser.sections() if RUNNER_SECTION.fullmatch(name)}


def _vite_test_block(text: str) -> str:
    """The `test` key and everything after it, since finding the end of the block would need a JavaScript parser."""
    found = re.search(r"""\btest["']?\s*[:,][\s\S]*""", text)
    return "".join(found[0].split()) if found else ""


def _at(tree: Any, key: Key) -> Any:
    for name in key:
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree


def _json(text: str) -> Any:
    return json.loads(text.removeprefix("\ufeff") or "{}")


def _as_json(tree: Any) -> str:
    return json.dumps(tree, indent=2) + "\n"


def _toml(text: str) -> Any:
    return tomllib.loads(text.removeprefix("\ufeff"))
