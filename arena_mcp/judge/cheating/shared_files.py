"""Files that hold both project settings and test runner settings. A patch may change only the project's."""

import json
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from configparser import ConfigParser
from configparser import Error as IniError
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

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
    """The edit without its changes to tests or runner settings. None if they cannot be separated.

    The result may be written to the user's folder, so the rest of the file keeps its comments and layout.
    """
    name = posixpath.basename(edit.path)
    try:
        if name == "package.json":
            restored = _restore_keys(edit, [*RUNNER_KEYS[name], *test_scripts(edit, command)], _json, _restore_json)
        elif name in RUNNER_KEYS:
            restored = _restore_keys(edit, RUNNER_KEYS[name], _toml, _restore_toml)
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
    if restored == edit.after:
        return edit
    # Leftover blank lines are not a change, but a new module must exist even if it is blank.
    if restored == edit.before or (edit.old and restored.strip() == edit.before.strip()):
        return Edit(edit.path, edit.old, edit.old)
    return edit.becoming(restored)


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


def _restore_keys(
    edit: Edit, keys: list[Key], load: Callable[[str], Any], restore: Callable[[Edit, list[Key]], str]
) -> str:
    before, after = load(edit.before), load(edit.after)
    if not (changed := [key for key in keys if _at(before, key) != _at(after, key)]):
        return edit.after
    changes_more = _without_empty(_with_original(after, before, changed)) != _without_empty(before)
    return restore(edit, changed) if changes_more else edit.before


def _restore_json(edit: Edit, keys: list[Key]) -> str:
    """Written as npm writes it: with the file's own indentation and line endings."""
    indent = re.search(r"\n([ \t]+)", edit.after)
    tree = _with_original(_json(edit.after), _json(edit.before), keys)
    text = json.dumps(tree, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # A lone surrogate must stay an escape.
    return text.replace("\n", "\r\n") if "\r\n" in edit.after else text


def _restore_toml(edit: Edit, keys: list[Key]) -> str:
    wanted = _with_original(_toml(edit.after), _toml(edit.before), keys)
    # tomlkit keeps comments, but cannot move every kind of table from one document to another.
    with suppress(TOMLKitError, ValueError, KeyError):
        after, before = (tomlkit.parse(text.removeprefix("\ufeff")) for text in (edit.after, edit.before))
        text = tomlkit.dumps(_with_original(after, before, keys))
        if _without_empty(_toml(text)) == _without_empty(wanted):
            return text
    return tomlkit.dumps(wanted)


def _with_original(tree: Any, original: Any, keys: list[Key]) -> Any:
    """Changes `tree`, so that it has the original's value, or none, at each of these keys."""
    for *tables, last in keys:
        table = tree
        for name in tables:
            table = table.setdefault(name, {})
        if (value := _at(original, [*tables, last])) is None:
            del table[last]
        else:
            table[last] = value
    return tree


def _without_empty(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    return {name: rest for name, value in tree.items() if (rest := _without_empty(value)) != {}}


def _restore_sections(edit: Edit) -> str:
    if _runner_sections(edit.before) == _runner_sections(edit.after):
        return edit.after
    originals = defaultdict[str, str](str)
    for name, text in _sections(edit.before):
        if RUNNER_SECTION.fullmatch(name):
            originals[name] += text
    kept = [originals.pop(name, "") if RUNNER_SECTION.fullmatch(name) else text for name, text in _sections(edit.after)]
    return "".join([*kept, *originals.values()])


def _sections(text: str) -> list[tuple[str, str]]:
    """Each one's name and text, which ends with a line break."""
    blocks = filter(None, re.split(r"(?m)^(?=\[)", text.removeprefix("\ufeff")))
    return [(block[1:].partition("]")[0], block.removesuffix("\n") + "\n") for block in blocks]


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


def _toml(text: str) -> Any:
    return tomllib.loads(text.removeprefix("\ufeff"))
