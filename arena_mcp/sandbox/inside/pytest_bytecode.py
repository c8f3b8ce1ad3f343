"""`pytest_bytecode.py ROOT CACHE` leaves the bytecode that pytest would write for the tests, as forks write none.

Rewriting their assertions is often a third of a test run. The challenge's own Python runs this, so it must work on 3.6.
It calls pytest's private functions. If those change, it fails, and pytest rewrites the tests in each run.
"""

import hashlib
import importlib.util
import marshal
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
PRECOMPILED_BYTES = range(30_000, 1_000_000)
"""Fewer tests than this are rewritten in no time, and more would hold the snapshot up."""
SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
CHANGES_REWRITING = b"enable_assertion_pass_hook"


def own_files(root: Path) -> "list[Path]":
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "site-packages")]
        found += [Path(folder, name) for name in names if os.path.isfile(f"{folder}/{name}")]
    return found


def rewritten(rewrite: Any, file: Path, cache: Path) -> Any:
    """Other commits share `cache`, if it exists. No fork can see it."""
    key = hashlib.sha256(ascii([rewrite.PYC_TAIL, str(file)]).encode() + file.read_bytes()).hexdigest()
    entry = cache / f"arena-pytest-{key}"
    if entry.exists():
        return marshal.loads(entry.read_bytes())
    _, code = rewrite._rewrite_test(file, None)
    if cache.is_dir():
        entry.write_bytes(marshal.dumps(code))
    return code


def main(root: Path, cache: Path) -> None:
    files = own_files(root)
    tests = [file for file in files if TEST_FILE.fullmatch(file.name)]
    if sum(file.stat().st_size for file in tests) not in PRECOMPILED_BYTES:
        return
    if any(CHANGES_REWRITING in file.read_bytes() for file in files if file.name in SETTINGS_FILES):
        return
    rewrite: Any = importlib.import_module("_pytest.assertion.rewrite")
    by_hash = "source_hash" in rewrite._write_pyc.__code__.co_varnames
    for file in tests:
        with suppress(SyntaxError):
            code = rewritten(rewrite, file, cache)
            stamp = importlib.util.source_hash(file.read_bytes()) if by_hash else file.stat()
            file.with_name("__pycache__").mkdir(exist_ok=True)
            rewrite._write_pyc(None, code, stamp, file.with_name("__pycache__") / (file.stem + rewrite.PYC_TAIL))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
