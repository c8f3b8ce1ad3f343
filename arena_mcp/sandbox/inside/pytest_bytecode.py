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
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
PRECOMPILED_BYTES = range(30_000, 1_000_000)
"""Smaller test files than this, in all, are rewritten in no time. Larger ones would hold the snapshot up."""
SETTINGS_SUFFIXES = (".ini", ".toml", ".cfg")
REWRITING_OPTION = "enable_assertion_pass_hook"
"""The one setting of pytest that changes the bytecode."""
OLDEST_PYTEST = 6


def own_files(root: Path) -> "list[Path]":
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "site-packages")]
        found += [Path(folder, name) for name in names if os.path.isfile(f"{folder}/{name}")]
    return found


def code_of(file: Path, rewrite: Any, cache: Path) -> Any:
    """Its code object, with the assertions rewritten. Other commits share `cache`, if it exists. No fork can see it."""
    key = hashlib.sha256(ascii([rewrite.PYC_TAIL, str(file)]).encode() + file.read_bytes()).hexdigest()
    entry = cache / f"arena-pytest-{key}"
    if entry.exists():
        return marshal.loads(entry.read_bytes())
    _, code = rewrite._rewrite_test(file, None)
    if cache.is_dir():
        entry.write_bytes(marshal.dumps(code))
    return code


def compile_tests(tests: "list[Path]", cache: Path) -> None:
    rewrite: Any = importlib.import_module("_pytest.assertion.rewrite")
    if int(importlib.import_module("_pytest").__version__.partition(".")[0]) < OLDEST_PYTEST:
        return
    by_hash = "source_hash" in rewrite._write_pyc.__code__.co_varnames
    warnings.simplefilter("error")  # Bytecode would hide a warning, which a project may treat as an error.
    # A file dated now may be replaced within its second and keep its size, which a timestamp would not show.
    for file in (file for file in tests if by_hash or file.stat().st_mtime < time.time() - 60):
        with suppress(SyntaxError, Warning):
            code = code_of(file, rewrite, cache)
            stamp = importlib.util.source_hash(file.read_bytes()) if by_hash else file.stat()
            file.with_name("__pycache__").mkdir(exist_ok=True)
            rewrite._write_pyc(None, code, stamp, file.with_name("__pycache__") / (file.stem + rewrite.PYC_TAIL))


def main(root: Path, cache: Path) -> None:
    files = own_files(root)
    tests = [file for file in files if TEST_FILE.fullmatch(file.name)]
    settings = (file.read_bytes() for file in files if file.suffix in SETTINGS_SUFFIXES)
    is_worth_it = sum(file.stat().st_size for file in tests) in PRECOMPILED_BYTES
    if is_worth_it and not any(REWRITING_OPTION.encode() in text for text in settings):
        compile_tests(tests, cache)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
